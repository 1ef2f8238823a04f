package limiter

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// The model test plays random adds, failures, async calls, changes of limits and of budgets, objects
// that are edited and recreated, and controllers that come, go and restart. It keeps its own records,
// and checks each start and each wait against them.

// model is guarded by mu, which the driver gives up only while time passes.
type model struct {
	t         *testing.T
	random    *rand.Rand
	scheduler *Scheduler
	workers   sync.WaitGroup

	mu          sync.Mutex
	controllers []*modelController
	budgets     map[string]slots.Budget
	// spent holds, for each rate, the starts since it was last changed.
	spent  map[string][]time.Time
	starts int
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
	})
}

// restart starts a controller of the same name, whose calls those of the old one now are.
func (m *model) restart(old *modelController) {
	c := *old
	old.stopped, old.permits, old.needy = true, nil, nil
	old.ShutDown()
	m.startController(&c)
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		m.do(func() { m.add(&c, key, -100) })
	}
}

func (m *model) startController(c *modelController) {
	c.running, c.owed, c.lastStart, c.heldUntil = map[string]chan func(){}, map[string]bool{}, map[string]time.Time{}, map[string]time.Time{}
	c.Queue = NewQueue(m.scheduler, Config[string]{
		Name:        c.name,
		RateLimiter: stockRateLimiter(), FIFO: m.random.IntN(4) == 0, Workers: 1, Classify: classify, Observer: unobserved{},
		Grow: func(batch *WorkerBatch[string]) {
			for range batch.Size {
				m.workers.Go(func() { m.serve(c, batch) })
			}
		},
	})
	c.SetInspector(func(key string) Facts { return Facts{Tenant: byPrefix(key).Tenant, Revision: 1} })
	m.controllers = append(m.controllers, c)
	m.retune(c)
	m.workers.Go(func() { m.serve(c, c.Queue) })
}

