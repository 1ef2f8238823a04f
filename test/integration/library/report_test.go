package library

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

var _ = Describe("The report", func() {
	It("gives the process, the limits with their policy, and the load", func(ctx context.Context) {
		h := newHost(ctx)
		h.write(ctx, "maxConcurrentReconciles: 2, backoff: {maxDelay: 1m}")
		var work gate
		h.run(&work).add(requests("a", 5)...)
		withoutAges := func(c v1alpha1.ControllerReport) v1alpha1.ControllerReport {
			c.Load.LongestWaiting = v1alpha1.KeyAge{}
			c.Load.LongestRunning = v1alpha1.KeyAge{}
			c.Load.Hung = 0
			c.Load.HungAfterMilliseconds = 0
			c.Load.Namespaces = nil
			return c
		}
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveExactElements(WithTransform(withoutAges, BeComparableTo(v1alpha1.ControllerReport{
			Name: h.name, Group: "storage.example.com", Version: "v1", Kind: "Bucket",
			Defaults: v1alpha1.ReportedLimits{Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](1)}},
			Limits: v1alpha1.ReportedLimits{Limits: v1alpha1.Limits{
				MaxConcurrentReconciles: ptr.To[int32](2), Backoff: &v1alpha1.Backoff{MaxDelay: ptr.To(v1alpha1.Duration("1m"))},
			}},
			Sources: []v1alpha1.LimitSource{{Policy: h.name, Settings: []v1alpha1.Setting{"maxConcurrentReconciles", "backoff.maxDelay"}}},
			Load:    v1alpha1.Load{Running: 2, Waiting: []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitConcurrency, Count: 3}}},
		}))))))

		hostname, err := os.Hostname()
		Expect(err).NotTo(HaveOccurred())
		Expect(h.reports(ctx)).To(HaveExactElements(And(
			HaveField("OwnerReferences", BeEmpty()),
			HaveField("Spec.Operator", h.name), HaveField("Spec.Instance", hostname), HaveField("Spec.Role", v1alpha1.RoleLeader),
			HaveField("Spec.PolicyWatch.State", v1alpha1.WatchWatching), HaveField("Spec.Policies", Equal(h.snapshot().Policies)),
		)))
	})

	It("of a process outside a cluster goes to the default namespace, under the main module's name", func(ctx context.Context) {
		h := newHost(ctx, func(s *setup) { s.sluice = sluice.Options{} })
		h.run(idle)
		// The tests may themselves run in a pod.
		namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
		h.name = "default"
		if err == nil && string(namespace) != h.name {
			h.name = string(namespace)
			Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: h.name}})).To(Succeed())
		}
		Eventually(ctx, h.reports).Should(ContainElement(And(HaveField("Name", HavePrefix("sluice-")), HaveField("Spec.Operator", "sluice"))))
	})

	It("is written for a name of 253 characters that no object could have", func(ctx context.Context) {
		operator := strings.Repeat("A_", 126) + "."
		h := newHost(ctx, func(s *setup) { s.sluice.Operator = operator })
		h.run(idle)
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Operator", operator)))
	})

	It("of a standby has the limits that it would lead with, and says Leader once it does", func(ctx context.Context) {
		leader := newHost(ctx, leaderElection)
		leader.write(ctx, "maxConcurrentReconciles: 4")
		leader.run(idle)
		Eventually(leader.Elected()).Should(BeClosed())
		standby := newHostNamed(leader.name, leaderElection)
		var work gate
		keys := standby.run(work.endless())
		withRole := func(role v1alpha1.Role) OmegaMatcher {
			return And(HaveField("Spec.Role", role),
				HaveField("Spec.Controllers", HaveExactElements(HaveField("Limits.MaxConcurrentReconciles", HaveValue(BeEquivalentTo(4))))))
		}
		Eventually(ctx, leader.reports).Should(ConsistOf(withRole(v1alpha1.RoleLeader), withRole(v1alpha1.RoleStandby)))

		leader.stop()
		Eventually(ctx, leader.reports).Should(ConsistOf(withRole(v1alpha1.RoleLeader)))
		keys.add(requests("a", 10)...)
		work.expectLimit(4)
	})

	// Controllers that wait for a lease are reported, and cost the test no workers.
	standbyWith := func(ctx context.Context, controllers int) *v1alpha1.ConcurrencyReportSpec {
		GinkgoHelper()
		h := newHost(ctx, leaderElection, limitAPICalls, intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			if strings.Contains(request.URL.Path, "/leases") {
				return nil, errRefused
			}
			return server.RoundTrip(request)
		}))
		h.write(ctx, `paused: false, maxConcurrentReconciles: 100, maxInFlightAsync: 200, async: {timeout: 1h, whenFull: HoldQueue},
			backoff: {baseDelay: 1s, maxDelay: 1m, jitterPercent: 10, quietRetries: 20, quietConflicts: true, interruptedBy: SpecChange},
			debounce: {quietPeriod: 2s, maxWait: 30s}, minInterval: 1s, rateLimit: {count: 50, per: 1s, burst: 100},
			apiRateLimit: {count: 100, per: 1s, burst: 200}, adaptive: {minConcurrency: 2}, tenancy: {by: Label, label: team},
			budget: {maxConcurrentReconciles: 50, maxInFlightAsync: 100, rateLimit: {count: 5}}`)
		for i := range controllers {
			name := fmt.Sprintf("managed/service%04d.aws.upbound.io/v1beta1, kind=bucketserversideencryptionconfiguration", i)
			Expect(h.builder().Named(name).Complete(idle)).To(Succeed())
		}
		h.start()
		var reports []v1alpha1.ConcurrencyReport
		Eventually(func() (_ int, err error) {
			reports, err = h.reports(ctx)
			if len(reports) == 0 {
				return 0, err
			}
			return len(reports[0].Spec.Policies), nil
		}).WithPolling(time.Second).Should(Equal(1))
		Expect(reports[0].Spec.Controllers).To(HaveLen(controllers))
		return &reports[0].Spec
	}

	It("holds 1,000 controllers with every setting", func(ctx context.Context) {
		report := standbyWith(ctx, 1000)
		Expect(report.Abridged).To(BeFalse())
		Expect(report.Controllers[999].Limits.Tenancy).To(HaveField("Label", "team"))
	})

	It("is abridged, and still names each controller, when there are more", func(ctx context.Context) {
		report := standbyWith(ctx, 1300)
		Expect(report.Abridged).To(BeTrue())
		Expect(report.Controllers[0].Sources).NotTo(BeEmpty())
		Expect(report.Controllers[1299].Sources).To(BeEmpty())
	})
})

