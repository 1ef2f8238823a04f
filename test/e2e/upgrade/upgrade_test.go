package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// expectALimitToHold sets a limit for each process, and follows it to the cloud, the reports and the status.
func expectALimitToHold(ctx context.Context, limit int) {
	GinkgoHelper()
	apply(ctx, "buckets", "", fmt.Sprint("maxInFlightAsync: ", limit))
	Expect(awaitReason(ctx, "buckets", v1alpha1.ReasonEnforced).Status.Controllers).
		To(ConsistOf(HaveField("Operator", oldLibrary), HaveField("Operator", newLibrary)))
	holdWork(ctx)
	Eventually(ctx, reports).Should(forBoth(HaveField("Spec.Controllers", HaveExactElements(And(
		HaveField("Limits.MaxInFlightAsync", HaveValue(BeEquivalentTo(limit))),
		HaveField("Load.AsyncInFlight", BeEquivalentTo(limit)),
		HaveField("Load.Waiting", ContainElement(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitAsyncSlot, Count: int32(10 - limit)})),
	)))))
	Eventually(calls).Should(HaveField("InFlight", 2*limit))
	finishWork(ctx)
	Expect(calls().ByCaller).To(forBoth(HaveField("Peak", limit)))
}

// expectAPauseOfOneObjectToHold pauses a new bucket of this name in each process, and then resumes it.
func expectAPauseOfOneObjectToHold(ctx context.Context, name string) {
	GinkgoHelper()
	apply(ctx, "freeze", "objects: {names: ["+name+", bucket-1]}", "paused: true")
	awaitReason(ctx, "freeze", v1alpha1.ReasonEnforced)
	createBuckets(ctx, name, name+"-other")
	frozen := ConsistOf(oldLibrary+"/"+name, newLibrary+"/"+name)
	Eventually(ctx, unready).Should(frozen)
	Consistently(ctx, unready).Should(frozen)
	kubectl(ctx, "delete", "cpolicy", "freeze")
	finishWork(ctx)
}

// expectABudgetToHoldThrough fills a cluster budget, and switches to another version while it is full.
func expectABudgetToHoldThrough(ctx context.Context, source string) {
	GinkgoHelper()
	const budget = 6
	apply(ctx, "buckets", "", fmt.Sprintf("budget: {scope: Cluster, maxInFlightAsync: %d}", budget))
	awaitReason(ctx, "buckets", v1alpha1.ReasonEnforced)
	Eventually(ctx, reports).Should(forBoth(HaveField("Status.Shares", HaveExactElements(HaveField("Amount", BeNumerically(">", 0))))))
	holdWork(ctx)
	Eventually(calls).Should(HaveField("InFlight", budget))
	before, err := reports(ctx)
	Expect(err).NotTo(HaveOccurred())

	switchTo(ctx, source)
	Eventually(ctx, reports).Should(forBoth(HaveField("Status.Allocator", Not(Equal(before[oldLibrary].Status.Allocator)))))
	Consistently(calls).Should(HaveField("InFlight", budget))
	finishWork(ctx)
	Expect(calls().Peak).To(Equal(budget))

	apply(ctx, "buckets", "", "budget: {scope: Cluster, maxInFlightAsync: 2}")
	awaitReason(ctx, "buckets", v1alpha1.ReasonEnforced)
	holdWork(ctx)
	Eventually(calls).Should(HaveField("InFlight", 2))
	finishWork(ctx)
	Expect(calls().Peak).To(Equal(2))
}

// newFixtures returns the policies that the schema's tests have gained since the release. Every
// new field of a policy is in one of them.
func newFixtures() (policies []*v1alpha1.ConcurrencyPolicy) {
	GinkgoHelper()
	files, err := filepath.Glob(controlplane.Path("test", "integration", "schema", "testdata", "v1alpha1", "policy*.yaml"))
	Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(released, "test", "schema", "testdata", "v1alpha1", filepath.Base(file))); err == nil {
			continue
		}
		manifest, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		policy := &v1alpha1.ConcurrencyPolicy{}
		Expect(yaml.UnmarshalStrict(manifest, policy)).To(Succeed())
		policies = append(policies, policy)
	}
	return policies
}

