package sluice_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

const pausePods = "target: {kind: Pod}, paused: true"

// policyFault is the type of memoryPolicies.fault.
type policyFault = func(*http.Request) (*http.Response, error)

// slowLists makes each list take so long.
func slowLists(took time.Duration) policyFault {
	return func(request *http.Request) (*http.Response, error) {
		if !request.URL.Query().Has("watch") {
			select {
			case <-time.After(took):
			case <-request.Context().Done():
			}
		}
		return nil, request.Context().Err()
	}
}

// refusing answers with a code, from now until the time is over.
func refusing(code int, lasts time.Duration) policyFault {
	until := time.Now().Add(lasts)
	return func(*http.Request) (*http.Response, error) {
		if time.Now().After(until) {
			return nil, nil
		}
		return refusal(code), nil
	}
}

// thenSlow makes a list that the fault lets through take a second.
func thenSlow(fault policyFault) policyFault {
	return func(request *http.Request) (*http.Response, error) {
		if response, err := fault(request); response != nil {
			return response, err
		}
		return slowLists(second)(request)
	}
}

// startPaused starts an operator with 1,000 objects whose kind is paused.
func (o *operator) startPaused(fault policyFault) {
	o.createPods("shop", "a", 1000)
	o.apply("freeze", pausePods)
	o.policies.setFault(fault)
	o.Expect(o.builder("pod").For(&corev1.Pod{}).Complete(o)).To(Succeed())
	o.start()
}

func TestAPauseHoldsThroughARestartWhileThePolicyListIsSlowOrFails(t *testing.T) {
	for name, fault := range map[string]func() policyFault{
		"a list of 12 s":   func() policyFault { return slowLists(12 * second) },
		"lists of 16 s":    func() policyFault { return slowLists(16 * second) },
		"lists of 55 s":    func() policyFault { return slowLists(55 * second) },
		"one 403":          func() policyFault { return thenSlow(refusing(http.StatusForbidden, ms)) },
		"403s for 9 s":     func() policyFault { return refusing(http.StatusForbidden, 9*second) },
		"429s for 12 s":    func() policyFault { return refusing(http.StatusTooManyRequests, 12*second) },
		"503s for 100 s":   func() policyFault { return refusing(http.StatusServiceUnavailable, 100*second) },
		"a proxy with 404": func() policyFault { return refusing(http.StatusNotFound, 30*second) },
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.startPaused(fault())
				pass(5 * time.Minute)
				o.Expect(o.reconciled()).To(BeEmpty())
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))
				o.lift("freeze")
				o.Expect(o.reconciled()).To(HaveLen(1000))
			}, func(s *operatorSetup) { s.config.Timeout = 15 * second })
		})
	}
}

func TestTheWaitForPoliciesEnds(t *testing.T) {
	const never = 24 * time.Hour
	for name, c := range map[string]struct {
		code             int
		crdMissing       bool
		policyWait       time.Duration
		waits, endedUpTo time.Duration
	}{
		"after 2 minutes of an outage":       {code: 503, waits: 2*time.Minute - ms, endedUpTo: 2 * time.Minute},
		"after 10 s of 403s":                 {code: 403, waits: 10*second - ms, endedUpTo: 16 * second},
		"at once without the CRD":            {code: 404, crdMissing: true, policyWait: -1, endedUpTo: second},
		"at once without the CRD and a role": {code: 403, crdMissing: true, policyWait: -1, endedUpTo: second},
		"never, for a negative PolicyWait":   {code: 403, policyWait: -1, waits: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.policies.crdMissing = c.crdMissing
				o.Expect(sluice.Setup(o, sluice.Options{PolicyWait: c.policyWait})).To(Succeed())
				o.startPaused(refusing(c.code, never))
				pass(c.waits)
				o.Expect(o.reconciled()).To(BeEmpty())
				if c.endedUpTo > 0 {
					// The controller needs a moment to see that its cache has synced.
					pass(c.endedUpTo - c.waits + 200*ms)
					o.Expect(o.reconciled()).To(HaveLen(1000))
				}
			})
		})
	}
}

