package advice_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/simservice"
	"github.com/sluice/sluice/pkg/sluice"
)

// scene is a controller, its objects, and what goes wrong.
type scene struct {
	name string
	// workers, ceiling, qps and maxBackoff are the code's. Zero leaves each of the last three as stock has it.
	workers, ceiling int
	qps              float32
	maxBackoff       time.Duration
	// policy is in force from the start, and mistake from mistakeAt. Each is the inside of a spec, in YAML.
	policy, mistake string
	groups          []group
	service         service
	// length is defaultLength unless it is set.
	length time.Duration

	// says is part of the advice at some time, and last is part of the advice at the end.
	says, last string
	// ends, if set, is all that the advice must have set by the end.
	ends *string
	// fixes are tried for the best fixed setting, beside the numbers of workers.
	fixes []string
}

// service is what callsService calls.
type service struct {
	model    simservice.Model
	time     time.Duration
	capacity int
}

// group is objects that behave alike.
type group struct {
	count int
	// namespace is that of them all. Without it, they are spread over ten.
	namespace string
	work      work
	// edits is how many are edited each second, in turn. They are then made by their first edit, and not at the start.
	edits float64
	// from is when they are made, or the edits begin.
	from time.Duration
	// every is the RequeueAfter after a success, and retry that after errNotYet.
	every, retry time.Duration
	notReady     bool

	role role
}

// role says how a group's work is judged.
type role int

const (
	// healthy work must not be harmed, and is what advice should help.
	healthy role = iota
	// flooding work must not be harmed as a whole. Fair turns may move it from one flood to another.
	flooding
	// broken work never succeeds.
	broken
)

const (
	defaultLength = 12 * minute
	mistakeAt     = 20 * second
)

// run is one play of a scene, in a real manager with a real governed controller.
type run struct {
	*WithT
	scene *scene

	ctx    context.Context
	api    *apiServer
	reader client.Reader
	pods   *watch.FakeWatcher
	began  time.Time

	mu      sync.Mutex
	random  *rand.Rand
	service simservice.Service
	objects map[types.NamespacedName]*object
	outcome outcome
}

// object is what a run knows of one pod.
type object struct {
	group int
	pod   *corev1.Pod
	// wanted is true if work is owed since wantedAt, which may be yet to come.
	wanted   bool
	wantedAt time.Duration
	tries    int
}

// play runs a scene under an extra policy. act, if not nil, plays the user, and must return before the end.
func (s *scene) play(t *testing.T, extra string, act func(*run)) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		r := &run{
			WithT: NewWithT(t), scene: s, ctx: ctx, api: newAPIServer(), pods: watch.NewFakeWithChanSize(100_000, false),
			began: time.Now(), random: rand.New(rand.NewPCG(1, 2)), objects: map[types.NamespacedName]*object{},
			outcome: make(outcome, len(s.groups)),
		}
		if s.service.model != nil {
			times := simservice.Even(s.service.time)
			r.service = s.service.model(func() time.Duration { return times(r.random) }, func() int { return s.service.capacity })
		}
		r.store("git", 0, s.policy)
		r.store("extra", 500, extra)

		var background sync.WaitGroup
		defer func() {
			stop()
			background.Wait()
			// Timers that outlive the manager must run out before the test can end.
			time.Sleep(time.Hour)
		}()
		mgr := r.newManager()
		background.Go(func() { _ = mgr.Start(ctx) })
		for i := range s.groups {
			background.Go(func() { r.edit(i) })
		}
		r.until(mistakeAt)
		r.store("mistake", 100, s.mistake)
		if act != nil {
			act(r)
		}
		r.until(s.end())
		result = r.finish()
	})
	return result
}

func (s *scene) end() time.Duration {
	return cmp.Or(s.length, defaultLength)
}

func (r *run) now() time.Duration {
	return time.Since(r.began)
}

func (r *run) until(at time.Duration) {
	time.Sleep(at - r.now())
	synctest.Wait()
}

func (r *run) store(name string, priority int32, text string) {
	if text == "" {
		return
	}
	spec := v1alpha1.ConcurrencyPolicySpec{Priority: priority}
	r.Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec)).To(Succeed())
	r.api.store(name, spec)
}

