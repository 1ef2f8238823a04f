// Package stack_test tests Sluice as it is shipped: its manifests, its built programs and real kubectl.
//
// The specs share one stack and one running operator. Each removes the policies, reports and
// processes that it makes, and leaves the operator running.
package stack_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

var (
	cluster  *stack.Stack
	operator *stack.Process
)

func TestEndToEnd(t *testing.T) {
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	suite.Run(t, "End to end")
}

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	var err error
	cluster, err = stack.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	Expect(cluster.InstallExample(ctx)).To(Succeed())
	operator, err = cluster.StartOperator(ctx)
	Expect(err).NotTo(HaveOccurred())
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		for _, process := range cluster.Processes() {
			if process.Running() {
				GinkgoWriter.Printf("--- log of %s\n%s", process.Name, process.Log())
			}
		}
	}
})

// kubectl runs it as an administrator, and fails the spec if it fails.
func kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	output, err := cluster.Kubectl(ctx, "", args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// policyManifest takes the inside of the spec in YAML's flow style.
func policyManifest(name, spec string) string {
	return fmt.Sprintf("{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// applyPolicy applies a policy until the end of the spec, and returns what kubectl printed.
func applyPolicy(ctx context.Context, name, spec string) string {
	GinkgoHelper()
	output, err := cluster.Apply(ctx, "---\n"+policyManifest(name, spec))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) error {
		return client.IgnoreNotFound(cluster.Client.Delete(ctx, &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	})
	return output
}

// awaitReason waits until the Enforced condition of the policy's current generation has the reason.
func awaitReason(ctx context.Context, name, reason string) (enforced *metav1.Condition) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega) {
		policy := &v1alpha1.ConcurrencyPolicy{}
		g.Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: name}, policy)).To(Succeed())
		enforced = meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionEnforced)
		g.Expect(enforced).To(And(HaveField("Reason", reason), HaveField("ObservedGeneration", policy.Generation)))
	}).Should(Succeed())
	return enforced
}

// startExample runs a process of the example until the end of the spec.
func startExample(ctx context.Context, example stack.Example) *stack.Process {
	GinkgoHelper()
	process, err := cluster.StartExample(ctx, example)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(process.Stop)
	return process
}
