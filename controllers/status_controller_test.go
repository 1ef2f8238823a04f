package controllers

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

const buckets = "target: {group: example.com, kind: Bucket}, "

var bucket = reporttest.Controller("example.com", "Bucket")

func manifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: concurrency.sluice.dev/v1alpha1\nkind: ConcurrencyPolicy\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

func fetch(ctx context.Context, g Gomega, name string) *v1alpha1.ConcurrencyPolicy {
	object := &v1alpha1.ConcurrencyPolicy{}
	g.Expect(admin.Get(ctx, client.ObjectKey{Name: name}, object)).To(Succeed())
	return object
}

func apply(ctx context.Context, name, spec string) *policy.Policy {
	GinkgoHelper()
	Expect(plane.Apply(ctx, manifest(name, spec))).Error().NotTo(HaveOccurred())
	return policy.FromObject(fetch(ctx, Default, name))
}

// awaitCondition waits until the current generation's condition has the reason.
func awaitCondition(ctx context.Context, name, conditionType, reason string) (condition *metav1.Condition) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		object := fetch(ctx, g, name)
		condition = meta.FindStatusCondition(object.Status.Conditions, conditionType)
		g.Expect(condition).To(And(HaveField("Reason", reason), HaveField("ObservedGeneration", object.Generation)))
		g.Expect(object.Status.ObservedGeneration).To(Equal(object.Generation))
	}).Should(Succeed())
	return condition
}

func awaitEnforced(ctx context.Context, name, reason string) *metav1.Condition {
	GinkgoHelper()
	return awaitCondition(ctx, name, v1alpha1.ConditionEnforced, reason)
}

func eventsOf(ctx context.Context, uid types.UID) func(Gomega) []string {
	return func(g Gomega) (seen []string) {
		list := &eventsv1.EventList{}
		g.Expect(admin.List(ctx, list, client.MatchingFields{"regarding.uid": string(uid)})).To(Succeed())
		for _, event := range list.Items {
			seen = append(seen, event.Type+" "+event.Reason)
		}
		return seen
	}
}

func applied(policies ...*policy.Policy) v1alpha1.ConcurrencyReportSpec {
	return reporttest.Spec("storage", policies, bucket)
}

