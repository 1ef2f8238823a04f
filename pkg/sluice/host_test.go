package sluice_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// The tests in this package check exact instants, which takes synctest's clock and so rules out a
// network. They run a real manager during an API outage, on limits set in code. What needs an API
// server is in test/integration/library.

const (
	ms     = time.Millisecond
	second = time.Second
)

var (
	errCloud = errors.New("the cloud said no")
	done     = reconcile.Result{}
)

// outage is a transport on which every request fails.
type outage struct{}

func (outage) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no API server")
}

// reconcileFunc is a test's reconciler, which is given a copy of the object.
type reconcileFunc func(ctx context.Context, h *host, object *corev1.Pod) (reconcile.Result, error)

// host is an operator with one governed controller, and a record of what happened when.
type host struct {
	mgr   manager.Manager
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	began time.Time

	mu      sync.Mutex
	objects map[string]*corev1.Pod
	events  map[string][]time.Duration
}

func bubble(t *testing.T, test func(t *testing.T, g *WithT)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, NewWithT(t)) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func seconds(values ...float64) []time.Duration {
	durations := make([]time.Duration, len(values))
	for i, value := range values {
		durations[i] = time.Duration(value*1000+0.5) * ms
	}
	return durations
}

func startHost(t *testing.T, limits string, reconciler reconcileFunc) *host {
	g := NewWithT(t)
	h := &host{objects: map[string]*corev1.Pod{}, events: map[string][]time.Duration{}}
	var defaults v1alpha1.Limits
	g.Expect(yaml.UnmarshalStrict([]byte("{"+limits+"}"), &defaults)).To(Succeed())

	var err error
	h.mgr, err = manager.New(&rest.Config{Host: "127.0.0.1", Transport: outage{}}, manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
		Logger: funcr.New(func(_, line string) {
			if strings.Contains(line, `"msg"="Reconciler error"`) {
				h.note("error logged")
			}
		}, funcr.Options{}),
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(sluice.NewControllerManagedBy(h.mgr, sluice.WithDefaults(defaults)).
		Governs(&corev1.Pod{}).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			h.queue = queue
			return nil
		})).
		Complete(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			h.note("reconcile " + request.Name)
			return reconciler(ctx, h, h.edit(request.Name, func(*corev1.Pod) {}))
		}))).To(Succeed())

	stopped := make(chan error)
	go func() { stopped <- h.mgr.Start(t.Context()) }()
	t.Cleanup(func() {
		g.Expect(<-stopped).To(Succeed())
		// For calls that ignore their context.
		pass(24 * time.Hour)
	})
	// The wait for policies.
	pass(2 * time.Minute)
	h.began = time.Now()
	return h
}

// edit changes an object, which is made if need be, and returns a copy. It causes no event.
func (h *host) edit(name string, change func(*corev1.Pod)) *corev1.Pod {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.objects[name] == nil {
		h.objects[name] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1, ResourceVersion: "1"}}
	}
	change(h.objects[name])
	return h.objects[name].DeepCopy()
}

func newVersion(object *corev1.Pod) {
	version, _ := strconv.Atoi(object.ResourceVersion)
	object.ResourceVersion = strconv.Itoa(version + 1)
}

func newGeneration(object *corev1.Pod) {
	object.Generation++
	newVersion(object)
}

func (h *host) event(name string) {
	h.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
	synctest.Wait()
}

// note records that something happened, and returns how often it has.
func (h *host) note(what string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events[what] = append(h.events[what], time.Since(h.began))
	return len(h.events[what])
}

func (h *host) timesOf(what string) []time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]time.Duration(nil), h.events[what]...)
}

func (h *host) load() v1alpha1.Load {
	return sluice.Snapshot(h.mgr).Controllers[0].Load
}

// call makes an async call that takes a while and then ends as outcome says for that attempt. It
// notes each attempt under the call's name, and each state that it returns under the state's.
func (h *host) call(ctx context.Context, object *corev1.Pod, name string, took time.Duration, outcome func(attempt int) error) sluice.Call[int] {
	call := sluice.Async(ctx, object, name, func(context.Context) (int, error) {
		attempt := h.note(name)
		time.Sleep(took)
		return attempt, outcome(attempt)
	})
	h.note(call.State.String())
	return call
}

func succeeds(int) error    { return nil }
func alwaysFails(int) error { return errCloud }