var _ = Describe("Processes on the released library and on this one", Ordered, func() {
	AfterEach(func() {
		for _, example := range examples {
			Expect(example.Running()).To(BeTrue(), example.Name)
			Expect(example.Log()).NotTo(Or(ContainSubstring("Cannot write the report"), ContainSubstring("Running one at a time")), example.Name)
		}
	})

	It("keep a limit, report it and get the right status under the released CRDs and Sluice operator", func(ctx context.Context) {
		expectALimitToHold(ctx, 3)
		Eventually(ctx, reports).Should(forBoth(HaveField("Spec.Controllers", HaveEach(HaveField("Load.Recent", Not(BeZero()))))))
		expectAPauseOfOneObjectToHold(ctx, "first")
	})

	It("share a cluster budget before, during and after an upgrade of the CRDs and the Sluice operator", func(ctx context.Context) {
		expectABudgetToHoldThrough(ctx, controlplane.Path())
	})

	It("keep a limit, report it and get the right status under the new ones", func(ctx context.Context) {
		expectALimitToHold(ctx, 4)
		expectAPauseOfOneObjectToHold(ctx, "second")
	})

	It("both get work done under two cluster budgets of one slot", func(ctx context.Context) {
		const budget = "budget: {scope: Cluster, maxInFlightAsync: 1}"
		apply(ctx, "buckets", "", budget)
		apply(ctx, "narrower", "version: v1", budget)
		awaitReason(ctx, "buckets", v1alpha1.ReasonEnforced)
		awaitReason(ctx, "narrower", v1alpha1.ReasonEnforced)
		holdWork(ctx)
		Eventually(calls).Should(HaveField("InFlight", 1))
		finishWork(ctx)
		Expect(calls().Peak).To(Equal(1))
		kubectl(ctx, "delete", "cpolicy", "--all")
	})

	It("have the status name the released one for each policy with newer fields", func(ctx context.Context) {
		fixtures := newFixtures()
		Expect(fixtures).NotTo(BeEmpty())
		for _, policy := range fixtures {
			By(policy.Name)
			target := &policy.Spec.Target
			target.Group = "storage.example.com"
			target.Kind = "Bucket"
			target.Version = ""
			target.Operator = oldLibrary
			target.Controller = ""
			if target.OperatorNamespace != "" {
				target.OperatorNamespace = stack.ExampleNamespace
			}
			Expect(cluster.Client.Create(ctx, policy)).To(Succeed())
			awaitReason(ctx, policy.Name, v1alpha1.ReasonUnsupported, fmt.Sprintf("Operator %q", oldLibrary), "Sluice library")
			Expect(cluster.Client.Delete(ctx, policy)).To(Succeed())
		}
	})

	DescribeTable("never stay paused on the released one, which skips a pause that it would widen", func(ctx context.Context, name, target, field string) {
		apply(ctx, name, target, "paused: true")
		awaitReason(ctx, name, v1alpha1.ReasonUnsupported, fmt.Sprintf("Operator %q", oldLibrary), field)
		Eventually(ctx, reports).Should(HaveKeyWithValue(newLibrary, HaveField("Spec.Policies", ContainElement(HaveField("Name", name)))))
		createBuckets(ctx, name)
		Eventually(ctx, unready).Should(ConsistOf(newLibrary + "/" + name))
		Consistently(ctx, unready).Should(ConsistOf(newLibrary + "/" + name))
		kubectl(ctx, "delete", "cpolicy", name)
		finishWork(ctx)
	},
		Entry("with windows", "windows", `windows: [{schedule: "* * * * *", duration: 1h}]`, "spec.target.windows"),
		Entry("with deleting", "deleting", "objects: {deleting: false}", "spec.target.objects.deleting"),
	)

	It("share a cluster budget through a return to the released CRDs and Sluice operator", func(ctx context.Context) {
		expectABudgetToHoldThrough(ctx, released)
	})
})
