package sluice_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/pkg/sluice"
)

// The simulated clock starts at midnight in UTC, which is 01:00 in Berlin.
const fromOneToThree = `windows: [{schedule: "0 2 * * *", duration: 2h, timeZone: Europe/Berlin}]`

// passUntil lets time pass until so long after the simulated clock's start.
func passUntil(offset time.Duration) {
	pass(time.Until(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(offset)))
}

func TestAFreezeHoldsFromTheInstantThatItsWindowOpensUntilItCloses(t *testing.T) {
	for name, objects := range map[string]string{"of the kind": "", "of some objects": "objects: {selector: {matchLabels: {team: b}}}, "} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.apply("freeze", "target: {kind: Pod, "+objects+fromOneToThree+"}, paused: true")
				o.createPods("early", "b", 1)
				o.startIdle()
				o.Expect(o.status("freeze")).To(And(HaveField("InForce", true), HaveField("Reason", v1alpha1.ReasonScheduled),
					HaveField("Message()", ContainSubstring("opens at 2000-01-01T01:00:00Z and closes at 2000-01-01T03:00:00Z"))))
				o.Expect(o.gauge("sluice_paused")).To(BeZero())

				passUntil(time.Hour - time.Nanosecond)
				o.createPods("just-before", "b", 1)
				passUntil(time.Hour)
				o.createPods("frozen", "b", 5)
				o.Expect(o.gauge("sluice_paused")).To(Equal(1.0))
				o.Expect(o.gauge("sluice_pause_scheduled")).To(Equal(1.0))
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))

				passUntil(3*time.Hour - time.Nanosecond)
				o.Expect(o.reconciledIn()).To(Equal(map[string]int{"early": 1, "just-before": 1}))
				passUntil(3 * time.Hour)
				o.Expect(o.reconciledIn()).To(HaveKeyWithValue("frozen", 5))
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonScheduled))
			})
		})
	}
}

func TestAProcessThatStartsInsideAWindowStartsNothingUntilThePolicyExpires(t *testing.T) {
	withOperator(t, func(o *operator) {
		passUntil(90 * time.Minute)
		o.apply("freeze", "target: {kind: Pod, "+fromOneToThree+`}, paused: true, expiresAt: "2000-01-01T02:00:00Z"`)
		o.createPods("shop", "a", 5)
		o.startIdle()
		o.apply("incident", pauseOf("names: [a0]"))
		o.Expect(o.gauge("sluice_pause_scheduled")).To(BeZero(), "one of the pauses is not planned")
		passUntil(2*time.Hour - time.Nanosecond)
		o.Expect(o.reconciled()).To(BeEmpty())
		passUntil(2 * time.Hour)
		o.Expect(o.reconciled()).To(HaveLen(4))
	})
}

func TestAWindowCanGiveMoreWorkersAtNight(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("day", "target: {kind: Pod}, maxConcurrentReconciles: 2")
		o.apply("night", "target: {kind: Pod, "+fromOneToThree+"}, maxConcurrentReconciles: 9")
		o.createPodsIn("shop")
		o.startBusy(1)
		passUntil(time.Hour - time.Nanosecond)
		o.Expect(o.reconciled()).To(HaveLen(2))
		o.Expect(o.status("day").Reason).To(Equal(v1alpha1.ReasonEnforced))
		passUntil(time.Hour)
		o.Expect(o.reconciled()).To(HaveLen(9))
		o.Expect(o.status("day").Reason).To(Equal(v1alpha1.ReasonOverridden))
	})
}

func TestAPolicyKeepsItsLastGoodWindowsWhenBadOnesAreStored(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("freeze", "target: {kind: Pod, "+fromOneToThree+"}, paused: true")
		o.startIdle()
		o.apply("freeze", `target: {kind: Pod, windows: [{schedule: "0 0 30 2 *", duration: 2h}]}, paused: true`)
		passUntil(2 * time.Hour)
		o.createPods("shop", "a", 1)
		passUntil(3*time.Hour - time.Nanosecond)
		o.Expect(o.reconciled()).To(BeEmpty())
		o.Expect(sluice.Snapshot(o).SkippedPolicies).To(ConsistOf(HaveField("Message", ContainSubstring("never fires"))))
		passUntil(3 * time.Hour)
		o.Expect(o.reconciled()).To(HaveLen(1))
	})
}

func TestStatusIsPendingWhileAProcessHasNotFollowedAWindow(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("freeze", "target: {kind: Pod, "+fromOneToThree+"}, paused: true")
		o.startIdle()
		stored, _ := o.policies.stored()
		p, err := policy.Decode(stored[0])
		o.Expect(err).NotTo(HaveOccurred())
		for _, next := range []time.Duration{time.Hour, 3 * time.Hour} {
			behind := []*v1alpha1.ConcurrencyReport{{Spec: sluice.Snapshot(o)}}
			passUntil(next)
			o.Expect(enforcement.Evaluate([]*policy.Policy{p}, behind, time.Now())[p]).To(And(
				HaveField("Reason", v1alpha1.ReasonPending), HaveField("Message()", ContainSubstring("its clock"))))
		}
	})
}

func TestAFreezeThatCannotWorkSaysSoBeforeItsWindowOpens(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.apply("freeze", "target: {kind: Pod, objects: {selector: {matchLabels: {team: a}}}, "+fromOneToThree+"}, paused: true")
		o.Expect(o.newController("pod").Watch(queueing())).To(Succeed())
		o.start()
		pass(30 * time.Minute)
		o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonUnsupported))
	}, withOptions(sluice.ForController("pod", sluice.WithKind(&corev1.Pod{}))))
}
