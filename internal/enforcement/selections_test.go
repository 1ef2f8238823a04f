package enforcement

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

// brief is the report of a process that lists its policies with objects in spec.selections alone.
func brief(policies []*policy.Policy) reportSpec {
	spec := reporttest.Spec("storage", policies, bucket)
	spec.Controllers[0].ObjectSources = nil
	spec.Policies = nil
	selecting := slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return p.Spec.Target.Objects == nil })
	overridden := policy.OverriddenForObjects(selecting)
	for _, p := range policies {
		if p.Spec.Target.Objects != nil {
			AddSelection(&spec, p.PolicyVersion)
		}
		if p.Spec.Target.Objects == nil || overridden[p] != nil {
			spec.Policies = append(spec.Policies, v1alpha1.AppliedPolicy{PolicyVersion: p.PolicyVersion, OverriddenSettings: overridden[p]})
		}
	}
	return spec
}

func drawPolicy(t *rapid.T, name string) *policy.Policy {
	const web = "target: {group: example.com, kind: Bucket, objects: {namespaces: [web]}}, "
	return newPolicy(name, fmt.Sprintf("%s priority: %d, %s",
		rapid.SampledFrom([]string{buckets, shop, shop, web}).Draw(t, "target"),
		rapid.IntRange(0, 2).Draw(t, "priority"),
		rapid.SampledFrom([]string{
			"paused: true", "paused: false", "unset: [paused]", "maxInFlightAsync: 1", "paused: true, maxInFlightAsync: 2",
		}).Draw(t, "settings")))
}

func drawPolicies(t *rapid.T) (policies []*policy.Policy) {
	for i := range rapid.IntRange(1, 4).Draw(t, "count") {
		policies = append(policies, drawPolicy(t, fmt.Sprint("p", i)))
	}
	return policies
}

func TestABriefReportGetsTheVerdictsOfOneInFullAlsoBesideIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		policies := drawPolicies(t)
		full := reporttest.Spec("storage", policies, bucket)
		for i, p := range policies {
			rivals := slices.Delete(slices.Clone(policies), i, i+1)
			wanted := verdictOn(p, rivals, full)
			g.Expect(wanted.Pending).To(BeFalse())
			g.Expect(verdictOn(p, rivals, brief(policies))).To(Equal(wanted))
			g.Expect(verdictOn(p, rivals, brief(policies), full)).To(Equal(wanted))
		}
	})
}

func TestABriefReportThatIsBehindIsPendingWhereverOneInFullIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policies := drawPolicies(t)
		seen := slices.Clone(policies)
		switch last := len(seen) - 1; rapid.SampledFrom([]string{"creation", "deletion", "edit"}).Draw(t, "missed") {
		case "creation":
			seen = seen[:last]
		case "deletion":
			seen = append(seen, drawPolicy(t, "deleted"))
		default:
			seen[last] = drawPolicy(t, seen[last].Name)
			seen[last].Generation = 1
		}
		for i, p := range policies {
			rivals := slices.Delete(slices.Clone(policies), i, i+1)
			if verdict := verdictOn(p, rivals, brief(seen)); !verdict.Pending {
				NewWithT(t).Expect(verdict).To(Equal(verdictOn(p, rivals, reporttest.Spec("storage", seen, bucket))), p.Name)
			}
		}
	})
}

func TestAChangeOfOneSelectionLeavesTheOthersEnforced(t *testing.T) {
	g := NewWithT(t)
	mine := newPolicy("mine", shop+"paused: true, maxInFlightAsync: 1")
	other := newPolicy("other", "target: {group: example.com, kind: Bucket, objects: {namespaces: [web]}}, priority: 1, paused: true")
	g.Expect(verdictOn(mine, nil, brief([]*policy.Policy{mine, other})).Reason).To(Equal(v1alpha1.ReasonEnforced))
	g.Expect(verdictOn(mine, []*policy.Policy{other}, brief([]*policy.Policy{mine})).Reason).To(Equal(v1alpha1.ReasonEnforced))
}

func TestASelectionIsFoundByItsUIDAtItsGenerationOrALaterOne(t *testing.T) {
	g := NewWithT(t)
	p := newPolicy("mine", shop+"paused: true")
	report := reports(brief([]*policy.Policy{p}))[0]
	g.Expect(report.Spec.Selections).To(Equal(map[string]int64{"4MFdP99o": 2}))
	g.Expect(StillApplies(report, p.PolicyVersion)).To(BeTrue())
	g.Expect(StillApplies(report, rivalVersion)).To(BeFalse())
	for generation, found := range map[int64]bool{1: true, 2: true, 3: false} {
		version := v1alpha1.PolicyVersion{Name: p.Name, UID: p.UID, Generation: generation}
		g.Expect(Applied(report, version) != nil).To(Equal(found))
	}
}

func TestAPauseLosesToAStrongerResumeOfOtherObjects(t *testing.T) {
	pause := newPolicy("pause", shop+"paused: true")
	for objects, want := range map[string]string{
		"namespaces: [shop, web]":             v1alpha1.ReasonOverridden,
		"namespaces: [shop], names: [canary]": v1alpha1.ReasonPartlyOverridden,
		"namespaces: [web]":                   v1alpha1.ReasonEnforced,
	} {
		g := NewWithT(t)
		resume := newPolicy("resume", "target: {group: example.com, kind: Bucket, objects: {"+objects+"}}, priority: 1, paused: false")
		both := []*policy.Policy{pause, resume}
		for _, report := range []reportSpec{reporttest.Spec("storage", both, bucket), brief(both)} {
			g.Expect(verdictOn(pause, both[1:], report).Reason).To(Equal(want), objects)
			g.Expect(verdictOn(resume, both[:1], report).Reason).To(Equal(v1alpha1.ReasonEnforced), objects)
		}
	}
}
