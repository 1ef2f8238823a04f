package governed

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/agents"
)

// These tests check exact instants, which takes synctest's clock and so rules out a network. The
// manager, its caches and their informers are real, and the informers list from memory. What needs
// an API server is in test/integration/library.

var (
	podKind  = corev1.SchemeGroupVersion.WithKind("Pod")
	nodeKind = corev1.SchemeGroupVersion.WithKind("Node")
)

// outage is a transport on which every request fails.
type outage struct{}

func (outage) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no API server")
}

// plainListWatch lists and watches without streaming the list.
type plainListWatch struct{ *toolscache.ListWatch }

// IsWatchListSemanticsUnSupported makes an informer start with a list.
func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// rig is a running manager whose cluster has the pod shop/web and the node big.
type rig struct {
	*WithT
	manager.Manager

	ctx context.Context
	// informers counts those that were ever made.
	informers atomic.Int32
	// listed holds every list until it is closed.
	listed chan struct{}
	// warnings gets Sluice's lines about kinds.
	warnings chan string
}

func withRig(t *testing.T, options cache.Options, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{WithT: NewWithT(t), ctx: t.Context(), listed: make(chan struct{}), warnings: make(chan string, 100)}
		mapper := meta.NewDefaultRESTMapper(nil)
		mapper.Add(podKind, meta.RESTScopeNamespace)
		mapper.Add(nodeKind, meta.RESTScopeRoot)
		options.NewInformer = r.newInformer
		var err error
		r.Manager, err = manager.New(&rest.Config{Host: "127.0.0.1", Transport: outage{}}, manager.Options{
			Cache:          options,
			MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
			Metrics:        metricsserver.Options{BindAddress: "0"},
			Controller:     config.Controller{SkipNameValidation: ptr.To(true)},
			Logger:         logr.Discard(),
		})
		r.Expect(err).NotTo(HaveOccurred())
		log := funcr.New(func(_, line string) {
			if strings.Contains(line, "kind") {
				r.warnings <- line
			}
		}, funcr.Options{})
		r.Expect(agents.Setup(r, agent.Options{Operator: "test", Namespace: "test", PolicyWait: time.Nanosecond, Logger: log})).To(Succeed())
		stopped := make(chan error, 1)
		go func() { stopped <- r.Start(r.ctx) }()
		t.Cleanup(func() {
			r.Expect(<-stopped).To(Succeed())
			pass(time.Hour)
		})
		pass(time.Second)
		test(r)
	})
}

func (r *rig) newInformer(_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	r.informers.Add(1)
	object := reflect.New(reflect.TypeOf(example).Elem()).Interface().(client.Object)
	if _, isNode := object.(*corev1.Node); isNode {
		object.SetName("big")
	} else {
		object.SetNamespace("shop")
		object.SetName("web")
	}
	return toolscache.NewSharedIndexInformer(plainListWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			select {
			case <-r.listed:
				return &metav1.List{Items: []runtime.RawExtension{{Object: object}}}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}}, example, resync, indexers)
}

// watch starts an informer, as a controller's source would.
func (r *rig) watch(object client.Object) {
	r.Expect(r.GetCache().GetInformer(r.ctx, object, cache.BlockUntilSynced(false))).NotTo(BeNil())
	pass(time.Second)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
