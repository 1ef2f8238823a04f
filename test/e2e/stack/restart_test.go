package stack_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/internal/testrig/suite"
)

var _ = It("After kill -9, the next leader gets the cluster budget without waiting for a report to expire", suite.Long, func(ctx context.Context) {
	const namespace = "killed"
	Expect(operator.Stop()).To(Succeed())
	patient, err := cluster.StartOperator(ctx, "--report-expiry=1h")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) {
		Expect(patient.Stop()).To(Succeed())
		kubectl(ctx, "delete", "creport", "--all", "--all-namespaces")
		Expect(operator.Start(ctx)).To(Succeed())
		Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
	})
	cloud := simcloud.Start()
	DeferCleanup(cloud.Close)
	kubectl(ctx, "create", "namespace", namespace)
	applyPolicy(ctx, "cloud", "target: {group: storage.example.com, kind: Bucket}, budget: {scope: Cluster, maxConcurrentReconciles: 1}")
	process := startExample(ctx, stack.Example{
		Name: namespace, CloudURL: cloud.URL(namespace), Args: []string{"--watch-namespace=" + namespace, "--leader-elect"},
	})
	DeferCleanup(func(ctx context.Context) {
		kubectl(ctx, "delete", "buckets", "--all", "--namespace", namespace, "--timeout=2m")
	})
	expectWork := func(name string) {
		GinkgoHelper()
		before := cloud.Stats(simcloud.Async).Completed
		Expect(cluster.Client.Create(ctx, &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})).To(Succeed())
		Eventually(func() int { return cloud.Stats(simcloud.Async).Completed }).Should(BeNumerically(">", before))
	}

	expectWork("before")
	process.Kill()
	Expect(process.Start(ctx)).To(Succeed())
	expectWork("after")
	awaitReason(ctx, "cloud", v1alpha1.ReasonEnforced)
	reports := &v1alpha1.ConcurrencyReportList{}
	Expect(cluster.Client.List(ctx, reports)).To(Succeed())
	Expect(reports.Items).To(HaveLen(1))
})
