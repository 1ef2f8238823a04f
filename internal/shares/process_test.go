package shares

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// process is a Host. It measures and reports its work as the agent does.
type process struct {
	// controller is the first of controllers, and in most tests the only one.
	*controller
	controllers []*controller

	world    *world
	name     string
	claimant Claimant
	watch    watcher
	role     v1alpha1.Role
	// cutOff processes cannot reach the API server, and cannotWatch ones can only write.
	dead, cutOff, cannotWatch bool

	allowances map[v1alpha1.BudgetSum]Allowance
	// lastTurn numbers the starts of all its controllers.
	lastTurn uint64

	budgets, written             v1alpha1.ClusterBudgets
	urgent                       bool
	sentAt, polledAt, reportedAt time.Time
	reportedLoad                 []v1alpha1.ControllerReport
	reportedStarts               uint64
}

// controller has jobs that each take one slot of every sum that it is under.
type controller struct {
	process *process
	kind    v1alpha1.Target
	sums    []v1alpha1.BudgetSum

	backlog, running, ownLimit int64
	starts, lastStart          uint64
	jobTime                    time.Duration
}

// join starts a process with a controller for each kind, or else one for Buckets.
func (w *world) join(kinds ...v1alpha1.Target) *process {
	p := &process{world: w, name: strconv.Itoa(len(w.processes)), role: v1alpha1.RoleLeader}
	if len(kinds) == 0 {
		kinds = append(kinds, buckets)
	}
	for _, kind := range kinds {
		p.controllers = append(p.controllers, &controller{process: p, kind: kind, ownLimit: endless, jobTime: time.Second})
	}
	p.controller = p.controllers[0]
	w.processes = append(w.processes, p)
	p.readPolicies()
	w.every(StepInterval, func() bool {
		p.step()
		return !p.dead
	})
	return p
}

func (p *process) readPolicies() {
	var limits []Limit
	for _, c := range p.controllers {
		c.sums = nil
		for _, matched := range p.world.policies {
			if !policy.Matches(&matched.Spec.Target, policy.ControllerLike(c.kind)) {
				continue
			}
			for _, limit := range LimitsOf(matched) {
				c.sums = append(c.sums, limit.BudgetSum)
				if !slices.Contains(limits, limit) {
					limits = append(limits, limit)
				}
			}
		}
	}
	p.claimant.SetLimits(p.world.now, limits)
	if p.allowances != nil {
		p.step()
	}
}

func (p *process) see(report *v1alpha1.ConcurrencyReport) {
	switch {
	case p.cutOff, p.cannotWatch:
		return
	case report == nil:
		p.claimant.ObserveDeletion()
	default:
		p.claimant.Observe(p.world.now, report.Status)
	}
	p.step()
}

func (p *process) step() {
	if p.dead {
		return
	}
	w := p.world
	budgets, urgent := p.claimant.Step(w.now, p)
	p.budgets = budgets
	p.urgent = p.urgent || urgent
	polled := w.now.Sub(p.polledAt) >= loadInterval
	if w.now.Sub(p.sentAt) < minWriteInterval || (!p.urgent && !polled) {
		return
	}
	p.urgent = false
	p.polledAt = w.now
	load, starts := p.load()
	newLoad := polled && (starts != p.reportedStarts || !reflect.DeepEqual(load, p.reportedLoad) || w.now.Sub(p.reportedAt) >= heartbeat)
	if p.cutOff || (!newLoad && reflect.DeepEqual(budgets, p.written)) {
		return
	}
	sentAt, spec := w.now, v1alpha1.ConcurrencyReportSpec{Operator: p.kind.Operator, Role: p.role, ClusterBudgets: budgets, Controllers: load}
	p.sentAt = sentAt
	w.reportWrites++
	w.send(func() { w.applySpec(p, spec) }, func() {
		p.written = budgets
		p.reportedAt = sentAt
		p.reportedLoad = load
		p.reportedStarts = starts
		p.claimant.Wrote(w.now, sentAt, budgets)
	})
}

func (p *process) load() (reports []v1alpha1.ControllerReport, starts uint64) {
	for _, c := range p.controllers {
		report := v1alpha1.ControllerReport{Group: c.kind.Group, Kind: c.kind.Kind, Load: v1alpha1.Load{Running: int32(c.running)}}
		if c.blocked() > 0 {
			full, _ := c.firstFull()
			claim, _ := claimOn(full, &p.budgets)
			report.Load.Waiting = []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitBudget, Budget: claim.Policy, Count: 1}}
			report.Load.LongestWaiting.Key = strconv.FormatUint(c.starts, 10)
		}
		reports = append(reports, report)
		starts = starts + c.starts
	}
	return reports, starts
}

func (p *process) Enforce(allowances map[v1alpha1.BudgetSum]Allowance) {
	w, before := p.world, p.allowances
	p.allowances = allowances
	if maps.Equal(before, allowances) {
		return
	}
	for sum, allowance := range allowances {
		if allowance.Amount > before[sum].Amount {
			w.peakAllowed[sum] = max(w.peakAllowed[sum], w.total(func(p *process) int64 {
				return max(p.allowances[sum].Amount, p.runningUnder(sum))
			}))
		}
	}
	p.work()
}

// Measure counts a waiting job for one budget only, the first that is full, unless a share is zero.
func (p *process) Measure(sum v1alpha1.BudgetSum) (usage Usage) {
	for _, c := range p.controllers {
		if !slices.Contains(c.sums, sum) {
			continue
		}
		usage.Running = usage.Running + c.running
		usage.Starts = usage.Starts + c.starts
		if full, found := c.firstFull(); found && (full.Budget == sum.Budget || p.allowances[sum].Amount == 0) {
			usage.Blocked += c.blocked()
		}
	}
	return usage
}

func (p *process) runningUnder(sum v1alpha1.BudgetSum) (running int64) {
	for _, c := range p.controllers {
		if sum.Resource != v1alpha1.ResourceRate && slices.Contains(c.sums, sum) {
			running += c.running
		}
	}
	return running
}

func (p *process) allRunning() (running int64) {
	for _, c := range p.controllers {
		running += c.running
	}
	return running
}

// work lets the controllers take turns.
func (p *process) work() {
	for w := p.world; !p.dead; {
		var next *controller
		for _, c := range p.controllers {
			if _, full := c.firstFull(); !full && c.blocked() > 0 && (next == nil || c.lastStart < next.lastStart) {
				next = c
			}
		}
		if next == nil {
			return
		}
		next.backlog--
		next.starts++
		p.lastTurn++
		next.lastStart = p.lastTurn
		next.begin(next.jobTime/2 + w.upTo(next.jobTime))
		for _, sum := range next.sums {
			w.peak[sum] = max(w.peak[sum], w.total(func(p *process) int64 { return p.runningUnder(sum) }))
		}
	}
}

func (p *process) state() v1alpha1.ClaimState { return p.budgets.Claims[0].State }

func (c *controller) add(jobs int64) {
	c.backlog += jobs
	c.process.work()
}

// blocked is the number of jobs that would start if the controller were under no budget.
func (c *controller) blocked() int64 { return max(min(c.backlog, c.ownLimit-c.running), 0) }

func (c *controller) firstFull() (full v1alpha1.BudgetSum, found bool) {
	for _, sum := range c.sums {
		if c.process.runningUnder(sum) >= c.process.allowances[sum].Amount {
			return sum, true
		}
	}
	return full, false
}

func (c *controller) begin(duration time.Duration) {
	c.running++
	c.process.world.after(duration, func() {
		c.running--
		c.process.work()
	})
}
