package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
)

// expectation is the operator's own resolution for a controller, arranged by policy.
type expectation struct {
	kind    schema.GroupVersionKind
	ceiling int32
	capped  bool
	matched []*policy.Policy
	// contests holds the decisions that each policy wins or loses.
	contests map[*policy.Policy][]*policy.Decision
}

func expect(policies []*policy.Policy, controller *policy.Controller, now time.Time) *expectation {
	resolution := policy.Resolve(policies, controller, now)
	e := &expectation{
		kind: controller.Kind, ceiling: controller.Ceiling, capped: resolution.Capped, matched: resolution.Matched,
		contests: make(map[*policy.Policy][]*policy.Decision, len(resolution.Matched)),
	}
	enter := func(decision *policy.Decision) {
		e.contests[decision.Winner] = append(e.contests[decision.Winner], decision)
		for _, loser := range decision.Losers {
			e.contests[loser] = append(e.contests[loser], decision)
		}
	}
	for i := range resolution.Decisions {
		enter(&resolution.Decisions[i])
	}
	for i := range resolution.Budgets {
		enter(&resolution.Budgets[i].Decision)
	}
	return e
}

// process is a report, indexed by policy.
type process struct {
	*inventory.Report

	applied map[types.UID]*v1alpha1.AppliedPolicy
	skipped map[string]*v1alpha1.SkippedPolicy
	budgets map[string]bool
}

func newProcess(report *inventory.Report) *process {
	p := &process{
		Report:  report,
		applied: make(map[types.UID]*v1alpha1.AppliedPolicy, len(report.Spec.Policies)),
		skipped: map[string]*v1alpha1.SkippedPolicy{},
		budgets: map[string]bool{},
	}
	for i, applied := range report.Spec.Policies {
		p.applied[applied.UID] = &report.Spec.Policies[i]
	}
	for i, skipped := range report.Spec.SkippedPolicies {
		p.skipped[skipped.Name] = &report.Spec.SkippedPolicies[i]
	}
	for _, budget := range report.Spec.Budgets {
		p.budgets[budget.Policy] = true
	}
	return p
}

func (pr *process) String() string {
	return fmt.Sprintf("%q (report %s/%s)", pr.Spec.Operator, pr.Namespace, pr.Name)
}

// skips reports whether the process has refused this very generation.
func (pr *process) skips(p *policy.Policy) bool {
	skipped := pr.skipped[p.Name]
	return skipped != nil && skipped.PolicyVersion == p.PolicyVersion
}

// obstacle returns what keeps the policy from all of the process's controllers, or zero.
func (pr *process) obstacle(p *policy.Policy, found *finding) outcome {
	applied := pr.applied[p.UID]
	switch {
	case pr.skips(p):
		return found.explain(unsupported, func() string {
			return fmt.Sprintf("Operator %s skipped this generation: %s. Correct the policy, or upgrade that operator's Sluice library.",
				pr, sentence(pr.skipped[p.Name].Message))
		})
	case applied == nil || applied.Generation != p.Generation:
		return found.explain(pending, func() string {
			return fmt.Sprintf("Operator %s has not applied generation %d yet. %s", pr, p.Generation, pr.adviceOnWaiting())
		})
	case len(applied.UnknownSettings) > 0:
		return found.explain(unsupported, func() string {
			return fmt.Sprintf("Operator %s does not know %s, and applies the rest. Upgrade its Sluice library, or remove what it does not know.",
				pr, strings.Join(applied.UnknownSettings, ", "))
		})
	}
	return pr.outsideSum(p, found)
}

func (pr *process) adviceOnWaiting() string {
	if watch := pr.Spec.PolicyWatch; watch.State != v1alpha1.WatchWatching && watch.Message != "" {
		return fmt.Sprintf("It cannot read policies (%s): %s.", watch.State, sentence(watch.Message))
	}
	return "If this lasts, read that process's log. If the process has died, wait for its report to expire, or delete the report."
}

