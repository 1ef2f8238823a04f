package apilimit

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// answeredUnderOverload has 16 workers make one request after the other for a minute. Each has a
// second, of which the server takes 150 ms.
func answeredUnderOverload(ctx context.Context, g *WithT, config *rest.Config) int32 {
	config.Transport = slowServer(150 * time.Millisecond)
	restClient := restClientFor(g, config)
	end := time.Now().Add(time.Minute)
	var answered atomic.Int32
	var workers sync.WaitGroup
	for i := range 16 {
		workers.Go(func() {
			time.Sleep(time.Duration(i) * 61 * time.Millisecond)
			for time.Now().Before(end) {
				attempt, cancel := context.WithTimeout(ctx, time.Second)
				if restClient.Get().AbsPath(pods).Do(attempt).Error() == nil {
					answered.Add(1)
				} else {
					time.Sleep(2 * time.Second)
				}
				cancel()
			}
		})
	}
	workers.Wait()
	return answered.Load()
}

func TestUnderDeadlinesNoTokenIsWasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		w := &work{limiter: NewLimiter()}
		w.limiter.Set(5, 5)
		stock := answeredUnderOverload(t.Context(), g, &rest.Config{QPS: 5, Burst: 5})
		limited := answeredUnderOverload(context.WithValue(t.Context(), workKey{}, w), g, Install(&rest.Config{QPS: -1}, workOf))
		g.Expect(limited).To(BeNumerically(">=", stock))
		g.Expect(limited).To(BeNumerically("~", 5*61, 5))
	})
}

func TestARequestThatCannotMeetItsDeadlineFailsAtOnceAndTakesNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: -1}, http.StatusOK)
		c.work.limiter.Set(1, 1)
		began := time.Now()
		go c.timeFor(c.governed, g, 4, pods)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(c.governed, 3500*time.Millisecond)
		defer cancel()
		g.Expect(c.send(ctx, pods)).To(MatchError(context.DeadlineExceeded))
		g.Expect(time.Since(began)).To(BeZero())
		g.Expect(c.timeFor(c.governed, g, 1, pods)).To(Equal(4 * time.Second))
	})
}