var _ = Describe("A policy's status", func() {
	It("follows its processes, with an Event for each outcome", func(ctx context.Context) {
		p := apply(ctx, "limit", buckets+"maxConcurrentReconciles: 2")
		awaitEnforced(ctx, "limit", "NoMatchingController")
		writeReport(ctx, "leader", applied(p))
		writeReport(ctx, "standby", applied(p))
		awaitEnforced(ctx, "limit", "Enforced")
		Expect(fetch(ctx, Default, "limit").Status).To(And(
			HaveField("MatchedControllers", int32(1)),
			HaveField("Controllers", ConsistOf(v1alpha1.MatchedController{
				Operator: "storage", Name: "bucket", Group: "example.com", Kind: "Bucket", Reason: "Enforced",
			})),
		))

		By("waiting for every replica after an edit")
		p = apply(ctx, "limit", buckets+"maxConcurrentReconciles: 3")
		writeReport(ctx, "leader", applied(p))
		Eventually(func() string { return awaitEnforced(ctx, "limit", "Pending").Message }).Should(ContainSubstring("default/standby"))
		_, err := plane.Kubectl(ctx, "", "wait", "cpolicy/limit", "--for=condition=Enforced", "--timeout=0")
		Expect(err).To(MatchError(ContainSubstring("condition not met")))
		writeReport(ctx, "standby", applied(p))
		Expect(plane.Kubectl(ctx, "", "wait", "cpolicy/limit", "--for=condition=Enforced", "--timeout=2m")).Error().NotTo(HaveOccurred())

		Eventually(eventsOf(ctx, p.UID)).Should(ConsistOf("Warning NoMatchingController", "Normal Enforced", "Normal Enforced"))
		Expect(fetch(ctx, Default, "limit").Finalizers).To(BeEmpty())
	})

	It("changes when the policy expires, and so does that of the policy below it", func(ctx context.Context) {
		base := apply(ctx, "base", buckets+"paused: false")
		writeReport(ctx, "leader", applied(base))
		expiresAt := time.Now().Add(3 * time.Second).Truncate(time.Second)
		apply(ctx, "emergency", buckets+fmt.Sprintf("priority: 9, paused: true, expiresAt: %q", expiresAt.Format(time.RFC3339)))

		Expect(awaitCondition(ctx, "emergency", v1alpha1.ConditionAccepted, "Expired").Status).To(Equal(metav1.ConditionFalse))
		Expect(time.Now()).To(BeTemporally(">=", expiresAt))
		awaitEnforced(ctx, "emergency", "NotAccepted")
		awaitEnforced(ctx, "base", "Enforced")
	})

	It("says Invalid for a policy stored under a looser schema, and harms no other", func(ctx context.Context) {
		Expect(plane.Kubectl(ctx, "", "patch", "crd", "concurrencypolicies.concurrency.sluice.dev", "--type=json", "--patch",
			`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec",
				"value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}]`)).Error().NotTo(HaveOccurred())
		wire.refuseWrites.Store(true) // until the schema is strict again, as it is when a new operator starts
		DeferCleanup(wire.refuseWrites.Store, false)
		for name, spec := range map[string]string{"days": "minInterval: 3d", "words": "maxConcurrentReconciles: many"} {
			Eventually(plane.Apply).WithArguments(ctx, manifest(name, buckets+spec)).Should(ContainSubstring("created"))
		}
		Expect(plane.Kubectl(ctx, "", "apply", "--filename", controlplane.CRDs())).Error().NotTo(HaveOccurred())
		Eventually(func() error {
			_, err := plane.Kubectl(ctx, manifest("probe", buckets+"minInterval: 3d"), "create", "--dry-run=server", "--filename=-")
			return err
		}).Should(MatchError(ContainSubstring("write a duration")))

		wire.refuseWrites.Store(false)
		writeReport(ctx, "leader", applied(apply(ctx, "good", buckets+"paused: true")))
		awaitEnforced(ctx, "good", "Enforced")

		invalid := awaitCondition(ctx, "days", v1alpha1.ConditionAccepted, "Invalid")
		Expect(invalid.Status).To(Equal(metav1.ConditionFalse))
		Expect(invalid.Message).To(And(ContainSubstring("spec.minInterval"), ContainSubstring("Correct it")))
		awaitEnforced(ctx, "days", "NotAccepted")

		By("saying it in an Event where the API server takes no status")
		Eventually(eventsOf(ctx, known.Policy("words").UID)).Should(ContainElement("Warning Invalid"))
	})

	It("is written once writes work again, with no further event", func(ctx context.Context) {
		wire.refuseWrites.Store(true)
		DeferCleanup(wire.refuseWrites.Store, false)
		before := wire.refusedWrites.Load()
		apply(ctx, "limit", buckets+"paused: true")
		Eventually(wire.refusedWrites.Load).Should(BeNumerically(">", before+2))
		wire.refuseWrites.Store(false)
		awaitEnforced(ctx, "limit", "NoMatchingController")
	})

	It("gets its Event even when the message is too long for one", func(ctx context.Context) {
		p := apply(ctx, "limit", buckets+"paused: true")
		spec := applied()
		spec.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: p.PolicyVersion, Message: strings.Repeat("%sµ", 341)}}
		writeReport(ctx, "leader", spec)
		Eventually(eventsOf(ctx, p.UID)).Should(ContainElement("Warning Unsupported"))
	})

	It("is not written at rest, nor for a change of load", func(ctx context.Context) {
		p := apply(ctx, "limit", buckets+"paused: true, budget: {maxInFlightAsync: 9}")
		writeReport(ctx, "leader", applied(p))
		awaitEnforced(ctx, "limit", "Enforced")
		Eventually(eventsOf(ctx, p.UID)).Should(ContainElement("Normal Enforced"))
		Eventually(func(g Gomega) {
			g.Expect(known.Policy("limit")).To(HaveField("ResourceVersion", fetch(ctx, g, "limit").ResourceVersion))
		}).Should(Succeed())
		before := wire.writes.Load()
		changes := known.Subscribe()
		<-changes

		for i := range int32(10) {
			spec := applied(p)
			spec.ReportedAt.Time = spec.ReportedAt.Add(time.Duration(i) * time.Minute)
			spec.Controllers[0].Load = v1alpha1.Load{Running: i, Waiting: []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitPaused, Count: i}}}
			spec.Budgets[0].AsyncInFlight = i
			writeReport(ctx, "leader", spec)
		}
		Expect(changes).NotTo(Receive(), "load alone should not even cause an assessment")
		writeReport(ctx, "standby", applied(p))
		Consistently(wire.writes.Load, time.Second).Should(Equal(before))

		By("seeing that the count does move for a real change")
		writeReport(ctx, "leader", applied())
		Eventually(wire.writes.Load).Should(BeNumerically(">", before))
	})
})

var _ = It("A message is clipped at the edge of a character", func() {
	Expect(clip("µµµµ", 8)).To(Equal("µµµµ"))
	Expect(clip("µµµµ", 6)).To(Equal("µ..."))
})
