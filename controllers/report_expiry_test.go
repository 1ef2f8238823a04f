package controllers

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
)

// frozenReports is an inventory whose watch has stalled without closing.
type frozenReports struct {
	*inventory.Inventory
	reports []*inventory.Report
}

func (f frozenReports) Reports() []*inventory.Report { return f.reports }

// These specs sweep by hand, so that no outcome depends on how fast the machine is.
var _ = Describe("Report expiry", func() {
	sweep := func(ctx context.Context, reports liveReports, expiry time.Duration) time.Duration {
		return (&reportExpirer{client: admin, reports: reports, expiry: expiry}).sweep(ctx)
	}
	remaining := func(ctx context.Context) []v1alpha1.ConcurrencyReport {
		list := &v1alpha1.ConcurrencyReportList{}
		Expect(admin.List(ctx, list)).To(Succeed())
		return list.Items
	}
	silence := func() time.Duration { return known.Silence(known.Reports()[0]) }

	It("goes by the operator's clock, whatever the process's says", func(ctx context.Context) {
		for name, skew := range map[string]time.Duration{"behind": -24 * time.Hour, strings.Repeat("a", 253): 24 * time.Hour} {
			spec := applied()
			spec.ReportedAt = metav1.NewTime(time.Now().Add(skew))
			writeReport(ctx, name, spec)
		}
		Expect(sweep(ctx, known, time.Hour)).To(BeNumerically("<", time.Hour), "the next sweep is due when the first could expire")
		Expect(remaining(ctx)).To(HaveLen(2))
		sweep(ctx, known, time.Nanosecond)
		Expect(remaining(ctx)).To(BeEmpty())
	})

	It("takes a write of the spec as a sign of life, and nothing else", func(ctx context.Context) {
		report := writeReport(ctx, "leader", applied())
		created := time.Now()
		report.Labels = map[string]string{"seen": "yes"}
		Expect(admin.Update(ctx, report)).To(Succeed())
		awaitReport(report)
		Expect(time.Since(created)).To(BeNumerically("<=", silence()))

		rewritten := time.Now()
		report.Spec.ReportedAt.Time = rewritten.Add(time.Minute)
		writeReport(ctx, "leader", report.Spec)
		Expect(silence()).To(BeNumerically("<=", time.Since(rewritten)))
	})

	It("counts no silence while the watch is down", func(ctx context.Context) {
		writeReport(ctx, "leader", applied())
		wire.cutReports(true)
		DeferCleanup(wire.cutReports, false)
		Eventually(silence).Should(BeZero())
		Consistently(func() []v1alpha1.ConcurrencyReport {
			sweep(ctx, known, time.Nanosecond)
			return remaining(ctx)
		}, time.Second).Should(HaveLen(1))

		mended := time.Now()
		wire.cutReports(false)
		Eventually(silence).ShouldNot(BeZero())
		Expect(silence()).To(BeNumerically("<=", time.Since(mended)))
	})

	It("spares a report whose latest write it has missed", func(ctx context.Context) {
		report := writeReport(ctx, "leader", applied())
		stalled := frozenReports{known, known.Reports()}
		report.Spec.Role = v1alpha1.RoleStandby
		writeReport(ctx, "leader", report.Spec)
		sweep(ctx, stalled, time.Nanosecond)
		Expect(remaining(ctx)).To(HaveLen(1))
	})

	It("counts afresh when the API server refuses writes", func(ctx context.Context) {
		writeReport(ctx, "leader", applied())
		refusing := interceptor.NewClient(nil, interceptor.Funcs{
			Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
				return context.DeadlineExceeded
			},
		})
		failed := time.Now()
		(&reportExpirer{client: refusing, reports: known, expiry: time.Nanosecond}).sweep(ctx)
		Expect(silence()).To(BeNumerically("<=", time.Since(failed)))
	})

	It("stops counting a report that someone's finalizer holds", func(ctx context.Context) {
		report := writeReport(ctx, "leader", applied())
		report.Finalizers = []string{"example.com/backup"}
		Expect(admin.Update(ctx, report)).To(Succeed())
		awaitReport(report)
		apply(ctx, "limit", buckets+"paused: true")
		awaitEnforced(ctx, "limit", "Pending")

		sweep(ctx, known, time.Nanosecond)
		awaitEnforced(ctx, "limit", "NoMatchingController")
		held := remaining(ctx)[0]
		held.Finalizers = nil
		Expect(admin.Update(ctx, &held)).To(Succeed())
	})
})
