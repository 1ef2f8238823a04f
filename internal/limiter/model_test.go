package limiter

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// The model test plays random adds, failures, async calls, changes of limits and of budgets, objects
// that are edited and recreated, and controllers that come, go and restart. It keeps its own records,
// and checks each start and each wait against them.
//
// A seed reproduces its run: jitter comes from the seed, and only one goroutine at a time uses the queues.

const longestRetryAfter = 300 * ms

// model is guarded by mu, which the driver gives up only while time passes.
type model struct {
	t         *testing.T
	random    *rand.Rand
	scheduler *Scheduler
	workers   sync.WaitGroup
	// newWorkers are started by the driver, one by one.
	newWorkers chan func()

	mu           sync.Mutex
	controllers  []*modelController
	budgets      map[string]slots.Budget
	rulesVersion uint64
	// spent holds, for each rate, the starts since it was last changed.
	spent map[string][]time.Time
	// starts has a line for each.
	starts []string
}

type modelController struct {
	*Queue[string]

	name    string
	limits  Limits
	budgets []string
	stopped bool

	running map[string]chan func()
	permits map[modelObject]*Permit
	objects map[string]modelObject
	// granted is the object that last got a permit, by key. failed and terminal are those whose last call ended so.
	granted          map[string]modelObject
	failed, terminal map[modelObject]bool
	// owed are the keys that must still run, and needy those that must still get a permit.
	owed, needy map[string]bool
	// lastStart is by key, and heldUntil by tenant.
	lastStart map[string]time.Time
	heldUntil map[string]time.Time

	// rules select keys by their labels, and selections has what follows for each label.
	rules      []modelRule
	labels     map[string]int
	selections [labels]*slots.Selection
	// undisturbed are the keys that have had no event since their last start, and usedCalls those that ever wanted a permit.
	undisturbed, usedCalls map[string]bool
	// retries are the keys whose next start is a retry, and pollAt the earliest times of those whose next is a poll.
	retries map[string]bool
	pollAt  map[string]time.Time
	// interrupted are the keys whose running reconcile may have cut a wait short.
	interrupted map[string]bool
}

// modelObject is one generation of one incarnation of the object behind a key.
type modelObject struct {
	key             string
	uid, generation int
}

func (o modelObject) Identity() (name, uid string) { return o.key, fmt.Sprint(o.uid) }
func (o modelObject) GetGeneration() int64         { return int64(o.generation) }
func (modelObject) GetResourceVersion() string     { return "1" }

func (m *model) oneOf(values ...int) int { return values[m.random.IntN(len(values))] }

func (m *model) duration(milliseconds ...int) time.Duration {
	return time.Duration(m.oneOf(milliseconds...)) * ms
}

func (m *model) capacity() slots.Capacity {
	capacity := slots.Capacity{MaxReconciles: m.oneOf(0, 1, 2, 3, 6), MaxCalls: m.oneOf(0, 1, 2, 4)}
	if m.random.IntN(3) == 0 {
		capacity.Rate = slots.Rate{PerSecond: float64(m.oneOf(3, 20)), Burst: m.oneOf(1, 4)}
	}
	return capacity
}

func pickKey[V any](m *model, from map[string]V) (string, bool) {
	if len(from) == 0 {
		return "", false
	}
	return slices.Sorted(maps.Keys(from))[m.random.IntN(len(from))], true
}

func (m *model) pickPermit(c *modelController) (modelObject, bool) {
	objects := slices.SortedFunc(maps.Keys(c.permits), func(a, b modelObject) int {
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.uid, b.uid))
	})
	if len(objects) == 0 {
		return modelObject{}, false
	}
	return objects[m.random.IntN(len(objects))], true
}

func (m *model) addController() {
	m.startController(&modelController{
		name: fmt.Sprint("controller", len(m.controllers)), permits: map[modelObject]*Permit{}, needy: map[string]bool{},
		objects: map[string]modelObject{}, granted: map[string]modelObject{}, failed: map[modelObject]bool{}, terminal: map[modelObject]bool{},
		labels: map[string]int{}, usedCalls: map[string]bool{},
	})
}

// restart starts a controller of the same name, whose calls those of the old one now are.
func (m *model) restart(old *modelController) {
	c := *old
	old.stopped = true
	old.permits = nil
	old.needy = nil
	old.ShutDown()
	m.startController(&c)
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		m.do(func() { m.add(&c, key, -100) })
	}
}

