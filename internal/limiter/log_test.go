package limiter

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/slots"
)

// logLines collects what a queue logs.
type logLines struct {
	mu    sync.Mutex
	lines []string
}

func (l *logLines) at(verbosity int) func(*Config[string]) {
	return func(c *Config[string]) {
		c.Logger = funcr.New(func(_, line string) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.lines = append(l.lines, strings.ReplaceAll(line, `"`, ""))
		}, funcr.Options{Verbosity: verbosity})
	}
}

func (l *logLines) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func TestTheLogSaysWhyAKeyWaitedAndWhenItStarted(t *testing.T) {
	for reason, limits := range map[string]Limits{
		"Concurrency":       concurrency(1),
		"RateLimit":         {Capacity: slots.Capacity{Rate: slots.Rate{PerSecond: 0.1, Burst: 1}}},
		"Budget source=all": under(budgetOf("all", 1)),
	} {
		bubble(t, func(t *testing.T, g *WithT) {
			var log logLines
			r := newRig(t, limits, takes(10*second), log.at(logLevel))
			r.Add("first")
			pass(second)
			r.Add("next")
			pass(time.Minute)
			g.Expect(log.all()).To(Equal([]string{
				"level=5 msg=Key starts key=first priority=0 waited=0s",
				"level=5 msg=Key waits key=next reason=" + reason,
				"level=5 msg=Key starts key=next priority=0 waited=9s reason=" + reason,
			}))
		})
	}
}

func TestTheLogSaysUntilWhenAFailedKeyWaits(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		var log logLines
		r := newRig(t, backingOff(time.Minute, time.Hour), fails, log.at(logLevel))
		r.Add("key")
		pass(second)
		g.Expect(log.all()).To(HaveExactElements(
			ContainSubstring("Key starts"),
			HavePrefix("level=5 msg=Key waits key=key reason=Backoff until="+r.began.Add(time.Minute).Format(time.DateTime)),
		))
	})
}

func TestALogThatIsOffCostsNoAllocation(t *testing.T) {
	var log logLines
	config := Config[string]{RateLimiter: stockRateLimiter(), Observer: unobserved{}}
	log.at(logLevel - 1)(&config)
	q := NewQueue(NewScheduler(), config)
	q.Add("key")
	w := &worker[string]{entry: q.entries.Get("key")}
	g := NewWithT(t)
	g.Expect(testing.AllocsPerRun(100, func() {
		q.logWait("key")
		q.logStart(w)
	})).To(BeZero())
	g.Expect(log.all()).To(BeEmpty())
}
