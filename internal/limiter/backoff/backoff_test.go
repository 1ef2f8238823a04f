package backoff

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/clock"
)

func TestJitteredDelaysStayWithinTheBounds(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, base := range []time.Duration{time.Millisecond, 7 * time.Millisecond, time.Second, time.Minute, time.Hour} {
		for _, jitter := range []float64{0.1, 1} {
			bounds := Bounds{BaseDelay: base, MaxDelay: min(1000*base, 24*time.Hour), Jitter: jitter}
			shortest := bounds.MaxDelay
			longest := base
			distinct := map[time.Duration]bool{}
			for failures := 1; failures <= 10000; failures++ {
				delay := bounds.delay(&Retry{Failures: failures, spread: random.Float64()})
				shortest = min(shortest, delay)
				longest = max(longest, delay)
				distinct[delay] = true
			}
			g.Expect(shortest).To(BeNumerically(">=", base))
			g.Expect(longest).To(BeNumerically("<=", bounds.MaxDelay))
			g.Expect(len(distinct)).To(BeNumerically(">", 9000), "retries must not pile up on maxDelay")
		}
	}
}

func TestJitterAloneAtMostHalvesTheCodesDelay(t *testing.T) {
	NewWithT(t).Expect(Bounds{Jitter: 1}.delay(&Retry{Failures: 1, Code: CodeWait{Delay: time.Minute, DelayEnd: clock.Instant(time.Minute)}})).To(Equal(30 * time.Second))
}