func TestThePolicyWatchIsUnreachableWhileConnectionsAreClosedOrHang(t *testing.T) {
	for name, fault := range map[string]policyFault{
		"closed": func(*http.Request) (*http.Response, error) { return nil, io.EOF },
		"hung": func(request *http.Request) (*http.Response, error) { //nolint:unparam // policyFault fixes the results.
			<-request.Context().Done()
			return nil, request.Context().Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.startPaused(nil)
				pass(time.Second)
				o.policies.setFault(fault)
				pass(70 * second)
				for range 60 {
					o.Expect(sluice.Snapshot(o).PolicyWatch.State).To(Equal(v1alpha1.WatchUnreachable))
					pass(time.Second)
				}
				o.policies.setFault(nil)
				pass(2 * time.Minute)
				o.Expect(sluice.Snapshot(o).PolicyWatch.State).To(Equal(v1alpha1.WatchWatching))
				o.Expect(o.reconciled()).To(BeEmpty())
			})
		})
	}
}

func TestAKeyWaitsUntilItsLabelsAreKnownIfAPauseMightSelectIt(t *testing.T) {
	plain := func(o *operator) controller.Controller { return o.newController("late") }
	throughGovern := func(o *operator) controller.Controller {
		options, _, err := sluice.Govern(o, &corev1.Pod{}, controller.Options{Reconciler: o}, nil)
		o.Expect(err).NotTo(HaveOccurred())
		c, err := controller.New("late", o, options)
		o.Expect(err).NotTo(HaveOccurred())
		return c
	}
	for name, c := range map[string]struct {
		add  func(*operator) controller.Controller
		edit func(*operatorSetup)
	}{
		"under NewManager":      {plain, withOptions()},
		"in chosen namespaces":  {plain, inOneNamespace},
		"with WithKind":         {plain, withOptions(sluice.WithKind(&corev1.Pod{}))},
		"through sluice.Govern": {throughGovern, withOptions()},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.objects.listTime = 5 * second
				pods := append(o.createPods("shop", "a", 50), o.createPods("shop", "b", 1)...)
				o.apply("freeze", pauseTeamA)
				late := c.add(o)
				o.start()
				pass(500 * ms)
				o.Expect(errors.Join(late.Watch(o.own(&corev1.Pod{})), late.Watch(queueing(pods...)))).To(Succeed())
				pass(time.Minute)
				o.Expect(o.reconciled()).To(ConsistOf("shop/b0"))
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))
			}, c.edit)
		})
	}
}

func TestAKindThatIsWatchedLongAfterTheStartIsPausedFromItsFirstKey(t *testing.T) {
	withOperator(t, func(o *operator) {
		pods := o.createPods("shop", "a", 50)
		o.apply("freeze", pauseTeamA)
		late := o.newController("late")
		o.Expect(late.Watch(queueing())).To(Succeed())
		o.start()
		pass(time.Minute)
		o.Expect(errors.Join(late.Watch(o.own(&corev1.Pod{})), late.Watch(queueing(pods...)))).To(Succeed())
		pass(time.Minute)
		o.Expect(o.reconciled()).To(BeEmpty())
	})
}

func TestAKeyThatNamesNoObjectIsNotHeldForGoodByAPauseOfLabels(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.objects.listTime = 5 * second
		o.apply("freeze", pauseTeamA)
		late := o.newController("late")
		o.start()
		pass(0)
		o.Expect(errors.Join(late.Watch(o.own(&corev1.Pod{})), late.Watch(queueing(&corev1.Pod{})))).To(Succeed())
		pass(time.Minute)
		o.Expect(o.reconciled()).To(HaveLen(1))
	})
}

func TestADeletedObjectKeepsItsLabelsForItsLastReconcile(t *testing.T) {
	for name, edit := range map[string]func(*operatorSetup){"one informer": withOptions(), "chosen namespaces": inOneNamespace} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				waiting := o.createPods("shop", "a", 200)
				o.apply("freeze", pauseTeamA)
				o.Expect(o.builder("pod").For(&corev1.Pod{}).Complete(o)).To(Succeed())
				o.start()
				pass(time.Second)
				shortLived := append(o.createPods("shop", "b", 1), o.createPods("blog", "a", 200)...)
				for _, pod := range append(waiting, shortLived...) {
					o.objects.write(watch.Deleted, pod)
				}
				pass(0)
				o.Expect(o.reconciled()).To(ConsistOf("shop/b0"))

				pass(time.Hour)
				o.apply("other", "target: {kind: Pod, objects: {names: [other]}}, paused: true")
				pass(time.Hour)
				o.Expect(o.reconciled()).To(ConsistOf("shop/b0"))
				o.lift("freeze")
				o.Expect(o.reconciled()).To(HaveLen(401))
			}, edit)
		})
	}
}