func (m *model) startController(c *modelController) {
	c.running = map[string]chan func(){}
	c.owed = map[string]bool{}
	c.lastStart = map[string]time.Time{}
	c.heldUntil = map[string]time.Time{}
	c.undisturbed = map[string]bool{}
	c.retries = map[string]bool{}
	c.interrupted = map[string]bool{}
	c.pollAt = map[string]time.Time{}
	c.Queue = NewQueue(m.scheduler, Config[string]{
		Name: c.name, Readiness: c.readiness(),
		RateLimiter: stockRateLimiter(), FIFO: m.random.IntN(4) == 0, Workers: 1, Classify: classify, Observer: unobserved{},
		Grow: func(batch *WorkerBatch[string]) {
			for range batch.Size {
				m.newWorkers <- func() { m.serve(c, batch) }
			}
		},
	})
	m.controllers = append(m.controllers, c)
	m.retune(c)
	// As when a controller's caches have synced.
	c.SetInspector(c.inspect)
	m.newWorkers <- func() { m.serve(c, c.Queue) }
}

// readiness is nil for all but one controller, because each reads it in a goroutine of its own.
func (c *modelController) readiness() func(string) Readiness {
	if c.name != "controller0" {
		return nil
	}
	return func(key string) Readiness {
		if strings.HasPrefix(key, "a/") {
			return NotReady
		}
		return Ready
	}
}

func (m *model) retune(c *modelController) {
	quiet := m.duration(0, 0, 50)
	c.limits = Limits{
		Capacity: m.capacity(),
		Timing: Timing{
			Backoff:     backoff.Bounds{BaseDelay: m.duration(0, 20), MaxDelay: m.duration(100, 900), Jitter: 0.2},
			QuietPeriod: quiet, MaxWait: 4 * quiet, MinInterval: m.duration(0, 0, 200), SpecChangeOnly: m.random.IntN(4) == 0,
			RetryRate: slots.Rate{PerSecond: 2, Burst: m.oneOf(0, 1)},
			Polling:   Polling{Enabled: m.random.IntN(2) == 0, Threshold: 100 * ms, Interval: m.duration(0, 200, 900), Jitter: 0.1},
		},
		Paused: m.random.IntN(8) == 0, HoldQueue: m.random.IntN(4) == 0, FairPriorities: true,
		QuietRetries: 2, AdaptiveFloor: m.oneOf(0, 0, 1), MaxRetryAfter: m.duration(0, 0, 100), CallTimeout: m.duration(0, 200),
	}
	// A start from before a MinInterval came into force need not be remembered.
	if c.limits.MinInterval == 0 {
		clear(c.lastStart)
	}
	c.budgets = slices.DeleteFunc(slices.Sorted(maps.Keys(m.budgets)), func(string) bool { return m.random.IntN(2) == 0 })
	clear(c.pollAt)
	for tenant, until := range c.heldUntil {
		if c.limits.MaxRetryAfter > 0 {
			c.heldUntil[tenant] = until.Add(c.limits.MaxRetryAfter - longestRetryAfter)
		}
	}
	defer c.Suspend()()
	m.chooseRules(c)
	m.apply()
}

func (m *model) apply() {
	all := map[Tunable]Limits{}
	for _, c := range m.controllers {
		c.limits.Budgets = nil
		for _, id := range c.budgets {
			c.limits.Budgets = append(c.limits.Budgets, m.budgets[id])
		}
		all[c.Queue] = c.limits
	}
	clear(m.spent)
	m.scheduler.Apply(all)
}

func (m *model) serve(c *modelController, queue served) {
	for key, _, shutdown := queue.GetWithPriority(); !shutdown; key, _, shutdown = queue.GetWithPriority() {
		finish := make(chan func(), 1)
		m.mu.Lock()
		m.recordStart(c, key, finish)
		m.mu.Unlock()
		(<-finish)()
		queue.Done(key)
	}
}

func (m *model) failure(c *modelController, key string) backoff.Failure {
	failure := backoff.Failure{Busy: m.random.IntN(4) == 0, Throttled: m.random.IntN(4) == 0}
	if tenant := byPrefix(key).Tenant; failure.Throttled {
		failure.RetryAfter = time.Duration(m.oneOf(0, 1)) * longestRetryAfter
		if until := time.Now().Add(min(failure.RetryAfter, cmp.Or(c.limits.MaxRetryAfter, longestRetryAfter))); until.After(c.heldUntil[tenant]) {
			c.heldUntil[tenant] = until
		}
	}
	return failure
}

