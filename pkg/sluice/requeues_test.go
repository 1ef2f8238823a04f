package sluice_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// requeuer is a reconciler that returns RequeueAfter and no error, whatever happens.
type requeuer struct {
	takes, after time.Duration
	began        time.Time

	mu     sync.Mutex
	starts map[string][]time.Duration
}

func (r *requeuer) Reconcile(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.mu.Lock()
	r.starts[request.Namespace] = append(r.starts[request.Namespace], time.Since(r.began))
	r.mu.Unlock()
	time.Sleep(r.takes)
	return reconcile.Result{RequeueAfter: r.after}, nil
}

func (r *requeuer) startsIn(namespace string) []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.starts[namespace])
}

// startRequeuer starts the operator with four workers for pods.
func (o *operator) startRequeuer(takes, after time.Duration) *requeuer {
	r := &requeuer{takes: takes, after: after, began: time.Now(), starts: map[string][]time.Duration{}}
	o.Expect(o.builder("pods").For(&corev1.Pod{}).WithOptions(controller.Options{MaxConcurrentReconciles: 4}).Complete(r)).To(Succeed())
	o.start()
	return r
}

// createPodsThatAre makes pods with a Ready condition, in a namespace that is named after its status.
func (o *operator) createPodsThatAre(ready corev1.ConditionStatus, count int) {
	for _, pod := range o.createPods(string(ready), "team", count) {
		pod = pod.DeepCopy()
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		o.objects.write(watch.Modified, pod)
	}
}

func (o *operator) load() v1alpha1.Load {
	return sluice.Snapshot(o).Controllers[0].Load
}

func TestAPollingIntervalLeavesObjectsThatAreNotReadyTheirOwnTime(t *testing.T) {
	for name, informers := range map[string]func(*operatorSetup){"one informer": func(*operatorSetup) {}, "one for each namespace": inNamespaces("True", "False", "Unknown")} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				for _, ready := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown} {
					o.createPodsThatAre(ready, 1)
				}
				o.apply("slow", "target: {kind: Pod}, polling: {interval: 10m}")
				r := o.startRequeuer(0, 2*time.Minute)
				pass(13 * time.Minute)
				o.Expect(r.startsIn("False")).To(HaveLen(7))
				o.Expect(r.startsIn("Unknown")).To(HaveLen(7))
				o.Expect(r.startsIn("True")).To(HaveLen(3), "its first wait, and then the interval")
			}, informers)
		})
	}
}

func inNamespaces(namespaces ...string) func(*operatorSetup) {
	return func(s *operatorSetup) {
		s.manager.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			s.manager.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
}

func TestTheRetryRateHoldsObjectsThatAreNotReadyAndTheReportCountsThem(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPodsThatAre(corev1.ConditionFalse, 200)
		o.createPodsThatAre(corev1.ConditionTrue, 1)
		r := o.startRequeuer(0, 5*second)
		pass(22 * second)
		o.Expect(o.load().Recent.Reconciles.Succeeded).To(BeEquivalentTo(5 * 201))
		o.Expect(o.load().Recent.NotReady.Succeeded).To(BeEquivalentTo(5 * 200))

		o.apply("gentle", "target: {kind: Pod}, backoff: {retryRate: {count: 1}}")
		pass(time.Minute)
		o.Expect(len(r.startsIn("False")) - 5*200).To(BeNumerically("~", 57, 1))
		o.Expect(r.startsIn("True")).To(HaveLen(17))
		o.Expect(o.load().Waiting).To(ContainElement(HaveField("Reason", v1alpha1.WaitRetryRate)))
	})
}

func TestAutoConcurrencyStaysWhereItIsWhileNoObjectIsReady(t *testing.T) {
	for ready, limit := range map[corev1.ConditionStatus]OmegaMatcher{corev1.ConditionFalse: BeEquivalentTo(4), corev1.ConditionTrue: BeNumerically(">", 16)} {
		withOperator(t, func(o *operator) {
			o.createPodsThatAre(ready, 200)
			o.apply("auto", "target: {kind: Pod}, autoConcurrency: {max: 64}")
			o.startRequeuer(second, second)
			pass(2 * time.Minute)
			o.Expect(o.load().AutoConcurrency).To(limit)
		})
	}
}

func TestAThrottledErrorHoldsWorkForAnHourUnlessAPolicyAllowsMore(t *testing.T) {
	for limits, hold := range map[string]time.Duration{"": time.Hour, "backoff: {maxRetryAfter: 24h}": 24 * time.Hour} {
		bubble(t, func(t *testing.T, g *WithT) {
			h := startHost(t, limits, func(_ context.Context, h *host, _ *corev1.Pod) (reconcile.Result, error) {
				if h.note("attempt") == 1 {
					return done, sluice.Throttled(errCloud, 24*time.Hour)
				}
				return done, nil
			})
			h.event("a")
			pass(hold)
			g.Expect(h.timesOf("attempt")).To(Equal([]time.Duration{0, hold}))
		})
	}
}

func TestTheManagersLogSaysWhyAKeyWaitsOnlyAtHighVerbosity(t *testing.T) {
	for verbosity, lines := range map[int]int{4: 0, 5: 1} {
		// The logger is made before the operator, so it records into one of its own.
		log := &operator{}
		withOperator(t, func(o *operator) {
			o.apply("freeze", pausePods)
			o.startRequeuer(0, 0)
			pass(second)
			o.createPods("shop", "web", 1)
			pass(time.Minute)
			o.lift("freeze")
			for _, message := range []string{"Key waits", "Key starts"} {
				o.Expect(log.logsWith(message)).To(HaveLen(lines))
				for _, line := range log.logsWith(message) {
					o.Expect(line).To(And(ContainSubstring(`"controller"="pods"`), ContainSubstring("web0"), ContainSubstring(`"reason"="Paused"`)))
				}
			}
		}, func(s *operatorSetup) {
			s.manager.Logger = funcr.New(log.noteLog, funcr.Options{Verbosity: verbosity})
		})
	}
}
