package limiter

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// selecting gives the keys with the prefix a selection.
func selecting(prefix string, selection *slots.Selection) func(string) Facts {
	return func(key string) (facts Facts) {
		if strings.HasPrefix(key, prefix) {
			facts.Selection = selection
		}
		return facts
	}
}

func TestPausedKeysHoldUpNoOthersAndStartWhenResumed(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(2), takes(second))
		r.SetInspector(selecting("shop/", &slots.Selection{PausedBy: "freeze"}))
		r.addMany("shop/", 3)
		r.addMany("blog/", 4)
		pass(time.Minute)
		g.Expect(r.timesOf("")).To(Equal(seconds(0, 0, 1, 1)))
		g.Expect(r.Load().PausedBy).To(Equal(map[string]int{"freeze": 3}))
		status, _ := r.Explain("shop/0")
		g.Expect(status).To(And(HaveField("Reason", waits.Paused), HaveField("Source", "freeze")))

		r.SetInspector(nil)
		pass(2 * time.Minute)
		g.Expect(r.timesOf("shop/")).To(Equal(seconds(60, 60, 61)))
		expectEmpty(g, r.Queue)
	})
}

func TestACanaryGetsThroughAPause(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{Paused: true}, callsFor(second))
		r.SetInspector(selecting("canary", &slots.Selection{Resumed: true}))
		r.Add("other")
		r.Add("canary")
		pass(time.Minute)
		g.Expect(r.order()).To(Equal([]string{"canary", "canary"}))
	})
}

func TestACapLimitsItsKeysTogetherAndNoOthers(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, concurrency(5), takes(second))
		r.SetInspector(selecting("batch", &slots.Selection{Caps: []slots.Cap{capOf("batch", 2)}}))
		r.addMany("batch", 6)
		r.addMany("web", 6)
		pass(500 * ms)
		g.Expect(r.Load().WaitingByBudget).To(HaveKeyWithValue("batch", 4))
		pass(time.Minute)
		g.Expect(r.timesOf("batch")).To(Equal(seconds(0, 0, 1, 1, 2, 2)))
		g.Expect(r.timesOf("web")).To(Equal(seconds(0, 0, 0, 1, 1, 1)))
	})
}

func TestANewLabelReachesAKeyWithoutQueueingIt(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var selection atomic.Pointer[slots.Selection]
		r := newRig(t, Limits{}, pollsEvery(10*second))
		r.SetInspector(func(string) Facts { return Facts{Selection: selection.Load()} })
		r.Add("key")
		for _, next := range []*slots.Selection{nil, {PausedBy: "freeze"}, nil} {
			pass(12 * second)
			selection.Store(next)
			r.Reinspect("key")
			r.Reinspect("never queued")
		}
		pass(0)
		g.Expect(r.timesOf("")).To(Equal(seconds(0, 10, 20, 36)))
	})
}

func TestNothingStartsWhileAQueueIsSuspended(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{}, takes(0))
		resume := r.Suspend()
		r.Add("key")
		pass(second)
		resume()
		pass(0)
		g.Expect(r.timesOf("key")).To(Equal(seconds(1)))
	})
}

func TestRegroupingKeepsTheOrderOfAFIFOQueue(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		r := newRig(t, Limits{Paused: true}, takes(0), func(c *Config[string]) { c.FIFO = true })
		var keys []string
		for i := range 50 {
			keys = append(keys, fmt.Sprint("key", i))
			r.Add(keys[i])
		}
		r.SetInspector(selecting("key", &slots.Selection{}))
		r.set(concurrency(1))
		pass(0)
		g.Expect(r.order()).To(Equal(keys))
	})
}

func TestAKeyThatIsTakenOverStaysPaused(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		named := func(c *Config[string]) { c.Name = "restarted" }
		old := newRig(t, Limits{}, callsFor(time.Minute), named)
		old.Add("key")
		pass(0)
		next := newRigOn(t, old.scheduler, Limits{}, callsFor(time.Minute), named)
		for _, r := range []*rig{old, next} {
			r.SetInspector(selecting("key", &slots.Selection{PausedBy: "freeze"}))
		}
		old.ShutDown()
		pass(time.Hour)
		g.Expect(next.Load().PausedBy).To(HaveKeyWithValue("freeze", 1))
	})
}