// The controller's handler may hear of a deletion before Sluice's has kept the object's labels.
func TestACapByLabelHoldsThroughAMassDeletion(t *testing.T) {
	withOperator(t, func(o *operator) {
		pods := o.createPods("shop", "a", 300)
		o.apply("cap", "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}}, maxConcurrentReconciles: 1")
		var running, overlaps, ended atomic.Int32
		o.runPods(controller.Options{MaxConcurrentReconciles: 8}, func(context.Context, reconcile.Request) (reconcile.Result, error) {
			if running.Add(1) > 1 {
				overlaps.Add(1)
			}
			time.Sleep(time.Second)
			running.Add(-1)
			ended.Add(1)
			return reconcile.Result{}, nil
		})
		pass(time.Hour)
		for _, pod := range pods {
			o.objects.write(watch.Deleted, pod)
			pass(time.Millisecond)
		}
		pass(time.Hour)
		o.Expect(ended.Load()).To(BeEquivalentTo(600))
		o.Expect(overlaps.Load()).To(BeZero())
	})
}

func TestAnObjectThatIsDeletedUnderAWiderPauseIsHeldByThePauseOfItsLabels(t *testing.T) {
	withOperator(t, func(o *operator) {
		pods := append(o.createPods("shop", "a", 1), o.createPods("shop", "b", 1)...)
		o.apply("wide", pausePods)
		o.Expect(o.builder("pod").For(&corev1.Pod{}).Complete(o)).To(Succeed())
		o.start()
		pass(time.Second)
		for _, pod := range pods {
			o.objects.write(watch.Deleted, pod)
		}
		pass(time.Hour)
		o.apply("freeze", pauseTeamA)
		o.lift("wide")
		pass(time.Hour)
		o.Expect(o.reconciled()).To(ConsistOf("shop/b0"))
	})
}

func TestTheRetryOfADeletedObjectsLastReconcileIsPausedByItsLabels(t *testing.T) {
	withOperator(t, func(o *operator) {
		pod := o.createPods("shop", "a", 1)[0]
		o.apply("freeze", "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}}, maxConcurrentReconciles: 1")
		tries := make(chan struct{}, 100)
		o.Expect(o.builder("pod").For(&corev1.Pod{}).Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			tries <- struct{}{}
			return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
		}))).To(Succeed())
		o.start()
		pass(time.Second)
		o.objects.write(watch.Deleted, pod)
		pass(15 * time.Minute)
		o.Expect(tries).To(HaveLen(3))
		o.apply("freeze", pauseTeamA)
		pass(time.Hour)
		o.Expect(tries).To(HaveLen(3))
	})
}

func TestAnObjectThatWasDeletedBeforeAnyPolicyIsHeldByALaterPauseOfItsLabels(t *testing.T) {
	withOperator(t, func(o *operator) {
		pods := append(o.createPods("shop", "a", 1), o.createPods("shop", "b", 1)...)
		o.runPods(controller.Options{}, func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			_, _ = o.Reconcile(ctx, request)
			return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
		})
		pass(time.Second)
		for _, pod := range pods {
			o.objects.write(watch.Deleted, pod)
		}
		for range 2 {
			pass(25 * time.Minute)
			o.apply("freeze", pauseTeamA)
			o.forgetReconciled()
			pass(time.Hour)
			o.Expect(o.reconciled()).To(ConsistOf("shop/b0"))
			o.lift("freeze")
		}
	})
}

func TestACapThatAlsoResumesHoldsWhileLabelsAreUnknown(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.objects.listTime = 5 * second
		pods := o.createPods("shop", "a", 50)
		o.apply("canary", "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}}, paused: false, rateLimit: {count: 1, per: 1h, burst: 1}")
		late := o.newController("late")
		o.start()
		pass(500 * ms)
		o.Expect(errors.Join(late.Watch(o.own(&corev1.Pod{})), late.Watch(queueing(pods...)))).To(Succeed())
		pass(time.Minute)
		o.Expect(o.reconciled()).To(HaveLen(1))
	})
}

