package agent

import (
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// longestSleep bounds how late an expiry is noticed if the wall clock is set forward.
const longestSleep = time.Minute

// enforce brings every controller in line with the policies, and only then lets reports say so.
// While waiting for the first list, queues get no limits and so start nothing. The result, if not
// nil, fires when a policy expires.
func (a *Agent) enforce(policies policySet, waiting bool) <-chan time.Time {
	// Before the plans, so that a policy which expires meanwhile is not missed.
	expiry, expires := policy.NextExpiry(policies.good, time.Now())

	members := a.currentMembers()
	plans := make(map[Controller]*plan, len(members))
	limits := make(map[limiter.Tunable]limiter.Limits, len(members))
	for i := range members {
		m := &members[i]
		next := planFor(&m.identity, policies.good)
		plans[m.controller] = next
		a.logChange(m, next)
		// Before Prepare, so that a queue which appears in between gets no limits unprepared.
		queue := m.controller.Queue()
		m.controller.Prepare(next.needs)
		if queue != nil && !waiting {
			limits[queue] = next.limits
		}
	}
	a.cluster.apply(plans, limits)

	a.mu.Lock()
	a.applied = policies
	for _, m := range a.members {
		if next := plans[m.controller]; next != nil {
			m.plan = next
		}
	}
	a.mu.Unlock()

	if !expires {
		return nil
	}
	return time.After(min(time.Until(expiry), longestSleep))
}

// logChange says nothing of policies that decide nothing, of which there may be hundreds.
func (a *Agent) logChange(m *member, next *plan) {
	if slices.Equal(m.plan.resolution.Matched, next.resolution.Matched) {
		return
	}
	deciding := winners(&next.resolution)
	if slices.Equal(winners(&m.plan.resolution), deciding) {
		return
	}
	names := make([]string, len(deciding))
	for i, p := range deciding {
		names[i] = p.Name
	}
	a.log.Info("Applying policies", "controller", m.identity.Name, "policies", names, "limits", spell(&next.resolution.Limits))
}

func winners(resolution *policy.Resolution) []*policy.Policy {
	return slices.DeleteFunc(slices.Clone(resolution.Matched), func(p *policy.Policy) bool {
		return !slices.ContainsFunc(resolution.Decisions, func(d policy.Decision) bool { return d.Winner == p }) &&
			!slices.ContainsFunc(resolution.Budgets, func(d policy.BudgetDecision) bool { return d.Winner == p })
	})
}

func spell(limits *v1alpha1.Limits) []string {
	var spelled []string
	for _, value := range policy.Values(limits) {
		spelled = append(spelled, string(value.Setting)+": "+value.Text)
	}
	return spelled
}
