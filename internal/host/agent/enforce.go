package agent

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/metrics"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// enforce applies the policies to every controller, and only then makes them visible to reports.
// While waiting for the first list, queues get no limits and so start nothing. It sets the alarm for
// the next expiry, opening or closing.
func (a *Agent) enforce(policies policySet, waiting bool) {
	now := time.Now()
	a.catalog.update(policies.valid, now)

	members := a.currentMembers()
	plans := make(map[Controller]*plan, len(members))
	limits := make(map[limiter.Tunable]limiter.Limits, len(members))
	var changed []Queue
	regroups := false
	for i := range members {
		m := &members[i]
		// Read the queue first, so that it never gets limits for an older kind, or that Prepare has not seen.
		queue := m.controller.Queue()
		m.identity.Kind = m.controller.Kind()
		next := a.catalog.planFor(m)
		plans[m.controller] = next
		if next != m.plan {
			a.logChange(m, next)
			next.lastChange = m.noteChange(next)
		}
		if next != m.plan && queue != nil {
			changed = append(changed, queue)
			regroups = regroups || next.needs.Selector != m.plan.needs.Selector || next.needs.Tenancy != m.plan.needs.Tenancy
		}
		if queue != nil && !waiting {
			limits[queue] = next.limits
		}
	}
	resume := func() {}
	if regroups {
		// Between the new groups and the new limits, a key might be under neither pause. Running work
		// that changes its tenant also frees a slot for the other queues of its budget.
		resume = suspend(changed)
	}
	for _, m := range members {
		m.controller.Prepare(plans[m.controller].needs)
	}
	a.cluster.apply(plans, limits)
	resume()
	a.logSelections(plans)
	a.publish(policies, members, plans)

	if slices.ContainsFunc(policies.valid, (*policy.Policy).Timed) {
		a.alarm.Set(now, policy.NextChange(policies.valid, now))
	} else {
		a.alarm.Stop()
	}
}

func suspend(queues []Queue) (resume func()) {
	var resumes []func()
	for _, queue := range queues {
		resumes = append(resumes, queue.Suspend())
	}
	return func() {
		for _, resume := range resumes {
			resume()
		}
	}
}

// publish makes the plans that are in force visible to reports.
func (a *Agent) publish(policies policySet, planned []member, plans map[Controller]*plan) {
	// A controller that has left and joined again since may have other defaults. It then has new metrics.
	byMetrics := make(map[*metrics.Controller]*plan, len(planned))
	for _, m := range planned {
		byMetrics[m.metrics] = plans[m.controller]
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.applied = policies
	a.windowsAt = a.catalog.changedAt
	for _, m := range a.members {
		if next := byMetrics[m.metrics]; next != nil {
			m.plan = next
			m.identity.Kind = next.kind
		}
	}
}

// logSelections logs the changes among the policies with objects once, and not for each controller.
func (a *Agent) logSelections(plans map[Controller]*plan) {
	used := map[*group]bool{}
	for _, p := range plans {
		for _, g := range p.groups {
			if g.hasObjects() {
				used[g] = true
			}
		}
	}
	if maps.Equal(used, a.catalog.used) {
		return
	}
	before := policiesByName(a.catalog.used)
	after := policiesByName(used)
	a.catalog.used = used
	applied := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool { return before[name] == after[name] })
	lifted := slices.DeleteFunc(slices.Sorted(maps.Keys(before)), func(name string) bool { return after[name] != nil })
	a.log.Info("Applying policies that select objects", "policies", applied, "lifted", lifted)
}

func policiesByName(groups map[*group]bool) map[string]*policy.Policy {
	byName := map[string]*policy.Policy{}
	for g := range groups {
		for _, p := range g.policies {
			byName[p.Name] = p
		}
	}
	return byName
}

// logChange logs only the policies that decide a setting. Hundreds of others may match.
func (a *Agent) logChange(m *member, next *plan) {
	if slices.Equal(m.plan.resolution.Matched, next.resolution.Matched) {
		return
	}
	deciding := winningPolicies(&next.resolution)
	if slices.Equal(winningPolicies(&m.plan.resolution), deciding) {
		return
	}
	names := make([]string, len(deciding))
	for i, p := range deciding {
		names[i] = p.Name
	}
	a.log.Info("Applying policies", "controller", m.identity.Name, "policies", names, "limits", describeLimits(&next.resolution.Limits))
}

func winningPolicies(resolution *policy.Resolution) []*policy.Policy {
	return slices.DeleteFunc(slices.Clone(resolution.Matched), func(p *policy.Policy) bool {
		return !slices.ContainsFunc(resolution.Decisions, func(d policy.Decision) bool { return d.Winner == p }) &&
			!slices.ContainsFunc(resolution.Budgets, func(d policy.BudgetDecision) bool { return d.Winner == p })
	})
}

func describeLimits(limits *v1alpha1.Limits) []string {
	var described []string
	for _, value := range policy.Values(limits) {
		described = append(described, string(value.Setting)+": "+value.Text)
	}
	return described
}