// ask has a running key ask for a permit, as each reconcile of a needy key does unless it fails first.
func (m *model) ask(c *modelController, key string) {
	if !c.needy[key] {
		return
	}
	c.usedCalls[key] = true
	object := c.objects[key]
	permit := c.Acquire(key, object)
	if permit == nil {
		return
	}
	for other := range c.permits {
		m.check(other.key != key || other.uid != object.uid, "%s holds two permits", key)
	}
	m.check(!c.terminal[object], "%s is tried again after a terminal error", key)
	if last := c.granted[key]; last.uid != object.uid && c.failed[last] {
		m.check(c.NumRequeues(key) == 0, "%s has the backoff of its predecessor", key)
	}
	c.permits[object] = permit
	c.granted[key] = object
	delete(c.needy, key)
	m.checkBounds(c, key, slots.Calls)
}

func (m *model) finish(c *modelController, key string, mayFail bool) {
	finish := c.running[key]
	delete(c.running, key)
	switch choice := m.random.IntN(6); {
	case mayFail && choice == 0:
		c.owed[key] = true
		c.retries[key] = true
		c.Finish(key, Result{Failed: true, Failure: m.failure(c, key)})
		finish <- func() { c.AddRateLimited(key) }
	case mayFail && choice == 1:
		c.owed[key] = true
		after := m.duration(10, 500)
		c.expectRequeue(key, after)
		c.Finish(key, Result{RequeueAfter: after})
		finish <- func() { c.Forget(key); c.AddAfter(key, after) }
	default:
		finish <- func() { c.Forget(key) }
	}
}

// expectRequeue notes the earliest time for a RequeueAfter, and whether it is a retry.
func (c *modelController) expectRequeue(key string, after time.Duration) {
	readiness := c.readiness()
	c.retries[key] = readiness != nil && readiness(key) == NotReady
	earliest := after
	if polling := c.limits.Polling; polling.Enabled && !c.retries[key] {
		earliest = min(after, cmp.Or(polling.Interval, after)) * 9 / 10
	}
	// It may be taken for what is left of a wait that began a little earlier.
	if c.retries[key] || !c.interrupted[key] {
		c.pollAt[key] = time.Now().Add(earliest)
	}
}

func (m *model) release(c *modelController, object modelObject, mayFail bool) {
	key := object.key
	permit := c.permits[object]
	delete(c.permits, object)
	current := object.uid == c.objects[key].uid
	switch choice := m.random.IntN(10); {
	case mayFail && choice < 2:
		c.failed[object] = true
		if current {
			c.owed[key] = true
			c.needy[key] = true
		}
		permit.End(nil, failed(m.failure(c, key)))
	case mayFail && choice == 2:
		c.terminal[object] = true
		if current {
			c.needy[key] = true
		}
		permit.End(nil, failed{Terminal: true})
	case mayFail && choice < 5:
		permit.Cancel()
	default:
		c.owed[key] = true
		c.failed[object] = false
		permit.End(nil, nil)
	}
}

// add is an event. Some come from an edit, and some from an object that was deleted and made again.
func (m *model) add(c *modelController, key string, priority int) {
	object := c.objects[key]
	object.key = key
	object.generation += m.oneOf(0, 0, 0, 1)
	object.uid += m.oneOf(0, 0, 0, 0, 0, 1)
	c.objects[key] = object
	c.owed[key] = true
	c.undisturbed[key] = false
	c.AddWithOpts(AddOpts{Priority: &priority}, key)
}

// do makes one move, and then lets all that follows from it happen.
func (m *model) do(move func()) {
	move()
	m.pass(0)
}

func (m *model) pass(d time.Duration) {
	m.mu.Unlock()
	pass(d)
	for len(m.newWorkers) > 0 {
		m.workers.Go(<-m.newWorkers)
		pass(0)
	}
	m.mu.Lock()
	m.checkNoSlotIdles()
	m.checkLimitsHaveReachedEveryKey()
	m.checkAsyncSlotsAreUsed()
}

func (m *model) step() {
	live := slices.DeleteFunc(slices.Clone(m.controllers), func(c *modelController) bool { return c.stopped && len(c.running)+len(c.permits) == 0 })
	c := live[m.random.IntN(len(live))]
	switch choice := m.random.IntN(100); {
	case choice < 35:
		key := fmt.Sprintf("%c/%d", 'a'+m.random.IntN(3), m.random.IntN(5))
		priority := m.oneOf(-100, 0, 0, 5)
		m.do(func() {
			if !c.stopped {
				c.needy[key] = c.needy[key] || m.random.IntN(2) == 0
				m.add(c, key, priority)
			}
		})
	case choice < 38:
		if key, ok := pickKey(m, c.objects); ok && !c.stopped {
			m.do(func() {
				c.labels[key] = m.random.IntN(labels)
				c.Reinspect(key)
			})
		}
	case choice < 70:
		if key, ok := pickKey(m, c.running); ok {
			m.do(func() { m.ask(c, key) })
			m.do(func() { m.finish(c, key, true) })
		}
	case choice < 82:
		if object, ok := m.pickPermit(c); ok {
			m.do(func() { m.release(c, object, true) })
		}
	case choice < 94:
		m.pass(m.duration(1, 30, 250))
	default:
		m.do(func() { m.reconfigure(c, len(live)) })
	}
}