// judge compares what the replica reports with what is expected of it, and notes the causes.
func (r replica) judge(p *policy.Policy, expected *expectation, found *finding) outcome {
	if obstacle := r.process.obstacle(p, found); obstacle != 0 {
		return obstacle
	}
	contests := expected.contests[p]
	if len(contests) == 0 {
		return won // it unsets a budget that nothing sets, or sets only what this operator does not know
	}
	var result outcome
	for _, decision := range contests {
		result |= r.judgeSetting(p, decision, found)
	}
	if result&won != 0 && expected.capped && slices.ContainsFunc(contests, func(d *policy.Decision) bool {
		return d.Setting == v1alpha1.SettingMaxConcurrentReconciles && d.Winner == p && !d.Unset
	}) {
		result |= found.explain(capped, func() string {
			return fmt.Sprintf("The code of %s allows at most %d concurrent reconciles, so that is its limit. "+
				"Lower maxConcurrentReconciles to match, or ask its author to raise the ceiling.", r, expected.ceiling)
		})
	}
	return result
}

func (r replica) judgeSetting(p *policy.Policy, decision *policy.Decision, found *finding) outcome {
	setting, wins := decision.Setting, decision.Winner == p
	if refusal := r.refusalOf(setting); refusal != nil && wins && !decision.Unset {
		return found.explain(unsupported, func() string {
			return fmt.Sprintf("%s cannot work in %s: %s. Mend that, remove the setting, or narrow the target.",
				refusal.Setting, r, sentence(refusal.Message))
		})
	}
	source := r.sourceOf(setting)
	switch {
	case source != p.Name && r.process.skipped[source] != nil:
		// Only the process still knows that generation, so it has the last word.
		found.lostTo.add(source, setting, "is kept at its last usable generation")
		return lost
	case !r.agrees(p, decision, source):
		return found.explain(pending, func() string {
			return fmt.Sprintf("Operator %s has this generation, but has not caught up with another policy that sets %s. %s",
				r.process, setting, r.process.adviceOnWaiting())
		})
	case !wins:
		found.lostTo.add(decision.Winner.Name, setting, policy.Advantage(decision.Winner, p))
		return lost
	}
	for _, loser := range decision.Losers {
		found.beat.add(loser.Name, setting, "")
	}
	return won
}

// agrees reports whether the replica says, as the decision does, that the policy wins or that it loses.
func (r replica) agrees(p *policy.Policy, decision *policy.Decision, source string) bool {
	wins, abridged := decision.Winner == p, r.process.Spec.Abridged
	switch {
	case decision.Setting != v1alpha1.SettingBudget:
		return wins == (source == p.Name) || (abridged && len(r.controller.Sources) == 0)
	case abridged:
		return true
	case wins && decision.Unset:
		return !slices.ContainsFunc(decision.Losers, func(loser *policy.Policy) bool { return r.process.budgets[loser.Name] })
	default:
		return wins == r.process.budgets[p.Name]
	}
}

func (r replica) sourceOf(setting v1alpha1.Setting) string {
	for _, source := range r.controller.Sources {
		if slices.Contains(source.Settings, setting) {
			return source.Policy
		}
	}
	return ""
}

// refusalOf returns the replica's objection to the setting, or to one of its fields.
func (r replica) refusalOf(setting v1alpha1.Setting) *v1alpha1.UnsupportedSetting {
	for i, refusal := range r.controller.Unsupported {
		if refusal.Setting == setting || strings.HasPrefix(string(refusal.Setting), string(setting)+".") {
			return &r.controller.Unsupported[i]
		}
	}
	return nil
}

func (r replica) String() string {
	return fmt.Sprintf("controller %q of operator %q", r.controller.Name, r.process.Spec.Operator)
}

// sentence readies a process's words for a full stop.
func sentence(text string) string {
	return strings.TrimRight(text, ". ")
}
