package library

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/sluice/sluice/api/v1alpha1"
)

// holdRequests keeps the requests whose path ends so from the server, until released is closed.
func holdRequests(suffix string, released <-chan struct{}) func(*setup) {
	return intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, suffix) {
			select {
			case <-released:
			case <-request.Context().Done():
			}
		}
		return server.RoundTrip(request)
	})
}

var _ = Describe("After a restart", func() {
	var work *gate
	BeforeEach(func() { work = &gate{} })

	It("the policy holds from the first reconcile, though its list is late", func(ctx context.Context) {
		listed := make(chan struct{})
		h := newHost(ctx, holdRequests("/concurrencypolicies", listed))
		createBuckets(ctx, h.name, "old", 300)
		h.write(ctx, "maxConcurrentReconciles: 5")
		Expect(h.builder().WithOptions(controller.Options{MaxConcurrentReconciles: 50}).Complete(work)).To(Succeed())
		h.start()
		h.awaitWaiting(v1alpha1.WaitStartup, 300)
		Consistently(work.starts.All).Should(BeEmpty())

		close(listed)
		Eventually(work.held).Should(Equal(5))
		work.open()
		Eventually(work.starts.All).Should(HaveLen(300))
		Expect(work.highest()).To(Equal(5))
	})

	It("the code's values hold once PolicyWait is over, until the list arrives", func(ctx context.Context) {
		listed := make(chan struct{})
		h := newHost(ctx, holdRequests("/concurrencypolicies", listed), func(s *setup) { s.sluice.PolicyWait = 100 * time.Millisecond })
		h.write(ctx, "maxConcurrentReconciles: 5")
		h.run(work.endless()).add(requests("a", 20)...)
		work.expectLimit(1)
		Expect(h.logs.With("policies have not arrived")).To(HaveLen(1))

		close(listed)
		h.awaitPolicy(ctx, h.name)
		work.expectLimit(5)
	})

	It("a new object goes ahead of those that were there", func(ctx context.Context) {
		h := newHost(ctx)
		createBuckets(ctx, h.name, "old", 100)
		h.write(ctx, "maxConcurrentReconciles: 1")
		h.run(work)
		Eventually(work.held).Should(Equal(1))
		createBuckets(ctx, h.name, "new", 1)
		h.awaitWaiting(v1alpha1.WaitConcurrency, 100)

		work.open()
		Eventually(work.starts.All).Should(HaveLen(101))
		Expect(work.starts.All()[1]).To(Equal("new-0"))
	})
})

// countPolicyLists counts the host's attempts to list policies.
func countPolicyLists(count *atomic.Int32) func(*setup) {
	return intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/concurrencypolicies") && !request.URL.Query().Has("watch") {
			count.Add(1)
		}
		return server.RoundTrip(request)
	})
}
