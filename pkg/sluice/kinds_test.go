package sluice_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	pauseShop  = "target: {kind: Pod, objects: {namespaces: [shop]}}, paused: true"
	pauseTeamA = "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}}, paused: true"
)

// beforeAndAfterTheStart runs a test twice. The test calls add where it adds its controllers.
func beforeAndAfterTheStart(t *testing.T, test func(o *operator, add func(addControllers func()))) {
	t.Run("added before the start", func(t *testing.T) {
		withOperator(t, func(o *operator) {
			test(o, func(addControllers func()) {
				addControllers()
				o.start()
				pass(time.Minute)
			})
		})
	})
	t.Run("added after the start", func(t *testing.T) {
		withOperator(t, func(o *operator) {
			test(o, func(addControllers func()) {
				o.Expect(sluice.Setup(o, sluice.Options{})).To(Succeed())
				o.start()
				pass(time.Second)
				addControllers()
				pass(time.Minute)
			})
		})
	})
}

// watchSlowly adds a controller whose sources come one by one, so that it can start between them.
func (o *operator) watchSlowly(name string, sources ...source.Source) {
	c := o.newController(name)
	for _, src := range sources {
		pass(300 * ms)
		o.Expect(c.Watch(src)).To(Succeed())
	}
}

// The controllers of Flux can be built without For. They then watch their own kind last, through a
// map function, and are named after it.
func TestAPauseHoldsInAControllerThatWatchesItsOwnKindLast(t *testing.T) {
	for name, pause := range map[string]string{
		"by namespace":            pauseShop,
		"by label":                pauseTeamA,
		"by controller and label": `target: {group: "*", kind: "*", controller: pod, objects: {selector: {matchLabels: {team: a}}}}, paused: true`,
	} {
		t.Run(name, func(t *testing.T) {
			beforeAndAfterTheStart(t, func(o *operator, add func(func())) {
				frozen := o.createPods("shop", "a", 18)
				o.createPods("blog", "b", 1)
				o.objects.write("ADDED", &corev1.ConfigMap{ObjectMeta: frozen[0].ObjectMeta})
				o.apply("freeze", pause)
				add(func() { o.watchSlowly("pod", o.mapped(&corev1.ConfigMap{}, sameKey), o.mapped(&corev1.Pod{}, sameKey)) })
				o.Expect(o.reconciled()).To(ConsistOf("blog/b0"))
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))

				o.lift("freeze")
				o.Expect(o.reconciled()).To(HaveLen(19))
			})
		})
	}
}

// The first four have the shapes of Gatekeeper's controllers.
func TestAControllerHasTheKindThatTheEvidenceSinglesOutOrNone(t *testing.T) {
	beforeAndAfterTheStart(t, func(o *operator, add func(func())) {
		pods := &corev1.Pod{}
		maps := &corev1.ConfigMap{}
		secrets := &corev1.Secret{}
		typed := source.Kind(o.GetCache(), pods, &handler.TypedEnqueueRequestForObject[*corev1.Pod]{})
		add(func() {
			o.watchSlowly("own-objects-second", o.mapped(maps, sameKey), typed)
			o.watchSlowly("channel-first", queueing(), o.mapped(maps, sameKey))
			o.watchSlowly("channel-second", o.mapped(maps, sameKey), queueing())
			o.watchSlowly("all-mapped", o.mapped(maps, sameKey), o.mapped(secrets, sameKey))
			o.watchSlowly("only-one", o.mapped(maps, sameKey))
			o.watchSlowly("config-map-controller", o.mapped(pods, sameKey), o.mapped(maps, sameKey))
			o.watchSlowly("no-watch", queueing())
			o.Expect(o.builder("for").For(pods).Watches(secrets, &handler.EnqueueRequestForObject{}).Complete(o)).To(Succeed())
			o.Expect(o.builder("secret").For(pods).Watches(secrets, &handler.EnqueueRequestForObject{}).Complete(o)).To(Succeed())
		})
		o.Expect(o.kinds()).To(Equal(map[string]string{
			"own-objects-second": "Pod", "channel-first": "", "channel-second": "", "all-mapped": "",
			"only-one": "ConfigMap", "config-map-controller": "ConfigMap", "no-watch": "", "for": "Pod", "secret": "Pod",
		}))
		o.Expect(o.logsWith("WithKind")).To(ConsistOf(
			ContainSubstring("channel-first"), ContainSubstring("channel-second"), ContainSubstring("all-mapped"), ContainSubstring("no-watch")))
	})
}

func TestOfTwoKindsThatQueueTheirOwnObjectsOnlyTheNameChoosesOne(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.watchSlowly("either", o.own(&corev1.Pod{}), o.own(&corev1.Secret{}))
		o.watchSlowly("secrets", o.own(&corev1.Pod{}), o.own(&corev1.Secret{}))
		o.start()
		pass(time.Minute)
		o.Expect(o.kinds()).To(Equal(map[string]string{"either": "", "secrets": "Secret"}))
	})
}