var _ = Describe("The debug page", func() {
	It("says why an object waits, and which policy is behind it", func(ctx context.Context) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		address := listener.Addr().String()
		Expect(listener.Close()).To(Succeed())
		page := func(query string) (string, error) {
			response, err := http.Get("http://" + address + "/debug/sluice?" + query)
			if err != nil {
				return "", err
			}
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			return response.Status + "\n" + string(body), err
		}

		h := newHost(ctx, func(s *setup) {
			s.sluice.DebugPage = true
			s.manager.Metrics.BindAddress = address
		})
		h.write(ctx, "maxConcurrentReconciles: 2")
		var work gate
		h.run(&work).add(requests("a", 3)...)
		Eventually(work.held).Should(Equal(2))

		source := fmt.Sprintf("maxConcurrentReconciles: 2, from the policy %q", h.name)
		Eventually(page).WithArguments("").Should(And(ContainSubstring(source), ContainSubstring("Waiting: 1 for Concurrency")))
		Expect(page("namespace=a&name=a-0")).To(ContainSubstring("It has been reconciling for"))
		Expect(page("namespace=a&name=a-2")).To(And(ContainSubstring("every reconcile slot is taken"), ContainSubstring(source)))
		Expect(page("namespace=a&name=%1B[2J")).To(ContainSubstring(`"a/\x1b[2J" is not queued`))
		Expect(page("controller=other")).To(HavePrefix("404"))
	})
})
