package simcloud_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

func TestCallsBeyondTheWorkersWaitTheirTurn(t *testing.T) {
	f := start(t)
	f.SetWorkers(simcloud.Async, 2)
	f.SetLatency(simcloud.Async, time.Hour)
	f.begin(t.Context(), "p", "a", "slow")
	f.SetLatency(simcloud.Async, 0)
	f.Eventually(f.begin(t.Context(), "p", "a", "beside it")).Should(Receive(HaveField("Status", 200)))

	f.SetWorkers(simcloud.Async, 1)
	behind := f.begin(t.Context(), "p", "a", "behind it")
	f.SetWorkers(simcloud.Async, 0)
	f.Eventually(f.begin(t.Context(), "p", "a", "past it")).Should(Receive(HaveField("Status", 200)))
	f.Expect(behind).NotTo(Receive())
	f.Expect(f.async()).To(And(HaveField("InFlight", 2), HaveField("Refused", 0)))
}
