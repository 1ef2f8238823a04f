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

	"github.com/sluice/sluice/internal/host/apimeter"
)

// answerAtOnce stands in for the network, which a fake clock cannot wait for.
type answerAtOnce struct{}

func (answerAtOnce) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// send makes the requests one after the other, with a new stock client of that QPS and no burst.
func send(ctx context.Context, g Gomega, qps float32, requests int) {
	client, err := rest.UnversionedRESTClientFor(&rest.Config{
		Host: "127.0.0.1", Transport: answerAtOnce{}, QPS: qps, Burst: 1,
		ContentConfig: rest.ContentConfig{NegotiatedSerializer: scheme.Codecs},
	})
	g.Expect(err).NotTo(HaveOccurred())
	for range requests {
		g.Expect(client.Get().Do(ctx).Error()).To(Succeed())
	}
}

func TestTheRequestsAndWaitsOfAStockClientAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, meter := NewWithT(t), apimeter.New()
		ctx := context.WithValue(t.Context(), apimeter.Key{}, meter)

		send(ctx, g, 2, 9)
		send(ctx, g, -1, 3)
		send(t.Context(), g, 2, 3)
		want := apimeter.Totals{Requests: 12, Waited: 4 * time.Second}
		recent, span := meter.Recent()
		g.Expect(recent).To(Equal(want))
		g.Expect(span).To(Equal(5 * time.Second))

		meter.RestartRecent()
		g.Expect(meter.Recent()).To(BeZero())
		g.Expect(meter.Total()).To(Equal(want))
	})
}

func TestControllerRuntimeStillCountsRequests(t *testing.T) {
	g := NewWithT(t)
	send(t.Context(), g, -1, 1)
	g.Expect(ctrlmetrics.Registry.Gather()).To(ContainElement(HaveField("GetName()", "rest_client_requests_total")))
}
