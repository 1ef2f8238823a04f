package limiter

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// editsServedBesideBrokenObjects counts the edits, one a second, that are served in 90 s while 40
// objects always fail after 2 s.
func editsServedBesideBrokenObjects(t *testing.T, limits Limits) int64 {
	var served atomic.Int64
	var inTime int64
	bubble(t, func(t *testing.T, _ *WithT) {
		r := newRig(t, limits, func(_ *rig, key string) ending {
			if strings.HasPrefix(key, "broken") {
				time.Sleep(2 * second)
				return ending{err: failed{}}
			}
			time.Sleep(100 * ms)
			served.Add(1)
			return ending{}
		})
		r.addMany("broken", 40)
		for i := range 90 {
			pass(second)
			r.Add(fmt.Sprint("edit", i))
		}
		inTime = served.Load()
	})
	return inTime
}

func TestAutoServesEditsBesideBrokenObjectsAsTheCodesValueDoes(t *testing.T) {
	fixed := editsServedBesideBrokenObjects(t, concurrency(10))
	g := NewWithT(t)
	g.Expect(fixed).To(BeNumerically(">", 60))
	g.Expect(editsServedBesideBrokenObjects(t, autoFrom(10))).To(BeNumerically(">=", fixed))
}

// timeForSecondTries returns how long 200 objects take if each first try fails.
func timeForSecondTries(t *testing.T, limits Limits, failure failed) (took time.Duration) {
	bubble(t, func(t *testing.T, _ *WithT) {
		const objects = 200
		var tried sync.Map
		var done sync.WaitGroup
		done.Add(objects)
		r := newRig(t, limits, func(_ *rig, key string) ending {
			time.Sleep(10 * second)
			if _, again := tried.LoadOrStore(key, true); !again {
				return ending{err: failure}
			}
			done.Done()
			return ending{}
		})
		began := time.Now()
		r.addMany("key", objects)
		done.Wait()
		took = time.Since(began)
	})
	return took
}

func TestAutoIsNoSlowerThanTheCodesValueWhenEveryFirstTryFails(t *testing.T) {
	for _, failure := range []failed{{}, {Busy: true}} {
		fixed := timeForSecondTries(t, concurrency(10), failure)
		NewWithT(t).Expect(timeForSecondTries(t, autoFrom(10), failure)).To(BeNumerically("<=", fixed), "%+v", failure)
	}
}

func TestAutoGoesBackToTheCodesValueWhenHungWorkFillsALowerLimit(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		release := make(chan struct{})
		defer close(release)
		var hangs atomic.Bool
		r := newRig(t, autoFrom(10), func(*rig, string) ending {
			if hangs.Load() {
				<-release
			}
			time.Sleep(second)
			return ending{err: failed{}}
		})
		r.addMany("key", 100)
		for i := 0; r.Load().AutoLimit > 1; i++ {
			g.Expect(i).To(BeNumerically("<", 600), "no lower limit was tried")
			pass(100 * ms)
		}
		hangs.Store(true)
		pass(time.Minute)
		g.Expect(r.Load().AutoLimit).To(Equal(10))
	})
}
