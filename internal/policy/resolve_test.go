package policy_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

var now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

const onBuckets = "target: {group: s3.aws.upbound.io, kind: Bucket}, "

func buckets() *policy.Controller {
	return &policy.Controller{
		Operator: "provider", Namespace: "team-a", Name: "managed/bucket, kind=bucket",
		Kind:     schema.GroupVersionKind{Group: "s3.aws.upbound.io", Version: "v1", Kind: "Bucket"},
		Defaults: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](2)},
	}
}

func parse(name, spec string) *policy.Policy {
	p := &policy.Policy{PolicyVersion: v1alpha1.PolicyVersion{Name: name}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

func spelled(limits v1alpha1.Limits) []string {
	var lines []string
	for _, value := range policy.Values(&limits) {
		lines = append(lines, fmt.Sprint(value.Setting, ": ", value.Text))
	}
	return lines
}

func resolve(controller *policy.Controller, policies ...*policy.Policy) policy.Resolution {
	return policy.Resolve(policies, controller, now)
}

func TestATargetSelectsByEachOfItsFields(t *testing.T) {
	for target, want := range map[string]bool{
		`group: s3.aws.upbound.io, kind: Bucket`:                           true,
		`group: s3.aws.upbound.io, kind: bucket`:                           false,
		`kind: Bucket`:                                                     false,
		`kind: "*"`:                                                        false,
		`group: "*", kind: "*"`:                                            true,
		`group: "*.aws.upbound.io", kind: "*"`:                             true,
		`group: "*.upbound.io", kind: Bucket`:                              true,
		`group: "*.s3.aws.upbound.io", kind: Bucket`:                       false,
		`group: "*.ws.upbound.io", kind: Bucket`:                           false,
		`group: "*", kind: "*", version: v1`:                               true,
		`group: "*", kind: "*", version: v2`:                               false,
		`group: "*", kind: "*", operator: provider`:                        true,
		`group: "*", kind: "*", operator: other`:                           false,
		`group: "*", kind: "*", controller: "managed/bucket, kind=bucket"`: true,
		`group: "*", kind: "*", operatorNamespace: team-a`:                 true,
		`group: "*", kind: "*", operatorNamespace: team-b`:                 false,
		`group: "*", kind: "*", controller: managed/bucket`:                false,
	} {
		NewWithT(t).Expect(policy.Matches(&parse("p", "target: {"+target+"}").Spec.Target, buckets())).To(Equal(want), target)
	}
}

func TestEachTieBreakerOutranksAllAfterIt(t *testing.T) {
	g := NewWithT(t)
	// Each spec has one advantage over the next, which has every lesser one.
	specs := []string{
		`priority: 1, target: {group: "*", kind: "*"}`,
		`target: {group: "*", kind: "*", objects: {names: [n1]}}`,
		`target: {group: "*", kind: "*", objects: {selector: {matchLabels: {k: v}}}}`,
		`target: {group: "*", kind: "*", objects: {namespaces: [n1]}}`,
		`target: {group: "*", kind: "*", controller: c}`,
		`target: {group: "*", kind: Bucket}`,
		`target: {group: a.io, kind: "*"}`,
		`target: {group: "*.aws.upbound.io", kind: "*"}`,
		`target: {group: "*.upbound.io", kind: "*"}`,
		`target: {group: "*", kind: "*", operator: o}`,
		`target: {group: "*", kind: "*", operatorNamespace: n1}`,
		`target: {group: "*", kind: "*", version: v1}`,
		`target: {group: "*", kind: "*"}`,
	}
	var reasons []string
	for i := range len(specs) - 1 {
		stronger := parse("z", specs[i])
		stronger.Created = now
		for _, spec := range specs[i+1:] {
			g.Expect(policy.Compare(stronger, parse("a", spec))).To(BeNumerically("<", 0), "%s against %s", specs[i], spec)
		}
		reasons = append(reasons, policy.Advantage(stronger, parse("a", specs[i+1])))
	}
	older, younger := parse("z", specs[0]), parse("a", specs[0])
	younger.Created = now
	g.Expect(policy.Compare(older, younger)).To(BeNumerically("<", 0))
	g.Expect(policy.Compare(parse("a", specs[0]), older)).To(BeNumerically("<", 0))
	g.Expect(append(reasons, policy.Advantage(older, younger), policy.Advantage(parse("a", specs[0]), older))).To(Equal([]string{
		"has a higher priority", "selects by name", "selects by label", "selects objects",
		"names a controller", "names a kind", "has a narrower group", "has a narrower group",
		"has a narrower group", "names an operator", "names the operator's namespace", "names a version", "is older", "comes first by name",
	}))
}

func TestBackoffAndAsyncAreInheritedByFieldAndOtherBlocksWhole(t *testing.T) {
	g := NewWithT(t)
	weak := parse("weak", onBuckets+`paused: true, minInterval: 1s, async: {timeout: 1h}, backoff: {baseDelay: 1s, maxDelay: 1m},
		rateLimit: {count: 5, per: 1m, burst: 9}`)
	strong := parse("strong", onBuckets+`priority: 1, paused: false, minInterval: 0s, async: {whenFull: HoldQueue},
		backoff: {maxDelay: 5m}, rateLimit: {count: 7}`)
	before := weak.Spec.DeepCopy()

	resolution := resolve(buckets(), weak, strong)
	g.Expect(spelled(resolution.Limits)).To(Equal([]string{
		"paused: false", "maxConcurrentReconciles: 2", "async.timeout: 1h", "async.whenFull: HoldQueue",
		"backoff.baseDelay: 1s", "backoff.maxDelay: 5m", "minInterval: 0s", "rateLimit: 7 per 1s",
	}))
	g.Expect(resolution.Decisions[0]).To(Equal(policy.Decision{Setting: "paused", Winner: strong, Losers: []*policy.Policy{weak}}))
	g.Expect(resolution.Sources()[1]).To(Equal(v1alpha1.LimitSource{Policy: "weak", Settings: []v1alpha1.Setting{"async.timeout", "backoff.baseDelay"}}))
	g.Expect(&weak.Spec).To(Equal(before), "resolving changes no policy")
}

func TestUnsetGoesBackToTheCodeWhateverWeakerPoliciesSay(t *testing.T) {
	weak := parse("weak", onBuckets+`maxConcurrentReconciles: 9, maxInFlightAsync: 4, backoff: {baseDelay: 1s, maxDelay: 1m}`)
	middle := parse("middle", onBuckets+`priority: 1, backoff: {maxDelay: 2m}, unset: [maxConcurrentReconciles, maxInFlightAsync, backoff]`)
	strong := parse("strong", onBuckets+`priority: 2, maxInFlightAsync: 5`)
	NewWithT(t).Expect(spelled(resolve(buckets(), weak, middle, strong).Limits)).To(Equal([]string{
		"maxConcurrentReconciles: 2", "maxInFlightAsync: 5", "backoff.maxDelay: 2m",
	}))
}

func TestAPolicyStopsApplyingWhenItExpires(t *testing.T) {
	g := NewWithT(t)
	policies := []*policy.Policy{
		parse("over", onBuckets+`priority: 2, maxConcurrentReconciles: 7, expiresAt: "2027-01-01T00:00:00Z"`),
		parse("later", onBuckets+`maxConcurrentReconciles: 8, expiresAt: "2027-01-02T00:00:00Z"`),
		parse("soon", onBuckets+`priority: 1, maxConcurrentReconciles: 9, expiresAt: "2027-01-01T00:00:01Z"`),
	}
	g.Expect(spelled(resolve(buckets(), policies...).Limits)).To(ConsistOf("maxConcurrentReconciles: 9"))
	next := policy.NextChange(policies, now)
	g.Expect(next).To(BeTemporally("==", now.Add(time.Second)))
}

func TestNoPolicyPassesTheCeiling(t *testing.T) {
	g, controller := NewWithT(t), buckets()
	controller.Ceiling = 4
	for asked, capped := range map[int]bool{4: false, 5: true} {
		resolution := resolve(controller, parse("p", fmt.Sprint(onBuckets, "maxConcurrentReconciles: ", asked)))
		g.Expect(spelled(resolution.Limits)).To(ConsistOf("maxConcurrentReconciles: 4"))
		g.Expect(resolution.Capped).To(Equal(capped))
	}
}

func budgetsOf(resolution policy.Resolution) []int32 {
	var sums []int32
	for _, decision := range resolution.Budgets {
		if decision.Budget != nil {
			sums = append(sums, *decision.Budget.MaxInFlightAsync)
		}
	}
	return sums
}

func TestBudgetsCompeteOnlyWithTheSameTargetAndScope(t *testing.T) {
	g := NewWithT(t)
	policies := []*policy.Policy{
		parse("tight", onBuckets+`budget: {maxInFlightAsync: 1}`),
		parse("emergency", onBuckets+`priority: 1, budget: {scope: Process, maxInFlightAsync: 2}`),
		parse("tenant", onBuckets+`budget: {scope: Tenant, maxInFlightAsync: 3}`),
		parse("wide", `target: {group: "*", kind: "*"}, budget: {maxInFlightAsync: 4}`),
	}
	g.Expect(budgetsOf(resolve(buckets(), policies...))).To(ConsistOf(int32(2), int32(3), int32(4)))
	policies = append(policies, parse("lift", onBuckets+`priority: 2, unset: [budget]`))
	g.Expect(budgetsOf(resolve(buckets(), policies...))).To(ConsistOf(int32(4)))
}

func TestAPolicyReplacesTheCodesBudgetByNamingItsOperator(t *testing.T) {
	g, controller := NewWithT(t), buckets()
	controller.DefaultBudget = &v1alpha1.Budget{MaxInFlightAsync: ptr.To[int32](1)}
	const own = `target: {group: "*", kind: "*", operator: provider}, `
	replaces, beside := parse("own", own+`budget: {maxInFlightAsync: 2}`), parse("other", onBuckets+`budget: {maxInFlightAsync: 3}`)
	g.Expect(budgetsOf(resolve(controller, beside))).To(ConsistOf(int32(1), int32(3)))
	g.Expect(budgetsOf(resolve(controller, replaces))).To(ConsistOf(int32(2)))
	g.Expect(budgetsOf(resolve(controller, replaces, parse("back", own+`priority: 1, unset: [budget]`)))).To(ConsistOf(int32(1)))
}

func TestAutoConcurrencyAndAFixedLimitAreOneSettingForPrecedence(t *testing.T) {
	g, controller := NewWithT(t), buckets()
	at := func(priority int, setting string) *policy.Policy {
		return parse(fmt.Sprint("p", priority), fmt.Sprint(onBuckets, "priority: ", priority, ", ", setting))
	}
	const fixed, auto = "maxConcurrentReconciles: 8", "autoConcurrency: {max: 64}"
	weak, strong := at(1, fixed), at(2, auto)
	resolution := resolve(controller, weak, strong)
	g.Expect(spelled(resolution.Limits)).To(ConsistOf("maxConcurrentReconciles: 2", "autoConcurrency: 1 to 64"))
	g.Expect(resolution.Decisions).To(Equal([]policy.Decision{{Setting: "autoConcurrency", Winner: strong, Losers: []*policy.Policy{weak}}}))
	g.Expect(spelled(resolve(controller, at(1, auto), at(2, fixed)).Limits)).To(ConsistOf(fixed))
	g.Expect(spelled(resolve(controller, at(1, auto), at(2, "unset: [maxConcurrentReconciles]")).Limits)).To(ConsistOf("maxConcurrentReconciles: 2"))

	controller.Defaults.AutoConcurrency = &v1alpha1.AutoConcurrency{Max: 16}
	g.Expect(spelled(resolve(controller, at(1, fixed)).Limits)).To(ConsistOf(fixed))
	g.Expect(resolve(controller, at(1, fixed), at(2, "unset: [autoConcurrency]")).Limits).To(Equal(controller.Defaults))
}

func TestTheOrderOfPoliciesDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var policies []*policy.Policy
		for i := range rapid.IntRange(0, 6).Draw(t, "count") {
			policies = append(policies, parse(fmt.Sprint("p", i), fmt.Sprintf("priority: %d, target: {group: %q, kind: %q}, %s",
				rapid.IntRange(-1, 1).Draw(t, "priority"),
				rapid.SampledFrom([]string{"*", "*.upbound.io", "s3.aws.upbound.io", "apps"}).Draw(t, "group"),
				rapid.SampledFrom([]string{"*", "Bucket"}).Draw(t, "kind"),
				rapid.SampledFrom([]string{
					fmt.Sprint("maxInFlightAsync: ", i+1), "unset: [maxInFlightAsync, budget]", fmt.Sprintf("budget: {maxInFlightAsync: %d}", i+1),
				}).Draw(t, "setting"))))
		}
		shuffled := rapid.Permutation(policies).Draw(t, "order")
		NewWithT(t).Expect(resolve(buckets(), shuffled...)).To(Equal(resolve(buckets(), policies...)))
	})
}
