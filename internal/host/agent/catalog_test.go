package agent

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// refusing is a controller that cannot support some settings.
type refusing struct {
	Controller

	settings []v1alpha1.UnsupportedSetting
}

func (r *refusing) Unsupported(Needs) []v1alpha1.UnsupportedSetting { return r.settings }

func memberOfKind(kind string) *member {
	m := &member{controller: &refusing{}, identity: policy.Controller{Name: kind, Kind: schema.GroupVersionKind{Kind: kind}}}
	m.plan = planFor(&m.identity, nil)
	return m
}

// parsed is a policy from the inside of its spec, in YAML's flow style.
func parsed(name, spec string) *policy.Policy {
	p := &policy.Policy{PolicyVersion: v1alpha1.PolicyVersion{Name: name, UID: types.UID("uid-" + name)}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

// replan applies the policies, and returns the kinds of the members that got a new plan.
func (c *catalog) replan(policies []*policy.Policy, members ...*member) (kinds []string) {
	c.update(policies, time.Now())
	for _, m := range members {
		if next := c.planFor(m); next != m.plan {
			m.plan = next
			kinds = append(kinds, m.identity.Kind.Kind)
		}
	}
	return kinds
}

func TestAChangeReplansOnlyTheControllersThatItConcernsAndResolvesNoIdleSelection(t *testing.T) {
	g := NewWithT(t)
	var c catalog
	pods := memberOfKind("Pod")
	secrets := memberOfKind("Secret")
	var policies []*policy.Policy
	for i := range 100 {
		policies = append(policies, parsed(fmt.Sprint("team-", i), fmt.Sprintf(`target: {group: "*", kind: "*", objects: {namespaces: [ns%d]}}, maxInFlightAsync: 1`, i)))
	}
	g.Expect(c.replan(policies, pods, secrets)).To(ConsistOf("Pod", "Secret"))
	selector := pods.plan.needs.Selector
	g.Expect(secrets.plan.needs.Selector).To(BeIdenticalTo(selector))
	g.Expect(selector.selections).To(BeEmpty())

	slices.Reverse(policies)
	g.Expect(c.replan(policies, pods, secrets)).To(BeEmpty())
	g.Expect(c.replan(append(policies, parsed("pods", "target: {kind: Pod}, maxInFlightAsync: 5")), pods, secrets)).To(ConsistOf("Pod"))
	g.Expect(c.replan(policies, pods, secrets)).To(ConsistOf("Pod"))
	g.Expect(pods.plan.needs.Selector).To(BeIdenticalTo(selector), "its keys need no new look")

	kept := selector.Select(policy.Object{Namespace: "ns1"})
	g.Expect(kept.Caps).To(HaveLen(1))
	policies = policies[1:]
	g.Expect(c.replan(policies, pods, secrets)).To(ConsistOf("Pod", "Secret"))
	g.Expect(pods.plan.needs.Selector.Select(policy.Object{Namespace: "ns1"})).To(BeIdenticalTo(kept), "its keys keep their places")

	secrets.controller = &refusing{settings: []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingObjects, Message: "no"}}}
	g.Expect(c.replan(policies, pods, secrets)).To(ConsistOf("Secret"))
	g.Expect(secrets.plan.needs.Selector).To(BeNil())
	g.Expect(secrets.plan.limits.FairPriorities).To(BeFalse())
}

func drawPolicy(t *rapid.T, name string) *policy.Policy {
	return parsed(name, fmt.Sprintf("target: {%s%s}, priority: %d, %s",
		rapid.SampledFrom([]string{`group: "*", kind: "*"`, "kind: Pod", "kind: Secret"}).Draw(t, "controllers"),
		rapid.SampledFrom([]string{"", ", objects: {namespaces: [shop]}", ", objects: {names: [cart]}", ", objects: {namespaces: [web]}"}).Draw(t, "objects"),
		rapid.IntRange(0, 1).Draw(t, "priority"),
		rapid.SampledFrom([]string{"paused: true", "paused: false", "unset: [paused]", "maxInFlightAsync: 1", "maxInFlightAsync: 2"}).Draw(t, "setting")))
}

func TestASelectionIsWhatAllThePoliciesTogetherDecide(t *testing.T) {
	object := policy.Object{Namespace: "shop", Name: "cart"}
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		var c catalog
		members := []*member{memberOfKind("Pod"), memberOfKind("Secret"), memberOfKind("Node"), memberOfKind("Node")}
		members[3].identity.Defaults.Paused = ptr.To(true)
		members[3].plan = planFor(&members[3].identity, nil)
		policies := make([]*policy.Policy, 4)
		for i := range policies {
			policies[i] = drawPolicy(t, fmt.Sprint("p", i))
		}
		for range 4 {
			edited := rapid.IntRange(0, len(policies)-1).Draw(t, "edited")
			policies[edited] = drawPolicy(t, policies[edited].Name)
			c.replan(policies, members...)
			for _, m := range members {
				g.Expect(effectOfPlan(m.plan, object)).To(Equal(effectOfRules(policies, &m.identity, object)))
			}
		}
	})
}

// effect is what policies mean for one object.
type effect struct {
	Paused bool
	Caps   map[string]slots.Capacity
}

func effectOfPlan(p *plan, object policy.Object) effect {
	e := effect{Paused: p.limits.Paused, Caps: map[string]slots.Capacity{}}
	if p.needs.Selector == nil {
		return e
	}
	if selection := p.needs.Selector.Select(object); selection != nil {
		e.Paused = selection.PausedBy != "" || (e.Paused && !selection.Resumed)
		for _, limit := range selection.Caps {
			e.Caps[p.budgetPolicy(limit.ID)] = limit.Capacity
		}
	}
	return e
}

func effectOfRules(policies []*policy.Policy, controller *policy.Controller, object policy.Object) effect {
	resolution := policy.Resolve(policies, controller, time.Now())
	e := effect{Paused: ptr.Deref(controller.Defaults.Paused, false), Caps: map[string]slots.Capacity{}}
	if decision := resolution.DecidePaused(object); decision.Winner != nil && !decision.Unset {
		e.Paused = *decision.Winner.Spec.Paused
	}
	for _, rule := range resolution.ObjectRules {
		if rule.Limits.MaxInFlightAsync != nil && rule.Policy.Selects(object) {
			e.Caps[rule.Policy.Name] = capacityOf(&rule.Limits)
		}
	}
	return e
}
