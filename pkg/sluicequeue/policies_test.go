package sluicequeue_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluicequeue"
)

const pauseOfShop = `target: {group: "*", kind: "*", objects: {namespaces: [shop]}}, paused: true`

func (r *rig) unsupported() (settings []v1alpha1.Setting) {
	for _, u := range r.reported().Controllers[0].Unsupported {
		r.Expect(len(u.Message)).To(BeNumerically("<=", 256), "the CRD allows no more")
		settings = append(settings, u.Setting)
	}
	return settings
}

// limitSeries returns the limits that sluice_limit shows.
func (r *rig) limitSeries() (limits []string) {
	families, err := r.registry.Gather()
	r.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "limit" {
					limits = append(limits, label.GetValue())
				}
			}
		}
	}
	return limits
}

func TestAPolicyRaisesAndLowersTheWorkersWhileTheyRun(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r, sluicequeue.WithCeiling(50))
		c.run(r, 2)
		c.add(shopKeys(5000)...)
		r.Expect(c.mostAtOnce()).To(Equal(2))
		for _, step := range []struct {
			settings string
			workers  int
		}{{"maxConcurrentReconciles: 20", 20}, {"maxConcurrentReconciles: 1", 1}, {"maxConcurrentReconciles: 90", 50}, {"paused: false", 2}} {
			c.mostAtOnce()
			r.apply(ofFoo + step.settings)
			pass(3 * time.Second)
			r.Expect(c.mostAtOnce()).To(Equal(step.workers), step.settings)
		}
	})
}

func TestAutoConcurrencyAddsWorkersForABacklog(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.run(r, 2)
		r.apply(ofFoo + "autoConcurrency: {max: 16}")
		c.add(shopKeys(5000)...)
		pass(3 * time.Minute)
		r.Expect(c.mostAtOnce()).To(Equal(16))
	})
}

func TestTwoCallsOfRunAddUp(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.run(r, 2)
		c.run(r, 3)
		c.add(shopKeys(20)...)
		r.Expect(c.mostAtOnce()).To(Equal(5))
	})
}

func TestWithoutRunAPauseWorksAndConcurrencyIsUnsupported(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		r.apply(ofFoo + "paused: true")
		for range 3 {
			go c.process(r.t.Context())
		}
		c.add(shopKeys(3)...)
		r.Expect(c.starts()).To(BeEmpty())
		r.apply(ofFoo + "maxConcurrentReconciles: 1")
		r.Expect(c.mostAtOnce()).To(Equal(3))
		r.Expect(r.unsupported()).To(ConsistOf(v1alpha1.SettingMaxConcurrentReconciles))
	})
}

func TestSettingsThatNeedMoreThanKeysAreUnsupportedAndDoNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.fails = true
		c.run(r, 1)
		r.apply(ofFoo + `reconcileTimeout: 1ms, maxInFlightAsync: 1, async: {timeout: 1s, whenFull: HoldQueue}, apiRateLimit: {count: 1},
 adaptive: {}, polling: {interval: 1h}, tenancy: {by: Label, label: team}, budget: {scope: Tenant, maxConcurrentReconciles: 1},
 backoff: {baseDelay: 1h, maxDelay: 1h, interruptedBy: SpecChange, quietRetries: 1, quietConflicts: true, maxRetryAfter: 1s}`)
		r.Expect(r.unsupported()).To(ConsistOf([]v1alpha1.Setting{
			"reconcileTimeout", "maxInFlightAsync", "async.timeout", "async.whenFull", "apiRateLimit", "adaptive", "polling", "tenancy", "budget",
			"backoff.interruptedBy", "backoff.quietRetries", "backoff.quietConflicts", "backoff.maxRetryAfter",
		}))
		r.Expect(r.limitSeries()).To(And(
			ContainElement("backoff_base_delay_seconds"), Not(ContainElement(MatchRegexp("timeout|async|api|poll|adaptive"))),
		))

		c.add("shop/0")
		c.AddAfter("shop/polled", time.Minute)
		pass(2 * time.Minute)
		c.add("shop/0")
		r.Expect(c.starts()).To(Equal([]string{"shop/0", "shop/polled", "shop/0"}))

		for setting, objects := range map[v1alpha1.Setting]string{
			"target.objects.selector": "selector: {matchExpressions: [{key: a, operator: DoesNotExist}]}",
			"target.objects.deleting": "deleting: false",
		} {
			r.apply("target: {group: example.com, kind: Foo, objects: {" + objects + "}}, paused: true")
			before := len(c.starts())
			r.Expect(r.unsupported()).To(ContainElement(setting))
			r.Expect(len(c.starts())).To(BeNumerically(">", before), objects)
		}
	})
}