func (m *model) retune(c *modelController) {
	quiet := m.duration(0, 0, 50)
	c.limits = Limits{
		Capacity: m.capacity(),
		Timing: Timing{
			Backoff:     backoff.Bounds{BaseDelay: m.duration(0, 20), MaxDelay: m.duration(100, 900), Jitter: 0.2},
			QuietPeriod: quiet, MaxWait: 4 * quiet, MinInterval: m.duration(0, 0, 200), SpecChangeOnly: m.random.IntN(4) == 0,
		},
		Paused: m.random.IntN(8) == 0, HoldQueue: m.random.IntN(4) == 0, FairPriorities: true,
		QuietRetries: 2, AdaptiveFloor: m.oneOf(0, 0, 1),
	}
	// A start from before a MinInterval came into force need not be remembered.
	if c.limits.MinInterval == 0 {
		clear(c.lastStart)
	}
	c.budgets = slices.DeleteFunc(slices.Sorted(maps.Keys(m.budgets)), func(string) bool { return m.random.IntN(2) == 0 })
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

func (m *model) serve(c *modelController, queue priorityqueue.PriorityQueue[string]) {
	for key, _, shutdown := queue.GetWithPriority(); !shutdown; key, _, shutdown = queue.GetWithPriority() {
		finish := make(chan func(), 1)
		m.mu.Lock()
		m.recordStart(c, key, finish)
		m.mu.Unlock()
		(<-finish)()
		queue.Done(key)
	}
}

func (m *model) check(holds bool, format string, args ...any) {
	if !holds {
		m.t.Errorf(format, args...)
	}
}

func (m *model) recordStart(c *modelController, key string, finish chan func()) {
	m.check(c.running[key] == nil, "%s runs twice", key)
	m.check(time.Since(c.lastStart[key]) >= c.limits.MinInterval, "%s starts inside its interval", key)
	m.starts++
	c.running[key] = finish
	delete(c.owed, key)
	if c.limits.MinInterval > 0 {
		c.lastStart[key] = time.Now()
	}
	m.checkBounds(c, key, slots.Reconciles)
}

// checkBounds checks every limit over work that has just started.
func (m *model) checkBounds(c *modelController, key string, r slots.Resource) {
	tenant := byPrefix(key).Tenant
	m.check(!c.limits.Paused && !c.stopped, "%s starts while paused or stopped", key)
	m.check(!time.Now().Before(c.heldUntil[tenant]), "%s starts while its tenant is held", key)

	for _, budget := range append([]slots.Budget{{ID: c.name, Capacity: c.limits.Capacity}}, c.limits.Budgets...) {
		account, prefix, sum := budget.ID, "", 0
		if budget.PerTenant {
			account, prefix = account+tenant, tenant
		}
		for _, other := range m.controllers {
			if other == c || slices.Contains(other.budgets, budget.ID) {
				sum += other.count(r, prefix)
			}
		}
		limit := []int{budget.MaxReconciles, budget.MaxCalls}[r]
		m.check(limit == 0 || sum <= limit, "%s makes %d of resource %d under %s, whose limit is %d", key, sum, r, account, limit)
		if r == slots.Reconciles && budget.Rate.Burst > 0 {
			m.spent[account] = append(m.spent[account], time.Now())
			for i, at := range m.spent[account] {
				allowed := float64(budget.Rate.Burst) + budget.Rate.PerSecond*time.Since(at).Seconds()
				m.check(float64(len(m.spent[account])-i) <= allowed+1e-6, "%s passes the rate of %s", key, account)
			}
		}
	}
}

func (c *modelController) count(r slots.Resource, tenant string) (sum int) {
	keys := slices.Collect(maps.Keys(c.running))
	if r == slots.Calls {
		keys = nil
		for object := range c.permits {
			keys = append(keys, object.key)
		}
	}
	for _, key := range keys {
		if tenant == "" || byPrefix(key).Tenant == tenant {
			sum++
		}
	}
	return sum
}

func (m *model) failure(c *modelController, key string) backoff.Failure {
	failure := backoff.Failure{Busy: m.random.IntN(4) == 0, Throttled: m.random.IntN(4) == 0}
	if tenant := byPrefix(key).Tenant; failure.Throttled {
		failure.RetryAfter = m.duration(0, 300)
		if until := time.Now().Add(failure.RetryAfter); until.After(c.heldUntil[tenant]) {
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
	c.permits[object], c.granted[key] = permit, object
	delete(c.needy, key)
	m.checkBounds(c, key, slots.Calls)
}

func (m *model) finish(c *modelController, key string, mayFail bool) {
	finish := c.running[key]
	delete(c.running, key)
	switch choice := m.random.IntN(6); {
	case mayFail && choice == 0:
		c.owed[key] = true
		c.Finish(key, Result{Failed: true, Failure: m.failure(c, key)})
		finish <- func() { c.AddRateLimited(key) }
	case mayFail && choice == 1:
		c.owed[key] = true
		after := m.duration(10, 500)
		c.Finish(key, Result{RequeueAfter: true})
		finish <- func() { c.Forget(key); c.AddAfter(key, after) }
	default:
		finish <- func() { c.Forget(key) }
	}
}

func (m *model) release(c *modelController, object modelObject, mayFail bool) {
	key, permit := object.key, c.permits[object]
	delete(c.permits, object)
	current := object.uid == c.objects[key].uid
	switch choice := m.random.IntN(10); {
	case mayFail && choice < 2:
		if c.failed[object] = true; current {
			c.owed[key], c.needy[key] = true, true
		}
		permit.End(nil, failed(m.failure(c, key)))
	case mayFail && choice == 2:
		if c.terminal[object] = true; current {
			c.needy[key] = true
		}
		permit.End(nil, failed{Terminal: true})
	case mayFail && choice < 5:
		permit.Cancel()
	default:
		c.owed[key], c.failed[object] = true, false
		permit.End(nil, nil)
	}
}

// add is an event. Some come from an edit, and some from an object that was deleted and made again.
func (m *model) add(c *modelController, key string, priority int) {
	object := c.objects[key]
	object.key = key
	object.generation += m.oneOf(0, 0, 0, 1)
	object.uid += m.oneOf(0, 0, 0, 0, 0, 1)
	c.objects[key], c.owed[key] = object, true
	c.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, key)
}

// do makes one move, and then lets all that follows from it happen.
func (m *model) do(move func()) {
	move()
	m.pass(0)
}

func (m *model) pass(d time.Duration) {
	m.mu.Unlock()
	pass(d)
	m.mu.Lock()
	m.checkNoSlotIdles()
	m.checkAsyncSlotsAreUsed()
}

func (m *model) step() {
	live := slices.DeleteFunc(slices.Clone(m.controllers), func(c *modelController) bool { return c.stopped && len(c.running)+len(c.permits) == 0 })
	c := live[m.random.IntN(len(live))]
	switch choice := m.random.IntN(100); {
	case choice < 35:
		key, priority := fmt.Sprintf("%c/%d", 'a'+m.random.IntN(3), m.random.IntN(5)), m.oneOf(-100, 0, 0, 5)
		m.do(func() {
			if !c.stopped {
				c.needy[key] = c.needy[key] || m.random.IntN(2) == 0
				m.add(c, key, priority)
			}
		})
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

// checkNoSlotIdles fails if a key waits although all its gates are open.
func (m *model) checkNoSlotIdles() {
	m.scheduler.lock()
	defer m.scheduler.unlock()
	for _, c := range m.controllers {
		for e := range c.entries.Values() {
			reconciles, _ := e.group.Obstacle(slots.Reconciles)
			calls, _ := e.group.Obstacle(slots.Calls)
			m.check(!e.item.Waits() || reconciles != slots.NoObstacle, "%s of %s waits for a start with room", e.key, c.name)
			m.check(!e.item.Waits() || !e.hasNews() || reconciles != slots.CallLimit, "%s of %s has news, and HoldQueue holds it", e.key, c.name)
			if a := e.async; a != nil {
				m.check(!a.item.Waits() || reconciles != slots.NoObstacle || calls != slots.NoObstacle, "%s of %s is parked with room", e.key, c.name)
				m.check(a.parking != reserved || c.running[e.key] != nil, "%s of %s has a slot reserved and does not run", e.key, c.name)
			}
		}
	}
}

// checkAsyncSlotsAreUsed goes by the model's records alone. If keys wait for an async limit, each of
// its slots must hold a call or belong to a reconcile that runs, but for one that a starving key may have.
func (m *model) checkAsyncSlotsAreUsed() {
	for _, c := range m.controllers {
		if c.stopped {
			continue
		}
		load := c.Load()
		if load.Waiting[AsyncSlot] > 0 {
			used := len(c.permits) + len(c.running)
			m.check(used+1 >= c.limits.MaxCalls, "%s has keys parked, and uses %d of its %d slots", c.name, used, c.limits.MaxCalls)
		}
		for id := range load.WaitingByBudget {
			budget, running, permits := m.budgets[id], 0, 0
			for _, other := range m.controllers {
				if slices.Contains(other.budgets, id) {
					running, permits = running+len(other.running), permits+len(other.permits)
				}
			}
			full := func(used, limit int) bool { return limit > 0 && used+1 >= limit }
			m.check(budget.Rate.Burst > 0 || full(running, budget.MaxReconciles) || full(running+permits, budget.MaxCalls),
				"%s waits for %s, under which %d reconciles and %d calls run", c.name, id, running, permits)
		}
	}
}

// drain lets everything succeed under the limits that happen to be in force, less any pause.
func (m *model) drain() {
	m.do(func() {
		for _, c := range m.controllers {
			c.limits.Paused = false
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

func TestRandomMixesLoseNothingAndPassNoBound(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bubble(t, func(t *testing.T, g *WithT) {
				m := &model{t: t, random: rand.New(rand.NewPCG(seed, 1)), scheduler: NewScheduler(), spent: map[string][]time.Time{}}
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
				g.Expect(m.starts).To(BeNumerically(">", 30))
				for _, c := range m.controllers {
					if c.stopped {
						g.Expect(c.entries.Len()).To(BeZero(), "a controller that has stopped is forgotten")
					} else {
						g.Expect(c.owed).To(BeEmpty(), "keys that never ran")
						g.Expect(c.needy).NotTo(ContainElement(true), "keys that never got a slot")
						expectEmpty(g, c.Queue)
					}
				}
			})
		})
	}
}