func (r *run) newManager() manager.Manager {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Pod"), meta.RESTScopeNamespace)
	mgr, err := sluice.NewManager(&rest.Config{Host: "127.0.0.1", Transport: r.api, QPS: cmp.Or(r.scene.qps, -1), Burst: 10}, manager.Options{
		Cache:          cache.Options{NewInformer: r.newInformer},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
		Metrics:        metricsserver.Options{BindAddress: "0"},
		Controller:     config.Controller{SkipNameValidation: ptr.To(true)},
		Logger:         logr.Discard(),
	})
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(sluice.Setup(mgr, sluice.Options{Operator: "simulated", Namespace: "default"})).To(Succeed())
	r.reader = mgr.GetAPIReader()

	var options []sluice.Option
	if r.scene.ceiling > 0 {
		options = append(options, sluice.WithCeiling(r.scene.ceiling))
	}
	r.Expect(sluice.NewControllerManagedBy(mgr, options...).For(&corev1.Pod{}).WithOptions(controller.Options{
		MaxConcurrentReconciles: r.scene.workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*ms, cmp.Or(r.scene.maxBackoff, 1000*second)),
	}).Complete(r)).To(Succeed())
	return mgr
}

// plainListWatch makes an informer start with a list.
type plainListWatch struct{ *toolscache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (r *run) newInformer(_ toolscache.ListerWatcher, example runtime.Object, _ time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	return toolscache.NewSharedIndexInformer(plainListWatch{&toolscache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &corev1.PodList{}, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return uncloseable{r.pods}, nil },
	}}, example, 0, indexers)
}

// uncloseable lets edits go on while the informer stops.
type uncloseable struct{ watch.Interface }

func (uncloseable) Stop() {}

// edit makes a group's objects, and goes on editing them if it has edits.
func (r *run) edit(index int) {
	g := &r.scene.groups[index]
	// The groups take turns, so that each play has the same order. They keep out of step with the reports.
	if wait(r.ctx, 1013*ms+g.from+time.Duration(index)*ms) != nil {
		return
	}
	for i := 0; g.edits > 0 || i < g.count; i++ {
		n := i % g.count
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(g.namespace, fmt.Sprint("team-", n%10)), Name: fmt.Sprintf("g%d-%d", index, n), ResourceVersion: strconv.Itoa(i + 1),
		}}
		pod.UID = types.UID(pod.Name)
		if g.notReady {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		}
		r.want(index, pod)
		r.pods.Modify(pod)
		if g.edits > 0 && wait(r.ctx, time.Duration(float64(second)/g.edits)) != nil {
			return
		}
	}
}

func (r *run) want(group int, pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(pod)
	if r.objects[key] == nil {
		r.objects[key] = &object{group: group, pod: pod}
	}
	if o := r.objects[key]; !o.wanted || o.wantedAt > r.now() {
		o.wanted = true
		o.wantedAt = r.now()
	}
}

func (r *run) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.mu.Lock()
	o := r.objects[request.NamespacedName]
	o.tries++
	a := &attempt{run: r, pod: o.pod, tries: o.tries}
	r.mu.Unlock()

	g := &r.scene.groups[o.group]
	err := g.work(ctx, a)
	if errors.Is(err, errNotYet) {
		return reconcile.Result{RequeueAfter: g.retry}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if o.wanted {
		r.outcome[o.group].succeed(r.now()-o.wantedAt, r.now() >= r.scene.measuredFrom())
	}
	o.tries = 0
	o.wanted = g.every > 0
	o.wantedAt = r.now() + g.every
	return reconcile.Result{RequeueAfter: g.every}, nil
}

// finish counts the work that is still owed as having waited until now, if that is longer than usual.
func (r *run) finish() outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := append(outcome{}, r.outcome...)
	for _, o := range r.objects {
		if owed := r.now() - o.wantedAt; o.wanted && owed.Seconds() > r.outcome[o.group].wait() {
			result[o.group].addWait(owed)
		}
	}
	return result
}