func (m *model) reconfigure(c *modelController, live int) {
	switch choice := m.random.IntN(14); {
	case choice < 6 && !c.stopped:
		m.retune(c)
	case choice < 10:
		id, _ := pickKey(m, m.budgets)
		m.budgets[id] = slots.Budget{ID: id, PerTenant: m.budgets[id].PerTenant, Capacity: m.capacity()}
		m.apply()
	case choice == 10 && live < 5:
		m.addController()
	case choice == 11 && c.name != m.controllers[0].name:
		c.stopped = true
		c.ShutDown()
	case choice > 11 && !c.stopped:
		m.restart(c)
	}
}

// drain lets everything succeed under the limits that happen to be in force, less any pause.
func (m *model) drain() {
	m.do(func() {
		for _, c := range m.controllers {
			c.limits.Paused = false
			for i := range c.rules {
				c.rules[i].paused = nil
			}
			defer c.Suspend()()
			c.setSelections()
		}
		m.apply()
	})
	for _, c := range m.controllers {
		for _, key := range slices.Sorted(maps.Keys(c.objects)) {
			object := c.objects[key]
			if last := c.granted[key]; !c.stopped && c.terminal[last] && object.uid == last.uid {
				// Only an edit ends a terminal failure.
				object.generation++
				c.objects[key] = object
				m.do(func() { c.Add(key) })
			}
		}
	}
	for quiet := 0; quiet < 20; quiet++ {
		for _, c := range m.controllers {
			for key, ok := pickKey(m, c.running); ok; key, ok = pickKey(m, c.running) {
				m.do(func() { m.ask(c, key) })
				m.do(func() { m.finish(c, key, false) })
				quiet = 0
			}
			for object, ok := m.pickPermit(c); ok; object, ok = m.pickPermit(c) {
				m.do(func() { m.release(c, object, false) })
				quiet = 0
			}
		}
		m.pass(100 * ms)
		if quiet == 10 {
			// For a key that was reconciled too often while parked.
			m.pass(time.Minute)
		}
	}
}

// play returns the starts of one run, in order.
func play(t *testing.T, seed uint64) (starts []string) {
	bubble(t, func(t *testing.T, g *WithT) {
		m := &model{
			t: t, random: rand.New(rand.NewPCG(seed, 1)), scheduler: NewScheduler(),
			newWorkers: make(chan func(), 1000), spent: map[string][]time.Time{},
		}
		m.scheduler.Seed(seed)
		m.budgets = map[string]slots.Budget{
			"left": {ID: "left", Capacity: m.capacity()}, "right": {ID: "right", Capacity: m.capacity()},
			"tenant": {ID: "tenant", PerTenant: true, Capacity: m.capacity()},
		}
		m.mu.Lock()
		for range 3 {
			m.do(m.addController)
		}
		for range 600 {
			m.step()
		}
		m.drain()
		m.pass(time.Hour)
		m.mu.Unlock()

		defer m.workers.Wait()
		for _, c := range m.controllers {
			defer c.ShutDown()
		}
		g.Expect(len(m.starts)).To(BeNumerically(">", 30))
		for _, c := range m.controllers {
			if c.stopped {
				g.Expect(c.entries.Len()).To(BeZero(), "a controller that has stopped is forgotten")
			} else {
				g.Expect(c.owed).To(BeEmpty(), "keys that never ran")
				g.Expect(c.needy).NotTo(ContainElement(true), "keys that never got a slot")
				expectEmpty(g, c.Queue)
			}
		}
		// Workers that start at one instant record that in any order.
		starts = slices.Sorted(slices.Values(m.starts))
	})
	return starts
}

func TestRandomMixesLoseNothingAndPassNoBound(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { play(t, seed) })
	}
}

func TestASeedReproducesItsRun(t *testing.T) {
	for seed := range uint64(8) {
		NewWithT(t).Expect(play(t, seed)).To(Equal(play(t, seed)), "seed %d", seed)
	}
}