// startsUnderPauseOfShop returns the keys that start, and the settings that are unsupported.
func startsUnderPauseOfShop[T comparable](t *testing.T, keys []T, options ...sluicequeue.Option) (started []T, unsupported []v1alpha1.Setting) {
	withRig(t, func(r *rig) {
		c := newController[T](r, "foos", options...)
		r.apply(pauseOfShop)
		c.add(keys...)
		c.run(r, 1)
		unsupported = r.unsupported()
		started = c.starts()
	})
	return started, unsupported
}

func TestPoliciesSelectObjectsWhereKeysNameThem(t *testing.T) {
	g := NewWithT(t)
	kind := sluicequeue.WithKind(fooKind)
	shop := cache.NewObjectName("shop", "a")
	bank := cache.NewObjectName("bank", "a")
	g.Expect(startsUnderPauseOfShop(t, []string{"shop/a", "bank/a", "shop"}, kind)).To(Equal([]string{"bank/a", "shop"}))
	g.Expect(startsUnderPauseOfShop(t, []cache.ObjectName{shop, bank}, kind)).To(Equal([]cache.ObjectName{bank}))
	g.Expect(startsUnderPauseOfShop(t, []any{"shop/a", shop.AsNamespacedName(), "bank/a"}, kind)).To(Equal([]any{"bank/a"}))
	byNumber := sluicequeue.WithObjectName(func(key int) cache.ObjectName { return []cache.ObjectName{shop, bank}[key] })
	g.Expect(startsUnderPauseOfShop(t, []int{0, 1}, kind, byNumber)).To(Equal([]int{1}))
}

func TestSelectionIsUnsupportedWhereKeysMayNameNoObject(t *testing.T) {
	g := NewWithT(t)
	kind := sluicequeue.WithKind(fooKind)
	panics := sluicequeue.WithObjectName(func(key string) cache.ObjectName { return cache.NewObjectName("shop", strings.Split(key, ":")[1]) })
	for _, row := range []struct {
		keys    []string
		options []sluicequeue.Option
	}{
		{[]string{"shop/a"}, nil},
		{[]string{"shop/a/1", "resync", "shop/a/2"}, []sluicequeue.Option{kind}},
		{[]string{"a", "b"}, []sluicequeue.Option{kind, panics}},
	} {
		started, unsupported := startsUnderPauseOfShop(t, row.keys, row.options...)
		g.Expect(started).To(ConsistOf(row.keys))
		g.Expect(unsupported).To(ConsistOf(v1alpha1.SettingObjects))
	}
	_, unsupported := startsUnderPauseOfShop[int](t, nil, kind)
	g.Expect(unsupported).To(ConsistOf(v1alpha1.SettingObjects))
}

func TestAKeyThatNamesNoObjectLiftsNoPauseOfTheOthers(t *testing.T) {
	for _, keys := range [][]string{{"shop/a", "resync/all/now", "shop/b"}, {"resync/all/now", "shop/a", "shop/b"}} {
		withRig(t, func(r *rig) {
			c := newFoos(r)
			r.apply(pauseOfShop)
			c.run(r, 1)
			for _, key := range keys {
				c.add(key)
				pass(time.Minute)
			}
			r.Expect(c.starts()).To(ConsistOf("resync/all/now"))
			r.Expect(r.unsupported()).To(BeEmpty())
		})
	}
}

func TestNamespacesTakeTurnsUnderTenancy(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		r.apply(ofFoo + "tenancy: {by: Namespace}")
		c.add(append(shopKeys(100), "bank/0")...)
		c.run(r, 1)
		pass(time.Second)
		r.Expect(c.starts()).To(ConsistOf("shop/0", "bank/0"))
	})
}

