package limiter

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// service is a simulated cloud service that refuses calls above its capacity. A call takes 50 to
// 150 ms, and a refusal 10 ms.
type service struct {
	mu                        sync.Mutex
	random                    *rand.Rand
	capacity, inFlight        int
	succeeded, refusedInTotal int
}

func (s *service) call() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	took := 10 * ms
	err := error(failed{Throttled: true})
	if s.inFlight < s.capacity {
		took = time.Duration(50+s.random.IntN(100)) * ms
		err = nil
		s.inFlight++
	}
	s.mu.Unlock()
	time.Sleep(took)
	s.mu.Lock()
	if err != nil {
		s.refusedInTotal++
	} else {
		s.inFlight--
		s.succeeded++
	}
	return err
}

// measure runs at a capacity for a while, and returns the calls that succeeded and were refused.
func (s *service) measure(capacity int, d time.Duration) (succeeded, refused int) {
	s.mu.Lock()
	s.capacity = capacity
	s.succeeded = 0
	s.refusedInTotal = 0
	s.mu.Unlock()
	pass(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.succeeded, s.refusedInTotal
}

func againstService(t *testing.T, limits Limits, async bool) (*service, *rig) {
	s := &service{random: rand.New(rand.NewPCG(3, 4)), capacity: 12}
	r := newRig(t, limits, func(r *rig, key string) ending {
		if !async {
			return ending{err: s.call(), after: ms}
		}
		if permit := r.Acquire(key, object(key)); permit != nil {
			r.work.Go(func() { permit.End(nil, s.call()) })
		}
		return ending{}
	})
	r.addMany("key", 500)
	return s, r
}

func TestAdaptiveFindsAndFollowsAServicesCapacity(t *testing.T) {
	for name, async := range map[string]bool{"reconciles": false, "async calls": true} {
		t.Run(name, func(t *testing.T) {
			limitOf := func(n, floor int) Limits {
				if async {
					return Limits{Capacity: slots.Capacity{MaxReconciles: 4, MaxCalls: n}, AdaptiveFloor: floor}
				}
				return Limits{Capacity: slots.Capacity{MaxReconciles: n}, AdaptiveFloor: floor}
			}
			var best, fixedRefusals int
			bubble(t, func(t *testing.T, _ *WithT) {
				s, _ := againstService(t, limitOf(12, 0), async)
				best, _ = s.measure(12, 30*second)
			})
			bubble(t, func(t *testing.T, _ *WithT) {
				s, _ := againstService(t, limitOf(100, 0), async)
				_, fixedRefusals = s.measure(12, 30*second)
			})
			bubble(t, func(t *testing.T, g *WithT) {
				s, r := againstService(t, limitOf(100, 1), async)
				succeeded, refused := s.measure(12, 30*second)
				t.Logf("throughput %d of the best fixed limit's %d; refusals %d beside the fixed 100's %d", succeeded, best, refused, fixedRefusals)
				g.Expect(succeeded).To(BeNumerically(">=", best*8/10))
				g.Expect(refused).To(BeNumerically("<=", fixedRefusals/10))
				g.Expect(r.Load().Waiting[waits.Adaptive]).To(BeNumerically(">", 0))

				s.measure(40, 15*second)
				succeeded, _ = s.measure(40, 10*second)
				g.Expect(succeeded).To(BeNumerically(">=", best/3*40/12*8/10))

				succeeded, refused = s.measure(12, 30*second)
				g.Expect(succeeded).To(BeNumerically(">=", best*8/10))
				g.Expect(refused).To(BeNumerically("<=", fixedRefusals/10))
			})
		})
	}
}

func TestAdaptiveCutsOnceARoundAndNotBelowItsFloor(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		limits := Limits{Capacity: slots.Capacity{MaxReconciles: 100}, AdaptiveFloor: 6}
		limits.Backoff = backoff.Bounds{BaseDelay: second / 2, MaxDelay: second / 2}
		r := newRig(t, limits, func(*rig, string) ending {
			time.Sleep(second / 2)
			return ending{err: failed{Throttled: true}}
		})
		r.addMany("key", 16)
		pass(second / 2)
		g.Expect(r.Load().AdaptiveReconciles).To(Equal(12), "below the 16 that ran, not below the limit of 100, and only once")
		pass(time.Minute)
		g.Expect(r.Load().AdaptiveReconciles).To(Equal(6))

		limits.AdaptiveFloor = 0
		r.set(limits)
		r.running.peak()
		pass(time.Minute)
		g.Expect(r.Load().AdaptiveReconciles).To(BeZero())
		g.Expect(r.running.peak()).To(BeNumerically(">", 6))
	})
}

// onBothResources runs a test in which the work of each key is its reconcile, and again with an async call.
func onBothResources(t *testing.T, test func(g *WithT, start func(work func(key string) error) *rig)) {
	for name, async := range map[string]bool{"reconciles": false, "async calls": true} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				test(g, func(work func(string) error) *rig {
					limits := Limits{Capacity: slots.Capacity{MaxReconciles: 16, MaxCalls: 16}, AdaptiveFloor: 1}
					limits.Backoff = backoff.Bounds{BaseDelay: time.Hour, MaxDelay: time.Hour}
					return newRig(t, limits, func(r *rig, key string) ending {
						run := func() error {
							r.record(&r.callsMade, key)
							return work(key)
						}
						if !async {
							return ending{err: run()}
						}
						if _, _, permit := r.Call(t.Context(), key, object(key), "call"); permit != nil {
							r.work.Go(func() { permit.End(nil, run()) })
						}
						return ending{}
					})
				})
			})
		})
	}
}

func TestAdaptiveKeepsWorkingBesideHungWork(t *testing.T) {
	onBothResources(t, func(g *WithT, start func(func(string) error) *rig) {
		release := make(chan struct{})
		defer close(release)
		r := start(func(key string) error {
			time.Sleep(second)
			switch key {
			case "hung":
				<-release
			case "throttled":
				return failed{Throttled: true}
			}
			return nil
		})
		r.Add("hung")
		r.Add("throttled")
		pass(second)
		r.addMany("key", 100)
		pass(10 * time.Minute)
		g.Expect(r.callTimesOf("key")).To(HaveLen(100))
		g.Expect(r.callTimesOf("key")[0]).To(Equal(61*second), "a minute after the limit fell to 1")
		g.Expect(r.Load().AdaptiveReconciles+r.Load().AdaptiveCalls).NotTo(Equal(1), "the limit has risen again")
	})
}

func TestAdaptiveAddsOnlyOneSlotBesideWorkThatIsMerelySlow(t *testing.T) {
	onBothResources(t, func(g *WithT, start func(func(string) error) *rig) {
		r := start(func(key string) error {
			if key == "throttled" {
				time.Sleep(second)
				return failed{Throttled: true}
			}
			time.Sleep(10 * time.Minute)
			return nil
		})
		r.addMany("slow", 15)
		r.Add("throttled")
		pass(second)
		r.addMany("key", 20)
		pass(10 * time.Minute)
		g.Expect(r.callTimesOf("key")).To(Equal(slices.Concat(seconds(61), slices.Repeat(seconds(600), 11))), "the limit is still 12")
	})
}
