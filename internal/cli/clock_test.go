package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/api/v1alpha1"
)

// serveWithClock returns the address of the API server as it would be if its clock were so far ahead.
func serveWithClock(ahead time.Duration) string {
	GinkgoHelper()
	address, err := url.Parse(plane.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(plane.Config)
	Expect(err).NotTo(HaveOccurred())
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		return nil
	}
	server := httptest.NewTLSServer(proxy)
	DeferCleanup(server.Close)
	return server.URL
}

var _ = It("--for goes by the API server's clock if the user's is wrong", func(ctx context.Context) {
	succeeds(ctx, "pause buckets --for 15m --wait=false --insecure-skip-tls-verify --server "+serveWithClock(time.Hour))
	var policies v1alpha1.ConcurrencyPolicyList
	Expect(admin.List(ctx, &policies)).To(Succeed())
	Expect(policies.Items).To(ConsistOf(HaveField("Spec.ExpiresAt.Time", BeTemporally("~", now.Add(75*time.Minute), time.Minute))))
})
