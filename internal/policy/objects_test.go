package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// onObjects is a policy for some buckets.
func onObjects(name, objects, settings string) *policy.Policy {
	return parse(name, "target: {group: s3.aws.upbound.io, kind: Bucket, objects: {"+objects+"}}, "+settings)
}

func rulesOf(resolution policy.Resolution) []string {
	var rules []string
	for _, rule := range resolution.ObjectRules {
		rules = append(rules, rule.Policy.Name+" "+strings.Join(spelled(rule.Limits), ", "))
	}
	return rules
}

func TestAPolicyWithObjectsLeavesTheControllersOwnLimitsAlone(t *testing.T) {
	g := NewWithT(t)
	resolution := resolve(buckets(), onObjects("shop", "namespaces: [shop]", "priority: 9, paused: true, maxConcurrentReconciles: 50"))
	g.Expect(resolution.Limits).To(Equal(buckets().Defaults))
	g.Expect(resolution.Sources()).To(BeEmpty())
	g.Expect(rulesOf(resolution)).To(Equal([]string{"shop paused: true, maxConcurrentReconciles: 50"}))
	g.Expect(resolution.ObjectSources()).To(Equal([]v1alpha1.LimitSource{{Policy: "shop", Settings: []v1alpha1.Setting{"paused", "maxConcurrentReconciles"}}}))
}

func TestCapsOfObjectsCompeteOnlyWithTheSameTarget(t *testing.T) {
	NewWithT(t).Expect(rulesOf(resolve(buckets(),
		onObjects("git", "namespaces: [a, b]", "maxConcurrentReconciles: 1, maxInFlightAsync: 2, rateLimit: {count: 3}"),
		onObjects("emergency", "namespaces: [b, a]", "priority: 1, maxConcurrentReconciles: 4, unset: [rateLimit]"),
		onObjects("beaten", "namespaces: [a, b]", "priority: -1, maxInFlightAsync: 5"),
		onObjects("other", "namespaces: [a]", "priority: -2, maxConcurrentReconciles: 6"),
		parse("wide", onBuckets+"priority: 9, maxConcurrentReconciles: 7"),
	))).To(Equal([]string{"emergency maxConcurrentReconciles: 4", "git maxInFlightAsync: 2", "other maxConcurrentReconciles: 6"}))
}

func TestACanaryPassesAWiderPauseUnlessThatHasAHigherPriority(t *testing.T) {
	g := NewWithT(t)
	canary, shop := onObjects("z", "namespaces: [shop], names: [checkout]", "paused: false"), onObjects("a", "namespaces: [shop]", "paused: true")
	wide := parse("wide", `target: {group: "*", kind: "*", controller: "managed/bucket, kind=bucket"}, paused: true`)
	g.Expect(rulesOf(resolve(buckets(), wide, shop, canary))).To(Equal([]string{"z paused: false", "a paused: true"}))
	g.Expect(rulesOf(resolve(buckets(), wide, onObjects("back", "names: [a]", "unset: [paused]")))).To(Equal([]string{"back paused: false"}))
	wide.Spec.Priority = 1
	g.Expect(rulesOf(resolve(buckets(), wide, shop, canary))).To(BeEmpty())
}

var (
	someWords   = rapid.SampledFrom([]string{"a", "b", "c"})
	someObjects = rapid.Custom(func(t *rapid.T) string {
		terms := []string{
			"namespaces: [" + rapid.SampledFrom([]string{"a", "a, b", "b, c"}).Draw(t, "namespaces") + "]",
			"names: [" + rapid.SampledFrom([]string{"a", "a, b", "b, c"}).Draw(t, "names") + "]",
			"selector: {" + rapid.SampledFrom([]string{
				"matchLabels: {a: b}", "matchLabels: {a: b, b: ''}", "matchExpressions: [{key: a, operator: In, values: [b, c, b]}]",
				"matchExpressions: [{key: a, operator: NotIn, values: [b]}]", "matchExpressions: [{key: b, operator: Exists}]",
				"matchLabels: {a: b}, matchExpressions: [{key: b, operator: DoesNotExist}]",
			}).Draw(t, "selector") + "}",
			fmt.Sprint("deleting: ", rapid.Bool().Draw(t, "deleting")),
		}
		return strings.Join(rapid.Permutation(terms).Draw(t, "order")[:rapid.IntRange(1, 4).Draw(t, "terms")], ", ")
	})
	someObject = rapid.Custom(func(t *rapid.T) policy.Object {
		return policy.Object{
			Namespace: someWords.Draw(t, "namespace"), Name: someWords.Draw(t, "name"), Deleting: rapid.Bool().Draw(t, "deleting"),
			Labels: rapid.MapOf(someWords, rapid.SampledFrom([]string{"", "b", "c"})).Draw(t, "labels"),
		}
	})
)

