package library

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/stack"
)

var _ = DescribeTable("When a proxy answers 404, the last good limits hold", func(ctx context.Context, path string) {
	var down atomic.Bool
	var lists atomic.Int32
	outage, begin := context.WithCancel(ctx)
	defer begin()
	h := newHost(ctx, intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		if down.Load() && strings.Contains(request.URL.Path, path) {
			return &http.Response{StatusCode: http.StatusNotFound, Body: io.NopCloser(strings.NewReader("404 page not found")), Request: request}, nil
		}
		response, err := server.RoundTrip(request)
		if err == nil && outage.Err() == nil && request.URL.Query().Has("watch") {
			context.AfterFunc(outage, func() { _ = response.Body.Close() })
		}
		return response, err
	}), countPolicyLists(&lists))
	h.write(ctx, "maxConcurrentReconciles: 5")
	var work gate
	h.runWithoutWatches(&work, 0)
	work.expectLimit(5)

	down.Store(true)
	begin()
	Eventually(lists.Load).Should(BeNumerically(">", 3))
	Expect(h.snapshot()).To(And(HaveField("PolicyWatch.State", v1alpha1.WatchUnreachable), HaveField("Policies", HaveLen(1))))
	work.expectLimit(5)

	down.Store(false)
	h.enforce(ctx, "maxConcurrentReconciles: 7")
	work.expectLimit(7)
},
	Entry("to everything", "/"),
	Entry("to Sluice's API group", "/concurrency.sluice.dev/"),
	Entry("to policies alone", "/concurrencypolicies"),
)

var _ = It("When a load balancer accepts connections and closes them, the policy watch says Unreachable", func(ctx context.Context) {
	healthy, err := stack.NewBalancer()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(healthy.Close)
	empty, err := stack.NewBalancer()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(empty.Close)
	server, err := url.Parse(plane.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	healthy.Add(server.Host)
	var balancer atomic.Pointer[stack.Balancer]
	balancer.Store(healthy)
	h := newHost(ctx, func(s *setup) {
		s.config.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", balancer.Load().Port()))
		}
	})
	h.runWithoutWatches(&gate{}, 0)
	// After an event, client-go renews a watch that has been cut, and does not list again.
	Eventually(h.snapshot).Should(HaveField("PolicyWatch.State", v1alpha1.WatchWatching))
	h.enforce(ctx, "maxConcurrentReconciles: 5")

	balancer.Store(empty)
	healthy.Close()
	Eventually(h.snapshot).Should(And(HaveField("PolicyWatch.State", v1alpha1.WatchUnreachable), HaveField("Policies", HaveLen(1))))
	empty.Add(server.Host)
	Eventually(h.snapshot).Should(HaveField("PolicyWatch.State", v1alpha1.WatchWatching))
})

var _ = Describe("With no Sluice operator", func() {
	It("a process removes the reports that its crashed predecessors left, and no others", func(ctx context.Context) {
		h := newHost(ctx)
		// leave stores a report whose last write, by the API server's record, was that long ago.
		leave := func(name, writer string, age time.Duration) *v1alpha1.ConcurrencyReport {
			report := &v1alpha1.ConcurrencyReport{
				ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: name},
				// The clock of the process that wrote it was wrong.
				Spec: v1alpha1.ConcurrencyReportSpec{Operator: h.name, Role: v1alpha1.RoleLeader, ReportedAt: metav1.Unix(1, 0)},
			}
			Expect(admin.Create(ctx, report, client.FieldOwner(writer))).To(Succeed())
			report.ManagedFields[0].Time = &metav1.Time{Time: time.Now().Add(-age)}
			// The API server ignores an update of that time alone.
			report.Labels = map[string]string{"backdated": "true"}
			Expect(admin.Update(ctx, report)).To(Succeed())
			return report
		}
		leave("crashed-1", "sluice-agent", time.Hour)
		leave("crashed-2", "sluice-agent", 6*time.Minute)
		leave("alive", "sluice-agent", 0)
		leave("by-hand", "kubectl", time.Hour)
		revived := leave("written-again", "sluice-agent", time.Hour)
		revived.Spec.ReportedAt = metav1.Unix(2, 0)
		Expect(admin.Update(ctx, revived, client.FieldOwner("sluice-agent"))).To(Succeed())
		withShare := leave("has-shares", "sluice-agent", time.Hour)
		withShare.Status.Allocator = "leader"
		Expect(admin.Status().Update(ctx, withShare)).To(Succeed())

		h.run(idle)
		Eventually(h.logs.With).WithArguments("Removed the reports").Should(HaveLen(1))
		Eventually(ctx, h.reports).Should(ConsistOf(
			HaveField("Name", HavePrefix(h.name)),
			HaveField("Name", "alive"), HaveField("Name", "by-hand"), HaveField("Name", "written-again"), HaveField("Name", "has-shares"),
		))
	})
})