func TestAPolicyForAWatchedKindIsUnsupportedInAControllerWithNoKind(t *testing.T) {
	add := func(o *operator) {
		o.createPods("shop", "a", 1)
		o.apply("pods", "target: {kind: Pod}, paused: true")
		o.apply("secrets", "target: {kind: Secret}, paused: true")
		o.watchSlowly("mixed", o.mapped(&corev1.Pod{}, sameKey), o.mapped(&corev1.ConfigMap{}, sameKey))
		o.start()
		pass(time.Minute)
	}
	withOperator(t, func(o *operator) {
		add(o)
		o.Expect(o.status("pods").Reason).To(Equal(v1alpha1.ReasonUnsupported))
		o.Expect(o.status("pods").Message()).To(And(ContainSubstring(`"mixed"`), ContainSubstring("sluice.WithKind")))
		o.Expect(o.status("secrets").Reason).To(Equal(v1alpha1.ReasonNoMatchingController))
		o.Expect(o.reconciled()).To(HaveLen(1))
	})
	withOperator(t, func(o *operator) {
		add(o)
		o.Expect(o.status("pods").Reason).To(Equal(v1alpha1.ReasonEnforced))
		o.Expect(o.reconciled()).To(BeEmpty())
	}, withOptions(sluice.ForController("mixed", sluice.WithKind(&corev1.Pod{}))))
}

func TestObjectsAndTenancyAreUnsupportedWhereKeysNameNoObjects(t *testing.T) {
	oneKey := func(client.ObjectKey) client.ObjectKey { return client.ObjectKey{Namespace: "system", Name: "all"} }
	for _, spec := range []string{pauseShop, pauseTeamA, "target: {kind: Pod}, tenancy: {by: Namespace}"} {
		for _, early := range []bool{true, false} {
			withOperator(t, func(o *operator) {
				o.createPods("shop", "a", 3)
				o.watchSlowly("all", o.mapped(&corev1.Pod{}, oneKey))
				if early {
					o.apply("narrow", spec)
				}
				o.start()
				pass(time.Minute)
				o.apply("narrow", spec)
				o.Expect(o.status("narrow").Reason).To(Equal(v1alpha1.ReasonUnsupported), spec)
				o.Expect(o.reconciled()).To(ConsistOf("system/all"))

				o.apply("whole", "target: {kind: Pod}, paused: true")
				o.Expect(o.status("whole").Reason).To(Equal(v1alpha1.ReasonEnforced))
			})
		}
	}
}

func TestAnObjectThatIsNeverQueuedDoesNotPassForAKey(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("freeze", pauseTeamA)
		o.watchSlowly("all", o.mapped(&corev1.Pod{}, func(client.ObjectKey) client.ObjectKey { return client.ObjectKey{Name: "all"} }))
		o.start()
		pass(time.Minute)
		o.createPods("shop", "a", 3)
		pass(time.Minute)
		o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonUnsupported))
	})
}

func TestAPauseHoldsTheFirstKeyThatDoesNameAnObject(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPods("system", "s", 1)
		o.apply("freeze", pauseShop)
		o.watchSlowly("pod", o.mapped(&corev1.Pod{}, func(key client.ObjectKey) client.ObjectKey {
			if key.Namespace == "system" {
				key.Name = "cleanup"
			}
			return key
		}))
		o.start()
		pass(time.Minute)
		o.createPods("shop", "a", 50)
		pass(time.Minute)
		o.Expect(o.reconciled()).To(ConsistOf("system/cleanup"))
		o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))
	})
}

func TestWithNoPolicyAControllerDoesNotWaitToLearnItsKind(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.start()
		c := o.newController("late")
		pass(0)
		o.Expect(c.Watch(queueing(o.createPods("shop", "a", 1)...))).To(Succeed())
		pass(0)
		o.Expect(o.reconciled()).To(HaveLen(1))
	})
}

func TestTheLoggersOfTheManagerAndItsControllersKeepTheirOwnSink(t *testing.T) {
	withOperator(t, func(o *operator) {
		c, err := o.builder("pod").For(&corev1.Pod{}).Build(o)
		o.Expect(err).NotTo(HaveOccurred())
		own := funcr.New(nil, funcr.Options{}).GetSink()
		o.Expect(o.GetLogger().GetSink()).To(BeAssignableToTypeOf(own))
		o.Expect(c.GetLogger().GetSink()).To(BeAssignableToTypeOf(own))
		c.GetLogger().Error(errors.New("failed"), "Hello")
		o.Expect(o.logsWith("Hello")).To(ConsistOf(ContainSubstring(`"controller"="pod" "controllerGroup"="" "controllerKind"="Pod"`)))
		o.start()
	})
}

// storelessCache has informers without a store, as controller-runtime's fake cache does.
type storelessCache struct{ cache.Cache }

// storelessInformer is the informer of a storelessCache.
type storelessInformer struct{ toolscache.SharedIndexInformer }

func (storelessInformer) GetStore() toolscache.Store { return nil }

func (c storelessCache) GetInformer(ctx context.Context, object client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, object, opts...)
	shared, _ := informer.(toolscache.SharedIndexInformer)
	return storelessInformer{shared}, err
}

func TestAControllerRunsOnInformersWithoutAStore(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPods("shop", "a", 1)
		o.watchSlowly("pod", o.mapped(&corev1.Pod{}, sameKey))
		o.start()
		pass(time.Second)
		o.Expect(o.reconciled()).To(ConsistOf("shop/a0"))
	}, func(s *operatorSetup) {
		s.manager.NewCache = func(config *rest.Config, options cache.Options) (cache.Cache, error) {
			inner, err := cache.New(config, options)
			return storelessCache{inner}, err
		}
	})
}
