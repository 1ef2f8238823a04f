package sluice_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// beginDeletion gives objects a deletion timestamp, as if they had a finalizer.
func (o *operator) beginDeletion(pods ...*corev1.Pod) {
	for _, pod := range pods {
		pod = pod.DeepCopy()
		pod.DeletionTimestamp = ptr.To(metav1.Now())
		o.objects.write(watch.Modified, pod)
	}
	pass(time.Second)
}

func TestDeletionsPassAPauseOfTheOtherObjects(t *testing.T) {
	for name, policies := range map[string][]string{
		"in one policy":        {pauseOf("deleting: false")},
		"beside a whole pause": {pausePods, "target: {kind: Pod, objects: {deleting: true}}, paused: false"},
	} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				pods := o.createPods("shop", "a", 3)
				for i, spec := range policies {
					o.apply([]string{"freeze", "deletions"}[i], spec)
				}
				// The keys wait already, so they must move with no event of the controller's own.
				noUpdates := predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}
				o.Expect(o.builder("pod").For(&corev1.Pod{}).WithEventFilter(noUpdates).Complete(o)).To(Succeed())
				o.start()
				pass(time.Hour)
				o.Expect(o.reconciled()).To(BeEmpty())

				o.beginDeletion(pods[0])
				o.objects.write(watch.Deleted, pods[1])
				pass(time.Second)
				o.Expect(o.reconciled()).To(ConsistOf("shop/a0", "shop/a1"))
				o.Expect(o.status("freeze").InForce).To(BeTrue())
			})
		})
	}
}

func TestAPauseOfDeletionsStopsOnlyThose(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("keep", pauseOf("deleting: true"))
		o.apply("freeze", pausePods)
		pods := o.createPods("shop", "a", 3)
		o.startIdle()
		o.beginDeletion(pods[0])
		o.objects.write(watch.Deleted, pods[1])
		pass(time.Second)
		o.lift("freeze")
		pass(time.Hour)
		o.Expect(o.reconciled()).To(ConsistOf("shop/a2"))
		o.Expect(o.gauge("sluice_paused")).To(Equal(1.0))

		o.lift("keep")
		o.Expect(o.reconciled()).To(HaveLen(3))
	})
}

func TestAPauseOfDeletionsIsQuietWhileThereAreNone(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("keep", pauseOf("deleting: true"))
		o.createPods("shop", "a", 3)
		o.startIdle()
		o.Expect(o.gauge("sluice_paused")).To(BeZero())
		o.Expect(o.status("keep").Reason).To(Equal(v1alpha1.ReasonEnforced))
	})
}

func TestACapOnDeletionsLeavesWorkersForCreates(t *testing.T) {
	for capped, want := range map[bool]map[string]int{true: {"old": 2, "new": 3}, false: {"old": 5}} {
		withOperator(t, func(o *operator) {
			o.apply("freeze", pausePods)
			old := o.createPods("old", "a", 20)
			o.startBusy(5)
			o.beginDeletion(old[:10]...)
			for _, pod := range old[10:] {
				o.objects.write(watch.Deleted, pod)
			}
			if capped {
				o.apply("teardown", "target: {kind: Pod, objects: {deleting: true}}, maxConcurrentReconciles: 2")
			}
			o.lift("freeze")
			o.createPods("new", "b", 20)
			pass(time.Hour)
			o.Expect(o.reconciledIn()).To(Equal(want))
		})
	}
}

func TestDeletingIsUnsupportedWhereObjectsCannotBeRead(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("keep", pauseOf("deleting: true"))
		o.Expect(o.newController("pod").Watch(queueing(o.createPods("shop", "a", 1)...))).To(Succeed())
		o.start()
		pass(time.Hour)
		o.Expect(o.status("keep")).To(And(
			HaveField("Reason", v1alpha1.ReasonUnsupported), HaveField("Message()", ContainSubstring("target.objects.deleting cannot work"))))
		o.Expect(o.reconciled()).To(HaveLen(1))
	}, withOptions(sluice.ForController("pod", sluice.WithKind(&corev1.Pod{}))))
}

// Its keys never name an object that is in the cache.
func TestAPauseHoldsAControllerThatQueuesOnlyDeletedObjects(t *testing.T) {
	for _, objects := range []string{"deleting: true", "namespaces: [shop]", "selector: {matchLabels: {team: a}}"} {
		t.Run(objects, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				pods := o.createPods("shop", "a", 3)
				o.apply("keep", pauseOf(objects))
				options, reconciler, err := sluice.Govern(o, &corev1.Pod{}, controller.Options{}, o)
				o.Expect(err).NotTo(HaveOccurred())
				onlyDeletions := predicate.Funcs{
					CreateFunc: func(event.CreateEvent) bool { return false },
					DeleteFunc: func(event.DeleteEvent) bool {
						// This lets Sluice's handler hear of the deletion first.
						time.Sleep(time.Millisecond)
						return true
					},
				}
				o.Expect(o.builder("pod").For(&corev1.Pod{}).WithEventFilter(onlyDeletions).WithOptions(options).Complete(reconciler)).To(Succeed())
				o.start()
				pass(time.Minute)
				o.objects.write(watch.Deleted, pods[0])
				pass(time.Hour)
				o.Expect(o.reconciled()).To(BeEmpty())
				o.Expect(o.status("keep").Reason).To(Equal(v1alpha1.ReasonEnforced))
				o.lift("keep")
				o.Expect(o.reconciled()).To(ConsistOf("shop/a0"))
			})
		})
	}
}
