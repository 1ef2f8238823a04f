package cli_test

import (
	"context"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var _ = Describe("doctor", func() {
	It("only warns when the operator is not installed", func(ctx context.Context) {
		store(ctx, "buckets", onBuckets+"maxConcurrentReconciles: 4")
		report(ctx, process("aws-0", "aws", buckets()))
		Expect(succeeds(ctx, "doctor").out).To(Equal(`
CHECK       VERDICT   DETAIL
CRDs        ok        policies and reports are served
Operator    warning   not found in sluice-system: limits hold, but policies get no status
                      fix: install Sluice, as https://github.com/sluice/sluice/blob/main/docs/tasks/install.md describes
Webhook     warning   not installed, so a misspelled kind is not refused
                      fix: install Sluice, as https://github.com/sluice/sluice/blob/main/docs/tasks/install.md describes
Processes   ok        1 reporting, and each reads policies
Work        ok        no controller mostly fails or hangs
Policies    ok        1 stored, and each decides something
`))
		store(ctx, "account", onBuckets+"budget: {scope: Cluster, maxInFlightAsync: 4}")
		Expect(fails(ctx, "doctor").out).To(ContainSubstring("failed    not found in sluice-system, and a Cluster budget needs it"))
	})

	It("finds policies and processes that do not do what they say", func(ctx context.Context) {
		store(ctx, "buckets", onBuckets+"maxConcurrentReconciles: 4, tenancy: {by: Operator}")
		store(ctx, "beaten", onBuckets+"priority: -1, maxConcurrentReconciles: 2")
		store(ctx, "old", onBuckets+`paused: true, expiresAt: "2029-01-01T00:00:00Z"`)
		store(ctx, "typo", "target: {kind: Buket}, paused: true")
		aws := process("aws-0", "aws", buckets())
		aws.Spec.Controllers[0].Unsupported = []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingTenancy, Message: "pass WithTenant"}}
		aws.Spec.PolicyWatch = v1alpha1.PolicyWatch{State: v1alpha1.WatchForbidden, Message: "grant list and watch"}
		aws.Spec.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{{Policy: "account", State: v1alpha1.ClaimNoAnswer}}
		report(ctx, aws)
		p := fails(ctx, "doctor")
		Expect(p.out).To(HaveSuffix(`
Processes   failed    default/aws-0 cannot read policies (Forbidden)
                      fix: grant list and watch
Processes   failed    default/aws-0 has no share of cpolicy/account (NoAnswer), and runs one at a time
                      fix: get the Sluice operator running, or remove the Cluster budget
Work        ok        no controller mostly fails or hangs
Policies    warning   cpolicy/beaten is not in force (Overridden): Matches 1 controller but decides nothing. It is overridden by "buckets" (maxConcurrentReconciles), which has a higher priority
                      fix: If it should win, raise its spec.priority, or remove those settings there
Policies    failed    cpolicy/buckets is not in force (Unsupported): tenancy cannot work in controller "bucket" of operator "aws": pass WithTenant
                      fix: Fix that, remove the setting, or narrow the target
Policies    warning   cpolicy/old expired at 2029-01-01T00:00:00Z
                      fix: kubectl delete cpolicy/old
Policies    failed    cpolicy/typo matches no governed controller
                      fix: correct its target, or start its operator; kubectl sluice top lists what is governed: Bucket.s3.cloud.test
`))
		Expect(p.errOut).To(Equal("\nerror: found 4 faults; the fix is printed with each\n"))
	})

	It("finds a Tenant budget that a controller cannot keep", func(ctx context.Context) {
		store(ctx, "teams", onBuckets+"budget: {scope: Tenant, maxConcurrentReconciles: 1}")
		aws := process("aws-0", "aws", buckets())
		aws.Spec.Controllers[0].Unsupported = []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingBudget, Message: "use reconcile.Request"}}
		report(ctx, aws)
		Expect(fails(ctx, "doctor").out).To(ContainSubstring("cpolicy/teams is not in force (Unsupported): budget cannot work"))

		store(ctx, "whole", onBuckets+"budget: {maxConcurrentReconciles: 9}")
		report(ctx, aws)
		Expect(succeeds(ctx, "explain buckets").out).To(MatchRegexp(`cpolicy/teams +unsupported: use reconcile.Request\n.*cpolicy/whole\n`))
	})

	It("fails when an installed operator is down and its webhook lets a mistake through", func(ctx context.Context) {
		// A webhook without rules is never called, which is how one that is out of reach looks.
		webhook := file(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sluice-webhook}
webhooks: [{name: a.sluice.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "` + plane.Config.Host + `"}}]`)
		kubectl(ctx, "apply", "-f", webhook)
		DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "-f", webhook) })
		lease := &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "sluice-system", Name: "sluice-manager"},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: ptr.To("manager-0"), LeaseDurationSeconds: ptr.To[int32](15), RenewTime: &metav1.MicroTime{Time: time.Now().Add(time.Hour)},
			},
		}
		Expect(admin.Create(ctx, lease)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return admin.Delete(ctx, lease) })
		Expect(fails(ctx, "doctor").out).To(And(ContainSubstring("ok        manager-0 leads"), ContainSubstring("failed    it has no caBundle")))

		lease.Spec.RenewTime.Time = time.Now().Add(-time.Minute)
		Expect(admin.Update(ctx, lease)).To(Succeed())
		kubectl(ctx, "patch", "-f", webhook, "--type=json", "-p", `[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "Cg=="}]`)
		Expect(fails(ctx, "doctor").out).To(And(
			ContainSubstring("failed    no replica leads in sluice-system"),
			ContainSubstring("fix: kubectl -n sluice-system describe deployment/sluice-manager"),
			ContainSubstring("failed    it let a misspelled kind through")))
		Expect(storedPolicies(ctx)).To(BeEmpty())
	})

	It("says what a viewer may not check", func(ctx context.Context) {
		Expect(succeeds(ctx, "doctor --as viewer --service-account default/manager").out).
			To(MatchRegexp(`(?s)Operator +unknown.*Webhook +unknown.*RBAC +unknown`))
	})

	It("prints commands that mend a service account's rights", func(ctx context.Context) {
		const doctor = "doctor --service-account default/manager"
		Expect(fails(ctx, doctor).out).To(ContainSubstring("there is no service account default/manager"))
		kubectl(ctx, "create", "serviceaccount", "manager")

		fixes := regexp.MustCompile(`fix: kubectl (create .*)`).FindAllStringSubmatch(fails(ctx, doctor).out, -1)
		Expect(fixes).To(HaveLen(2))
		for _, fix := range fixes {
			kubectl(ctx, strings.Fields(fix[1])...)
		}
		Eventually(func() int { return <-start(ctx, doctor).exit }).Should(BeZero())
	})

	It("and the other commands name the fix for a missing CRD", func(ctx context.Context) {
		kubectl(ctx, "delete", "-f", controlplane.CRDs())
		defer func() {
			_, err := envtest.InstallCRDs(plane.Config, envtest.CRDInstallOptions{Paths: []string{controlplane.CRDs()}, MaxTime: time.Minute})
			Expect(err).NotTo(HaveOccurred())
		}()
		const fault = "the CRD concurrencypolicies.concurrency.sluice.dev is not installed"
		Eventually(func() string { return fails(ctx, "doctor").out }).Should(And(ContainSubstring(fault), ContainSubstring("fix: install Sluice")))
		Expect(fails(ctx, "top").errOut).To(ContainSubstring(fault + "; install Sluice"))
	})
})
