package sluice_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/api/v1alpha1"
)

// startIdle starts a controller for Pods, whose reconciles end at once.
func (o *operator) startIdle() {
	o.Expect(o.builder("pod").For(&corev1.Pod{}).Complete(o)).To(Succeed())
	o.start()
	pass(time.Second)
}

// gauge returns the value of a series of the only controller, once the operator has made its next report.
func (o *operator) gauge(name string) float64 {
	pass(time.Minute)
	families, err := ctrlmetrics.Registry.Gather()
	o.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		if family.GetName() == name {
			o.Expect(family.Metric).To(HaveLen(1))
			return family.Metric[0].GetGauge().GetValue()
		}
	}
	o.t.Fatalf("there is no series %s", name)
	return 0
}

func pauseOf(objects string) string {
	return "target: {kind: Pod, objects: {" + objects + "}}, paused: true"
}

func TestASelectionOfNothingSaysSoUntilItSelectsSomething(t *testing.T) {
	for name, setup := range map[string]func(*operatorSetup){"one informer": withOptions(), "one for each namespace": inOneNamespace} {
		t.Run(name, func(t *testing.T) {
			withOperator(t, func(o *operator) {
				o.createPods("shop", "a", 3)
				o.startIdle()
				for objects, reason := range map[string]string{
					"namespaces: [shop]":                 v1alpha1.ReasonEnforced,
					"namespaces: [shpo]":                 v1alpha1.ReasonNoMatchingObject,
					"names: [a1]":                        v1alpha1.ReasonEnforced,
					"names: [a7]":                        v1alpha1.ReasonNoMatchingObject,
					"selector: {matchLabels: {team: a}}": v1alpha1.ReasonEnforced,
					"selector: {matchLabels: {taem: a}}": v1alpha1.ReasonNoMatchingObject,
				} {
					o.apply("freeze", pauseOf(objects))
					o.Expect(o.status("freeze")).To(And(HaveField("InForce", true), HaveField("Reason", reason)), objects)
				}

				o.apply("freeze", pauseOf("selector: {matchLabels: {team: b}}"))
				o.Expect(o.status("freeze").Message()).To(ContainSubstring("selects no object now"))
				pod := o.createPods("shop", "b", 1)[0]
				pass(time.Minute)
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonEnforced))
				o.objects.write(watch.Deleted, pod)
				pass(time.Minute)
				o.Expect(o.status("freeze").Reason).To(Equal(v1alpha1.ReasonNoMatchingObject))
			}, setup)
		})
	}
}

func TestASelectionOfNothingSaysSoAmongHundreds(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPods("team-7", "a", 1)
		for i := range 300 {
			o.policies.write(watch.Modified, o.policyOf(fmt.Sprint("p", i), pauseOf(fmt.Sprintf("namespaces: [team-%d]", i))))
		}
		o.startIdle()
		pass(time.Minute)
		o.Expect(o.status("p7").Reason).To(Equal(v1alpha1.ReasonEnforced))
		o.Expect(o.status("p8").Reason).To(Equal(v1alpha1.ReasonNoMatchingObject))
	})
}

func TestAPauseOfObjectsShowsInTheMetricsIfItHoldsAny(t *testing.T) {
	withOperator(t, func(o *operator) {
		o.createPods("shop", "a", 3)
		o.startIdle()
		o.Expect(o.gauge("sluice_paused")).To(BeZero())

		o.apply("switch", pauseOf("selector: {matchLabels: {paused: 'true'}}"))
		o.Expect(o.gauge("sluice_paused")).To(BeZero(), "a standing pause that selects nothing")

		o.apply("freeze", pauseOf("namespaces: [shop]"))
		o.Expect(o.gauge("sluice_paused")).To(Equal(1.0), "even though no key waits")

		o.apply("thaw", "target: {kind: Pod}, priority: 1, paused: false")
		o.Expect(o.gauge("sluice_paused")).To(BeZero(), "a pause that is overridden")
	})
}
