package enforcement

import (
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// expectation is what the precedence rules say of one controller, arranged by policy.
type expectation struct {
	// matched includes those that are outside their windows, which decide nothing.
	matched []*policy.Policy
	// decisions holds those that each policy wins or loses.
	decisions map[*policy.Policy][]*decision
	// capped is the policy that asks for more concurrency than the ceiling allows, or nil.
	capped *policy.Policy
	// serial is that of policy.Resolution.
	serial bool
	// concurrency is the most reconciles that the controller may run, or zero if that is not known.
	concurrency int32
}

// decision is about a limit, a budget or a setting for some objects.
type decision struct {
	*policy.Decision

	// scope is set for a budget.
	scope      v1alpha1.BudgetScope
	forObjects bool
	// loss is the zero value unless the winner of paused for its objects loses it to a policy with other objects.
	loss policy.PauseLoss
}

func expect(policies []*policy.Policy, controller *policy.Controller, now time.Time) *expectation {
	resolution := policy.Resolve(policies, controller, now)
	e := &expectation{
		matched:   slices.Concat(resolution.Matched, resolution.Scheduled),
		decisions: make(map[*policy.Policy][]*decision, len(resolution.Matched)),
	}
	e.serial = resolution.Serial
	_, e.concurrency = policy.Concurrency(&resolution.Limits)
	add := func(d *decision) {
		e.decisions[d.Winner] = append(e.decisions[d.Winner], d)
		for _, loser := range d.Losers {
			e.decisions[loser] = append(e.decisions[loser], d)
		}
	}
	for i := range resolution.Decisions {
		d := &resolution.Decisions[i]
		add(&decision{Decision: d})
		if resolution.Caps(d.Setting) && !d.Unset {
			e.capped = d.Winner
		}
	}
	for i := range resolution.Budgets {
		add(&decision{Decision: &resolution.Budgets[i].Decision, scope: resolution.Budgets[i].Key.Scope})
	}
	losses := resolution.PauseLosses()
	for i := range resolution.ObjectDecisions {
		d := &decision{Decision: &resolution.ObjectDecisions[i].Decision, forObjects: true}
		if d.Setting == v1alpha1.SettingPaused {
			d.loss = losses[d.Winner]
		}
		add(d)
	}
	return e
}

// Prediction is what a policy would decide in some controllers, once their processes have applied it.
type Prediction struct {
	// Matched is true if the policy is unexpired, and its target selects one of them.
	Matched bool
	// Won holds the settings that it decides somewhere.
	Won []v1alpha1.Setting
	// Lost says where stronger policies decide its settings.
	Lost []Loss
	// Capped are the controllers whose ceiling is under the concurrency that it sets.
	Capped []*policy.Controller
	// Serial are those with one worker in their code, which it does not raise because it does not name them.
	Serial []*policy.Controller
	// Unreachable are the controllers whose own concurrency is under its cap for some objects.
	Unreachable []*policy.Controller
}

// Loss is a setting that a stronger policy decides in some controllers.
type Loss struct {
	Setting     v1alpha1.Setting
	Winner      *policy.Policy
	Controllers []*policy.Controller
}

// Predict applies the precedence rules to p, which must be one of the policies. For one that is
// outside its windows, it looks ahead to the next.
func Predict(p *policy.Policy, policies []*policy.Policy, controllers []*policy.Controller, now time.Time) Prediction {
	var result Prediction
	now = p.NextApplies(now)
	expectations := newExpectations(policies, now)
	for _, controller := range controllers {
		if p.Expired(now) || !policy.Matches(&p.Spec.Target, controller) {
			continue
		}
		result.Matched = true
		expected := expectations.of(controller)
		if expected.capped == p && expected.serial {
			result.Serial = append(result.Serial, controller)
		} else if expected.capped == p {
			result.Capped = append(result.Capped, controller)
		}
		if _, asked := policy.Concurrency(&p.Spec.Limits); p.Spec.Target.Objects != nil && expected.concurrency > 0 && asked > expected.concurrency {
			result.Unreachable = append(result.Unreachable, controller)
		}
		for _, d := range expected.decisions[p] {
			result.add(p, d, controller)
		}
	}
	return result
}

func (p *Prediction) add(own *policy.Policy, d *decision, controller *policy.Controller) {
	if d.Winner != own {
		p.addLoss(d.Setting, d.Winner, controller)
		return
	}
	if d.loss.Winner != nil {
		p.addLoss(d.Setting, d.loss.Winner, controller)
	}
	if !d.loss.Whole && !slices.Contains(p.Won, d.Setting) {
		p.Won = append(p.Won, d.Setting)
	}
}

func (p *Prediction) addLoss(setting v1alpha1.Setting, winner *policy.Policy, controller *policy.Controller) {
	i := slices.IndexFunc(p.Lost, func(l Loss) bool { return l.Setting == setting && l.Winner == winner })
	if i < 0 {
		i = len(p.Lost)
		p.Lost = append(p.Lost, Loss{Setting: setting, Winner: winner})
	}
	p.Lost[i].Controllers = append(p.Lost[i].Controllers, controller)
}