func TestNoKeySlipsThroughWhileATenantBudgetBecomesOneForTheProcess(t *testing.T) {
	// The agent goes through the queues in the order in which they start.
	for waiting := range 2 {
		withRig(t, func(r *rig) {
			both := []*controller[string]{newFoos(r), newController[string](r, "others", sluicequeue.WithKind(fooKind))}
			for _, c := range both {
				c.run(r, 2)
			}
			r.apply(ofFoo + "budget: {scope: Tenant, maxConcurrentReconciles: 1}")
			both[1-waiting].add("shop/0")
			both[waiting].add("shop/1")
			r.apply(ofFoo + "budget: {maxConcurrentReconciles: 1}")
			r.Expect(both[waiting].starts()).To(BeEmpty())
			pass(time.Second)
			r.Expect(both[waiting].starts()).To(HaveLen(1))
		})
	}
}

func TestAddRateLimitedOnARunningKeyIsAFailureUnlessTheLoopPollsWithIt(t *testing.T) {
	for failed, options := range map[bool][]sluicequeue.Option{true: nil, false: {sluicequeue.WithRateLimitedPolling()}} {
		withRig(t, func(r *rig) {
			c := newFoos(r, options...)
			c.fails = true
			c.run(r, 1)
			c.add("key")
			pass(time.Minute)
			recent := r.reported().Controllers[0].Load.Recent.Reconciles
			someFailed := recent.Failed > 0
			someSucceeded := recent.Succeeded > 0
			r.Expect(someFailed).To(Equal(failed))
			r.Expect(someSucceeded).To(Equal(!failed))
		})
	}
}

func TestAGetWithNoDoneIsReportedAsHung(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.add("shop/forgotten")
		c.Get()
		pass(time.Minute)
		r.Expect(r.reported().Controllers[0].Load).To(And(HaveField("Hung", int32(1)), HaveField("LongestRunning.Key", "shop/forgotten")))
	})
}

func TestAProcessIsAStandbyUntilItsWorkersStart(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newController[string](r, "", sluicequeue.WithKind(fooKind))
		c.add("key")
		r.Expect(r.reported().Role).To(Equal(v1alpha1.RoleStandby))
		c.run(r, 1)
		r.Expect(r.reported()).To(And(HaveField("Role", v1alpha1.RoleLeader), HaveField("Controllers", ConsistOf(HaveField("Name", "foo")))))
	})
}

func TestAQueueThatCannotBeGovernedWorksAndIsReported(t *testing.T) {
	inBubble(t, func(r *rig) {
		early := newController[string](r, "early")
		r.start()
		r.apply(`target: {group: "*", kind: "*"}, paused: true`)
		own := sluicequeue.New(workqueue.DefaultTypedControllerRateLimiter[string](),
			workqueue.TypedRateLimitingQueueConfig[string]{Name: "own", DelayingQueue: workqueue.NewTypedDelayingQueue[string]()})
		defer own.ShutDown()
		for _, c := range []*controller[string]{
			early,
			{TypedRateLimitingInterface: own},
			newController[string](r, ""),
			newController[string](r, "ceiling", sluicequeue.WithCeiling(0)),
			newController[string](r, "kind", sluicequeue.WithKind(schema.GroupVersionKind{Kind: "Foo"})),
			newController[string](r, "keys", sluicequeue.WithObjectName(func(int) cache.ObjectName { return cache.ObjectName{} })),
		} {
			c.run(r, 1)
			c.add("key")
			r.Expect(c.starts()).To(HaveLen(1))
		}
		why := map[string]string{}
		for _, u := range r.reported().Ungoverned {
			why[u.Name] = u.Message
		}
		r.Expect(why).To(HaveLen(6))
		for name, fix := range map[string]string{
			"early": "call that first", "own": "remove DelayingQueue", "(unnamed)": "give its queue a Name",
			"ceiling": "pass 1 or more", "kind": "pass a version and a kind", "keys": "pass a function of the queue's keys, string",
		} {
			r.Expect(why[name]).To(ContainSubstring(fix))
		}
	})
}

func TestStartRefusesBadArgumentsAndASecondCall(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.Expect(sluicequeue.Start(r.t.Context(), nil, sluicequeue.Options{})).Error().To(MatchError(ContainSubstring("got no config")))
		r.Expect(sluicequeue.Start(r.t.Context(), r.config(), sluicequeue.Options{Namespace: "A B"})).Error().
			To(MatchError(ContainSubstring("Options.Namespace")))
		r.start()
		r.Expect(sluicequeue.Start(r.t.Context(), r.config(), sluicequeue.Options{})).Error().To(MatchError(ContainSubstring("call it once")))
	})
}
