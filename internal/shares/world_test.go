package shares

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// The simulation runs real Claimants and Allocators. What it models is the API server, the network,
// the work, and the timing of the agent's writes and of report expiry, which these mirror.
const (
	tick             = 50 * time.Millisecond
	minWriteInterval = 250 * time.Millisecond
	loadInterval     = 5 * time.Second
	heartbeat        = 30 * time.Second
	reportExpiry     = 2 * time.Minute
)

// faults are what the network does to writes and watches.
type faults struct {
	// lost and late are the parts of all writes that never land, and that land after their sender gave up.
	lost, late float64
	lateBy     time.Duration
	watchLag   time.Duration
}

type world struct {
	random   *rand.Rand
	now      time.Time
	faults   faults
	policies []*policy.Policy
	events   map[time.Time][]func()

	reports map[string]*v1alpha1.ConcurrencyReport
	heard   map[string]time.Time
	version int

	processes []*process
	operators []*operator
	// tamper, if set, changes each report that an operator is shown.
	tamper func(*v1alpha1.ConcurrencyReport)

	reportWrites, statusWrites int
	// peak is the most that ran at any start, and peakAllowed the most that could have at any raise.
	peak, peakAllowed map[v1alpha1.BudgetSum]int64
}

// newWorld starts with a budget for Buckets.
func newWorld(seed uint64, budget v1alpha1.Budget) *world {
	w := newEmptyWorld(seed)
	w.setBudget(budget)
	return w
}

func newEmptyWorld(seed uint64) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		events: map[time.Time][]func(){}, reports: map[string]*v1alpha1.ConcurrencyReport{}, heard: map[string]time.Time{},
	}
	w.resetCounts()
	w.elect()
	return w
}

func (w *world) resetCounts() {
	w.reportWrites = 0
	w.statusWrites = 0
	w.peak = map[v1alpha1.BudgetSum]int64{}
	w.peakAllowed = map[v1alpha1.BudgetSum]int64{}
}

func (w *world) setBudget(budget v1alpha1.Budget) { w.apply(buckets, budget) }

func clusterPolicy(target v1alpha1.Target, budget v1alpha1.Budget) *policy.Policy {
	budget.Scope = v1alpha1.ScopeCluster
	return &policy.Policy{
		PolicyVersion: v1alpha1.PolicyVersion{Name: fmt.Sprint(target.Group, "/", target.Kind, "/", target.Operator)},
		Spec:          v1alpha1.ConcurrencyPolicySpec{Target: target, Budget: &budget},
	}
}

// apply adds or replaces the budget of a target.
func (w *world) apply(target v1alpha1.Target, budget v1alpha1.Budget) {
	w.policies = append(slices.DeleteFunc(w.policies, func(p *policy.Policy) bool { return p.Spec.Target == target }), clusterPolicy(target, budget))
	for _, p := range w.processes {
		p.readPolicies()
	}
}

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most/tick)+1)) * tick
}

func (w *world) after(delay time.Duration, event func()) {
	at := w.now.Add(max(delay, tick))
	w.events[at] = append(w.events[at], event)
}

// every runs the event until it returns false.
func (w *world) every(period time.Duration, event func() bool) {
	var repeat func()
	repeat = func() {
		if event() {
			w.after(period, repeat)
		}
	}
	w.after(w.upTo(period), repeat)
}

func (w *world) run(duration time.Duration) {
	for end := w.now.Add(duration); w.now.Before(end); {
		w.now = w.now.Add(tick)
		for _, event := range w.events[w.now] {
			event()
		}
		delete(w.events, w.now)
	}
}

// send lands a write soon, late or never. Only in the first case does its sender learn of it.
func (w *world) send(land, confirm func()) {
	switch luck := w.random.Float64(); {
	case luck < w.faults.lost:
	case luck < w.faults.lost+w.faults.late:
		w.after(w.upTo(w.faults.lateBy), land)
	default:
		w.after(tick, func() { land(); confirm() })
	}
}

// watcher gets events late, but in order.
type watcher struct{ busyUntil time.Time }

func (wa *watcher) deliver(w *world, event func()) {
	delay := max(tick+w.upTo(w.faults.watchLag), wa.busyUntil.Sub(w.now))
	wa.busyUntil = w.now.Add(delay)
	w.after(delay, event)
}

// store takes nil to delete.
func (w *world) store(p *process, report *v1alpha1.ConcurrencyReport) {
	w.version++
	if report == nil {
		delete(w.reports, p.name)
	} else {
		report.ResourceVersion = strconv.Itoa(w.version)
		w.reports[p.name] = report
	}
	p.watch.deliver(w, func() { p.see(report) })
	for _, o := range w.operators {
		o.watch.deliver(w, func() { o.see(p.name, report) })
	}
}

func (w *world) applySpec(p *process, spec v1alpha1.ConcurrencyReportSpec) {
	report := v1alpha1.ConcurrencyReport{ObjectMeta: metav1.ObjectMeta{Name: p.name, UID: types.UID(strconv.Itoa(w.version))}}
	if old := w.reports[p.name]; old != nil {
		report = *old
	}
	report.Spec = spec
	w.heard[p.name] = w.now
	w.store(p, &report)
}

// total sums over the live processes.
func (w *world) total(of func(*process) int64) (sum int64) {
	for _, p := range w.processes {
		if !p.dead {
			sum += of(p)
		}
	}
	return sum
}

type operator struct {
	world   *world
	watch   watcher
	view    map[string]*v1alpha1.ConcurrencyReport
	stopped bool
}

// elect starts one more leader. Any earlier one goes on until it is stopped.
func (w *world) elect() {
	o, allocator := &operator{world: w, view: map[string]*v1alpha1.ConcurrencyReport{}}, NewAllocator(fmt.Sprint("leader-", w.now, w.version))
	for name, report := range w.reports {
		o.see(name, report)
	}
	w.operators = append(slices.DeleteFunc(w.operators, func(o *operator) bool { return o.stopped }), o)
	w.every(PlanInterval, func() bool {
		if o.stopped {
			return false
		}
		var reports []*v1alpha1.ConcurrencyReport
		for _, p := range w.processes {
			if report := o.view[p.name]; report != nil {
				reports = append(reports, report)
			}
			if w.reports[p.name] != nil && w.now.Sub(w.heard[p.name]) >= reportExpiry {
				w.store(p, nil)
			}
		}
		for _, write := range allocator.Plan(w.now, w.policies, reports) {
			o.write(write)
		}
		return true
	})
}

func (w *world) leader() *operator { return w.operators[len(w.operators)-1] }

func (o *operator) see(name string, report *v1alpha1.ConcurrencyReport) {
	if report != nil && o.world.tamper != nil {
		report = report.DeepCopy()
		o.world.tamper(report)
	}
	o.view[name] = report
}

func (o *operator) write(write Write) {
	w := o.world
	w.statusWrites++
	w.send(func() {
		if old := w.reports[write.Report.Name]; old != nil && old.ResourceVersion == write.Report.ResourceVersion {
			report := *old
			report.Status = write.Status
			number, _ := strconv.Atoi(report.Name)
			w.store(w.processes[number], &report)
		}
	}, func() {})
}
