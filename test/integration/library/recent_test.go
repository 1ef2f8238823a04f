package library

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
)

var _ = Describe("Recent work", func() {
	It("is in Snapshot, the report, the metrics and the debug page, and begins again under new limits", func(ctx context.Context) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		address := listener.Addr().String()
		Expect(listener.Close()).To(Succeed())
		// The client is a stock one, and each request but the first waits for it.
		h := newHost(ctx, func(s *setup) {
			s.config.QPS = 2
			s.config.Burst = 1
			s.sluice.DebugPage = true
			s.manager.Metrics.BindAddress = address
		})
		var work gate
		write := writer(h, &atomic.Int32{})
		keys := h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			switch request.Namespace {
			case "writes":
				return write(ctx, request)
			case "fails":
				return reconcile.Result{}, reconcile.TerminalError(errors.New("broken"))
			}
			return work.Reconcile(ctx, request)
		}))
		keys.add(requests("writes", 5)...)
		keys.add(requests("fails", 2)...)
		keys.add(requests("\x1b[2J", 3)...)

		ended := And(
			HaveField("Reconciles", And(HaveField("Succeeded", int32(5)), HaveField("Failed", int32(2)), HaveField("MeanMilliseconds", Not(BeZero())))),
			HaveField("APIRequests", And(HaveField("Count", int32(5)), HaveField("WaitedMilliseconds", Not(BeZero())), HaveField("Adjustable", false))),
		)
		load := HaveField("Load", And(
			HaveField("Recent", ended), HaveField("LongestRunning.Key", "\x1b[2J/\x1b[2J-0"), HaveField("LongestWaiting.Key", "\x1b[2J/\x1b[2J-1"),
		))
		Eventually(h.controller).Should(load)
		Eventually(ctx, h.reports).Should(HaveExactElements(HaveField("Spec.Controllers", HaveExactElements(load))))
		Expect(scrape(h.name)).To(And(
			HaveKeyWithValue("sluice_api_requests_total{}", 5.0),
			HaveKeyWithValue("sluice_api_wait_seconds_total{}", BeNumerically(">", 0)),
			HaveKeyWithValue("sluice_longest_waiting_seconds{}", BeNumerically(">", 0)),
		))
		response, err := http.Get("http://" + address + "/debug/sluice")
		Expect(err).NotTo(HaveOccurred())
		defer func() { _ = response.Body.Close() }()
		Expect(httputil.DumpResponse(response, true)).To(And(
			MatchRegexp(`Reconciles in the last \S+: 5 succeeded and 2 failed`),
			MatchRegexp(`API requests in the last \S+: 5,`),
			ContainSubstring(`Longest running: "\x1b[2J/\x1b[2J-0"`),
		))

		h.enforce(ctx, "maxConcurrentReconciles: 2")
		Expect(h.controller().Load).To(And(
			HaveField("Recent", v1alpha1.RecentWork{}),
			HaveField("BeforeChange.Recent", ended),
			HaveField("BeforeChange.Limits.MaxConcurrentReconciles", HaveValue(BeEquivalentTo(1))),
		))
	})
})