func TestLabelsAreSelectedAsKubernetesSelectsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		selector, object := onObjects("p", someObjects.Draw(t, "objects"), "").Spec.Target.Objects.Selector, someObject.Draw(t, "object")
		theirs, err := labels.Parse(strings.Join(policy.LabelTerms(selector), ","))
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		p := &policy.Policy{}
		p.Spec.Target.Objects = &v1alpha1.ObjectSelector{Selector: selector}
		g.Expect(p.Selects(object)).To(Equal(theirs.Matches(labels.Set(object.Labels))))
	})
}

func TestATargetThatCoversAnotherSelectsAllItsObjects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wide := onObjects("w", someObjects.Draw(t, "wide"), "")
		narrow := onObjects("n", someObjects.Draw(t, "narrow"), "")
		g, object := NewWithT(t), someObject.Draw(t, "object")
		g.Expect(policy.Covers(narrow.Spec.Target, *narrow.Spec.Target.DeepCopy())).To(BeTrue())
		if policy.Covers(wide.Spec.Target, narrow.Spec.Target) && narrow.Selects(object) {
			g.Expect(wide.Selects(object)).To(BeTrue())
		}
	})
}

// The library goes by the index and the rules, and the plugin by DecidePaused.
func TestTheIndexedRulesPauseWhatPrecedenceSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var policies []*policy.Policy
		for i := range rapid.IntRange(0, 6).Draw(t, "count") {
			p := onObjects(fmt.Sprint("p", i), someObjects.Draw(t, "objects"), fmt.Sprintf("priority: %d, %s", rapid.IntRange(0, 1).Draw(t, "priority"),
				rapid.SampledFrom([]string{"paused: true", "paused: false", "unset: [paused]", "maxInFlightAsync: 1"}).Draw(t, "setting")))
			if rapid.IntRange(0, 3).Draw(t, "wide") == 0 {
				p.Spec.Target.Objects = nil
			}
			policies = append(policies, p)
		}
		g, resolution, object := NewWithT(t), resolve(buckets(), policies...), someObject.Draw(t, "object")
		var deciding []*policy.Policy
		for _, rule := range resolution.ObjectRules {
			deciding = append(deciding, rule.Policy)
		}
		selecting := policy.NewObjectIndex(deciding).Selecting(object, nil)
		paused := resolution.Limits.Paused
		for i, rule := range slices.Backward(resolution.ObjectRules) {
			g.Expect(slices.Contains(selecting, i)).To(Equal(rule.Policy.Selects(object)))
			if slices.Contains(selecting, i) && rule.Limits.Paused != nil {
				paused = rule.Limits.Paused
			}
		}
		g.Expect(selecting).To(HaveExactElements(slices.Compact(slices.Sorted(slices.Values(selecting)))))
		decision := resolution.DecidePaused(object)
		g.Expect(paused != nil && *paused).To(Equal(decision.Winner != nil && !decision.Unset && *decision.Winner.Spec.Paused))
	})
}

// BenchmarkSelecting finds the one of 1,000 policies that selects an object by its label.
func BenchmarkSelecting(b *testing.B) {
	var policies []*policy.Policy
	for i := range 1000 {
		p := onObjects(fmt.Sprint("p", i), fmt.Sprintf("selector: {matchLabels: {team: t%d}}", i), "maxInFlightAsync: 1")
		policies = append(policies, policy.New(p.PolicyVersion, p.Created, p.Spec))
	}
	object := policy.Object{Namespace: "shop", Name: "checkout", Labels: map[string]string{"team": "t999", "tier": "batch"}}
	b.Run("with the index", func(b *testing.B) {
		index := policy.NewObjectIndex(policies)
		var found []int
		for b.Loop() {
			found = index.Selecting(object, found)
		}
	})
	b.Run("trying each", func(b *testing.B) {
		for b.Loop() {
			_ = slices.IndexFunc(policies, func(p *policy.Policy) bool { return p.Selects(object) })
		}
	})
}