func TestAResumeLiftsNoPauseWhileLabelsAreUnknown(t *testing.T) {
	withOperator(t, func(o *operator) {
		const teamA = "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}}, "
		o.objects.listTime = 5 * second
		pods := append(o.createPods("shop", "a", 1), o.createPods("shop", "b", 50)...)
		o.apply("freeze", pausePods)
		o.apply("canary", teamA+"paused: false, maxConcurrentReconciles: 1")
		o.apply("uncapped", teamA+"priority: 1, unset: [maxConcurrentReconciles]")
		late := o.newController("late")
		o.start()
		pass(500 * ms)
		o.Expect(errors.Join(late.Watch(o.own(&corev1.Pod{})), late.Watch(queueing(pods...)))).To(Succeed())
		pass(time.Minute)
		o.Expect(o.reconciled()).To(ConsistOf("shop/a0"))
	})
}

// lateHandlers is an informer on which Sluice's handler hears of a deletion after the controller's, which is added in another way.
type lateHandlers struct {
	toolscache.SharedIndexInformer
}

func (l lateHandlers) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, resync time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return l.SharedIndexInformer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    handler.OnAdd,
		UpdateFunc: handler.OnUpdate,
		DeleteFunc: func(object any) {
			time.Sleep(10 * ms)
			handler.OnDelete(object)
		},
	}, resync)
}

var onlyDeletions = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}

func TestAPauseHoldsTheFirstKeyOfAControllerThatQueuesOnlyDeletions(t *testing.T) {
	hearLate := func(s *operatorSetup) {
		newInformer := s.manager.Cache.NewInformer
		s.manager.Cache.NewInformer = func(lw toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return lateHandlers{newInformer(lw, example, resync, indexers)}
		}
	}
	for _, pause := range []string{pauseShop, pauseTeamA} {
		withOperator(t, func(o *operator) {
			pods := o.createPods("shop", "a", 2)
			o.apply("freeze", pause)
			keys := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []reconcile.Request {
				return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(pod)}}
			})
			o.Expect(o.builder("pod").Watches(&corev1.Pod{}, keys).WithEventFilter(onlyDeletions).Complete(o)).To(Succeed())
			o.start()
			pass(time.Minute)
			o.objects.write(watch.Deleted, pods[0])
			pass(time.Hour)
			o.Expect(o.reconciled()).To(BeEmpty(), pause)
			o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))
			o.lift("freeze")
			o.Expect(o.reconciled()).To(ConsistOf("shop/a0"))
		}, hearLate)
	}
}

func TestAChangeOfLabelsReachesAClusterScopedObjectWhoseKeyHasANamespace(t *testing.T) {
	withOperator(t, func(o *operator) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "big", Labels: map[string]string{"team": "a"}}}
		o.objects.write(watch.Added, node)
		o.apply("freeze", "target: {kind: Node, objects: {selector: {matchLabels: {team: a}}}}, paused: true")
		inShop := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "big"}}
		noEvents := predicate.NewPredicateFuncs(func(client.Object) bool { return false })
		o.Expect(o.builder("node").For(&corev1.Node{}, builder.WithPredicates(noEvents)).WatchesRawSource(queueing(inShop)).Complete(o)).To(Succeed())
		o.start()
		pass(time.Minute)
		o.Expect(o.reconciled()).To(BeEmpty())

		o.objects.write(watch.Modified, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "big", ResourceVersion: "2"}})
		pass(0)
		o.Expect(o.reconciled()).To(ConsistOf("shop/big"))
	})
}

func TestAPauseHoldsTheDeletionOfAClusterScopedObjectWhoseKeyHasANamespace(t *testing.T) {
	withOperator(t, func(o *operator) {
		big := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "big"}}
		o.objects.write(watch.Added, big)
		o.objects.write(watch.Added, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "small"}})
		o.apply("freeze", "target: {kind: Node, objects: {names: [big]}}, paused: true")
		inShop := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, node client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: "shop", Name: node.GetName()}}}
		})
		o.Expect(o.builder("node").Watches(&corev1.Node{}, inShop).WithEventFilter(onlyDeletions).Complete(o)).To(Succeed())
		o.start()
		pass(time.Minute)
		o.objects.write(watch.Deleted, big)
		pass(time.Hour)
		o.Expect(o.reconciled()).To(BeEmpty())
		o.lift("freeze")
		o.Expect(o.reconciled()).To(ConsistOf("shop/big"))
	})
}
