package apimeter_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/apimeter"
)

func init() { apimeter.Listen() }

// answerAtOnce stands in for the network, which a fake clock cannot wait for.
type answerAtOnce struct{}

func (answerAtOnce) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// stock is a config with that QPS and no burst.
func stock(qps float32) *rest.Config {
	return &rest.Config{
		Host: "127.0.0.1", Transport: answerAtOnce{}, QPS: qps, Burst: 1,
		ContentConfig: rest.ContentConfig{NegotiatedSerializer: scheme.Codecs},
	}
}

// send makes the requests one after the other, with a new client.
func send(ctx context.Context, g Gomega, config *rest.Config, requests int) {
	client, err := rest.UnversionedRESTClientFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	for range requests {
		g.Expect(client.Get().AbsPath("/api/v1/pods").Do(ctx).Error()).To(Succeed())
	}
}

func TestTheRequestsAndWaitsOfAStockClientAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		meter := apimeter.New()
		ctx := context.WithValue(t.Context(), apimeter.Key{}, meter)

		send(ctx, g, stock(2), 9)
		send(ctx, g, stock(-1), 3)
		send(t.Context(), g, stock(2), 3)
		want := apimeter.Totals{Requests: 12, Waited: 4 * time.Second}
		g.Expect(meter.Recent()).To(Equal(apimeter.Recent{Totals: want, Span: 5 * time.Second, Unreached: 12}))

		meter.RestartRecent()
		g.Expect(meter.Recent()).To(BeZero())
		g.Expect(meter.Total()).To(Equal(want))
	})
}

// work is governed work.
type work struct{ limiter *apilimit.Limiter }

func (w work) APILimiter() *apilimit.Limiter { return w.limiter }
func (work) Refused()                        {}

func TestWaitsAreAdjustableOnlyWhereAPIRateLimitReplacesTheClientsOwn(t *testing.T) {
	governed := func(context.Context) apilimit.Work { return work{apilimit.NewLimiter()} }
	for adjustable, config := range map[bool]*rest.Config{true: apilimit.Install(stock(2), governed), false: apilimit.OnTop(stock(2), governed)} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			meter := apimeter.New()
			send(context.WithValue(t.Context(), apimeter.Key{}, meter), g, config, 9)
			g.Expect(meter.Recent()).To(Equal(apimeter.Recent{
				Totals: apimeter.Totals{Requests: 9, Waited: 4 * time.Second}, Span: 4 * time.Second, Adjustable: adjustable,
			}))
		})
	}
}

func TestControllerRuntimeStillCountsRequests(t *testing.T) {
	g := NewWithT(t)
	send(t.Context(), g, stock(-1), 1)
	g.Expect(ctrlmetrics.Registry.Gather()).To(ContainElement(HaveField("GetName()", "rest_client_requests_total")))
}
