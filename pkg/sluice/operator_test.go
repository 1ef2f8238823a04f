package sluice_test

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/pkg/sluice"
)

// operator is a manager from sluice.NewManager whose policies and objects are in memory. As a
// reconciler, it records its keys.
type operator struct {
	*WithT
	manager.Manager

	t        *testing.T
	policies *memoryPolicies
	objects  *memoryObjects

	mu   sync.Mutex
	keys []string
	logs []string
}

// operatorSetup is what a test may change before its manager is made.
type operatorSetup struct {
	config  *rest.Config
	manager manager.Options
	options []sluice.Option
}

// withOperator runs a test on an operator that has no controller and has not started.
func withOperator(t *testing.T, test func(*operator), edits ...func(*operatorSetup)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		o := &operator{
			WithT:    NewWithT(t),
			t:        t,
			policies: &memoryPolicies{written: make(chan struct{})},
			objects:  &memoryObjects{watches: map[reflect.Type]*watch.FakeWatcher{}},
		}
		mapper := meta.NewDefaultRESTMapper(nil)
		for _, kind := range []string{"Pod", "ConfigMap", "Secret"} {
			mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
		}
		mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
		setup := operatorSetup{
			config: &rest.Config{Host: "127.0.0.1", Transport: o.policies},
			manager: manager.Options{
				Cache:          cache.Options{NewInformer: o.objects.newInformer},
				MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
				Metrics:        metricsserver.Options{BindAddress: "0"},
				Controller:     config.Controller{SkipNameValidation: ptr.To(true)},
				Logger:         funcr.New(o.noteLog, funcr.Options{}),
			},
		}
		for _, edit := range edits {
			edit(&setup)
		}
		var err error
		o.Manager, err = sluice.NewManager(setup.config, setup.manager, setup.options...)
		o.Expect(err).NotTo(HaveOccurred())
		test(o)
	})
}

func withOptions(options ...sluice.Option) func(*operatorSetup) {
	return func(s *operatorSetup) { s.options = options }
}

// inOneNamespace gives the manager the type of cache that has an informer for each namespace.
func inOneNamespace(s *operatorSetup) {
	s.manager.Cache.DefaultNamespaces = map[string]cache.Config{"shop": {}}
}

func (o *operator) start() {
	stopped := make(chan error)
	go func() { stopped <- o.Start(o.t.Context()) }()
	o.t.Cleanup(func() {
		o.Expect(<-stopped).To(Succeed())
		pass(time.Hour)
	})
	synctest.Wait()
}

// apply stores a policy whose spec is in YAML's flow style.
func (o *operator) apply(name, spec string) {
	o.policies.write(watch.Modified, o.policyOf(name, spec))
	synctest.Wait()
}

func (o *operator) lift(name string) {
	o.policies.write(watch.Deleted, o.policyOf(name, ""))
	synctest.Wait()
}

func (o *operator) policyOf(name, spec string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	o.Expect(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: ConcurrencyPolicy, metadata: {name: %s, uid: %[2]s}, spec: {%s}}",
		v1alpha1.GroupVersion, name, spec), object)).To(Succeed())
	return object
}

// status returns what a policy's status would say.
func (o *operator) status(name string) *enforcement.Verdict {
	stored, _ := o.policies.stored()
	var policies []*policy.Policy
	for _, object := range stored {
		decoded, err := policy.Decode(object)
		o.Expect(err).NotTo(HaveOccurred())
		policies = append(policies, decoded)
	}
	named := policies[slices.IndexFunc(policies, func(p *policy.Policy) bool { return p.Name == name })]
	return enforcement.Evaluate(policies, []*v1alpha1.ConcurrencyReport{{Spec: sluice.Snapshot(o)}}, time.Now())[named]
}

// createPods makes pods that have the label team, and are named after it: a0, a1 and so on.
func (o *operator) createPods(namespace, team string, count int) []*corev1.Pod {
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		name := fmt.Sprint(team, i)
		pods[i] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"team": team},
		}}
		o.objects.write(watch.Added, pods[i])
	}
	return pods
}

func (o *operator) builder(name string) *builder.Builder {
	return builder.ControllerManagedBy(o).Named(name)
}

// newController adds a controller that has no source yet.
func (o *operator) newController(name string) controller.Controller {
	c, err := controller.New(name, o, controller.Options{Reconciler: o})
	o.Expect(err).NotTo(HaveOccurred())
	return c
}

// own returns a source that queues the objects that it watches.
func (o *operator) own(object client.Object) source.Source {
	return source.Kind(o.GetCache(), object, &handler.EnqueueRequestForObject{})
}

// mapped returns a source that queues what a function makes of each object's key.
func (o *operator) mapped(object client.Object, keyOf func(client.ObjectKey) client.ObjectKey) source.Source {
	return source.Kind(o.GetCache(), object, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: keyOf(client.ObjectKeyFromObject(object))}}
	}))
}

func sameKey(key client.ObjectKey) client.ObjectKey { return key }

// queueing returns a source that watches no kind, and queues the keys of these objects as it starts.
func queueing(pods ...*corev1.Pod) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		for _, pod := range pods {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
		}
		return nil
	})
}

func (o *operator) Reconcile(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keys = append(o.keys, request.String())
	return reconcile.Result{}, nil
}

// reconciled returns each key that has run, once.
func (o *operator) reconciled() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(o.keys)))
}

func (o *operator) noteLog(_, line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.logs = append(o.logs, line)
}

func (o *operator) logsWith(text string) []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.logs), func(line string) bool { return !strings.Contains(line, text) })
}

// kinds returns the kind of each controller, by its name.
func (o *operator) kinds() map[string]string {
	kinds := map[string]string{}
	for _, c := range sluice.Snapshot(o).Controllers {
		kinds[c.Name] = c.Kind
	}
	return kinds
}

func (o *operator) forgetReconciled() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keys = nil
}
