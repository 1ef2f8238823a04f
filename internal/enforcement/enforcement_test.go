package enforcement

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

const (
	buckets = "target: {group: example.com, kind: Bucket}, "
	shop    = "target: {group: example.com, kind: Bucket, objects: {namespaces: [shop]}}, "
)

var (
	rivalVersion = v1alpha1.PolicyVersion{Name: "rival", UID: "uid-rival", Generation: 2}

	bucket = reporttest.Controller("example.com", "Bucket")
	queue  = reporttest.Controller("example.com", "Queue")
)

// newPolicy is generation 2 of a policy, from the inside of its spec in YAML's flow style.
func newPolicy(name, spec string) *policy.Policy {
	p := &policy.Policy{PolicyVersion: v1alpha1.PolicyVersion{Name: name, UID: types.UID("uid-" + name), Generation: 2}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

func reports(specs ...v1alpha1.ConcurrencyReportSpec) (all []*v1alpha1.ConcurrencyReport) {
	for i, spec := range specs {
		all = append(all, &v1alpha1.ConcurrencyReport{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprintf("pod-%d", i)}, Spec: spec})
	}
	return all
}

func verdictOn(p *policy.Policy, rivals []*policy.Policy, specs ...v1alpha1.ConcurrencyReportSpec) *Verdict {
	return Evaluate(append(rivals, p), reports(specs...), time.Now())[p]
}

type reportSpec = v1alpha1.ConcurrencyReportSpec

func abridge(a *reportSpec) {
	a.Abridged = true
	for i := range a.Controllers {
		a.Controllers[i].Sources = nil
	}
}

func refuse(setting v1alpha1.Setting) func(*reportSpec) {
	return func(a *reportSpec) {
		a.Controllers[0].Unsupported = []v1alpha1.UnsupportedSetting{{Setting: setting, Message: "call LimitAPICalls."}}
	}
}

// The policy "mine" and perhaps "rival" meet two replicas, of which the second may be odd.
var enforcedCases = []struct {
	name, mine, rival string
	// unseen is true if the second replica has not heard of the rival.
	unseen bool
	odd    func(*reportSpec)
	holds  bool
	reason string
	says   string
}{
	{name: "applied everywhere", mine: buckets + "paused: true", holds: true, reason: "Enforced", says: "In force in 1 controller."},
	{name: "a budget alone", mine: buckets + "budget: {maxInFlightAsync: 3}", holds: true, reason: "Enforced"},
	{name: "a setting taken back to the code", mine: buckets + "priority: 1, unset: [paused]", rival: buckets + "paused: true",
		holds: true, reason: "Enforced", says: `It overrides "rival" (paused).`},
	{name: "a budget lifted", mine: buckets + "priority: 1, unset: [budget]", rival: buckets + "budget: {maxInFlightAsync: 3}",
		holds: true, reason: "Enforced", says: `It overrides "rival" (budget).`},
	{name: "no budget to lift", mine: buckets + "unset: [budget]", holds: true, reason: "Enforced"},
	{name: "an expired rival", mine: buckets + "paused: true", rival: buckets + `priority: 1, paused: false, expiresAt: "2000-01-01T00:00:00Z"`,
		holds: true, reason: "Enforced"},
	{name: "budgets of two scopes", mine: buckets + "budget: {maxInFlightAsync: 3}",
		rival: buckets + "priority: 1, budget: {scope: Tenant, maxInFlightAsync: 1}", holds: true, reason: "Enforced"},

	{name: "over a ceiling", mine: buckets + "maxConcurrentReconciles: 8", odd: func(a *reportSpec) { a.Controllers[0].Ceiling = 4 },
		holds: true, reason: "Capped", says: "at most 4 concurrent reconciles, so that is its limit. Lower maxConcurrentReconciles"},
	{name: "at a ceiling", mine: buckets + "maxConcurrentReconciles: 4", odd: func(a *reportSpec) { a.Controllers[0].Ceiling = 4 },
		holds: true, reason: "Enforced"},
	{name: "another policy over a ceiling", mine: buckets + "paused: false", rival: buckets + "maxConcurrentReconciles: 8",
		odd: func(a *reportSpec) { a.Controllers[0].Ceiling = 4 }, holds: true, reason: "Enforced"},

	{name: "one setting lost", mine: buckets + "paused: true, minInterval: 1s", rival: buckets + "priority: 1, paused: false",
		holds: true, reason: "PartlyOverridden", says: `"rival" (paused), which has a higher priority. If it should win, raise its spec.priority`},
	{name: "one controller lost", mine: `target: {group: "*", kind: "*"}, paused: true`, rival: buckets + "paused: false",
		holds: true, reason: "PartlyOverridden", says: "which names a kind"},
	{name: "everything lost", mine: buckets + "paused: true", rival: buckets + "priority: 1, paused: false",
		reason: "Overridden", says: "raise its spec.priority"},
	{name: "a budget lost", mine: buckets + "budget: {maxInFlightAsync: 3}", rival: buckets + "priority: 1, unset: [budget]",
		reason: "Overridden", says: `"rival" (budget)`},

	{name: "a replica on an older generation", mine: buckets + "paused: true", odd: func(a *reportSpec) { a.Policies[0].Generation = 1 },
		reason: "Pending", says: `"storage" (report team/pod-1) has not applied generation 2 yet. If this lasts, read that process's log`},
	{name: "a replica on a deleted namesake", mine: buckets + "paused: true", odd: func(a *reportSpec) { a.Policies[0].UID = "gone" },
		reason: "Pending"},
	{name: "a replica that may not read policies", mine: buckets + "paused: true", odd: func(a *reportSpec) {
		a.Policies = nil
		a.PolicyWatch = v1alpha1.PolicyWatch{State: v1alpha1.WatchForbidden, Message: "bind sluice-policy-reader"}
	}, reason: "Pending", says: "(Forbidden): bind sluice-policy-reader."},
	{name: "a replica that obeys a deleted rival", mine: buckets + "paused: true",
		odd: func(a *reportSpec) { a.Controllers[0].Sources[0].Policy = "deleted" }, reason: "Pending", says: "another policy that sets paused"},
	{name: "a replica that lacks a new rival", mine: buckets + "paused: true", rival: buckets + "priority: 1, paused: false", unseen: true,
		reason: "Pending"},
	{name: "a replica without the budget", mine: buckets + "budget: {maxInFlightAsync: 3}", odd: func(a *reportSpec) { a.Budgets = nil },
		reason: "Pending"},
	{name: "a replica that keeps a lifted budget", mine: buckets + "priority: 1, unset: [budget]", rival: buckets + "budget: {maxInFlightAsync: 3}",
		odd: func(a *reportSpec) { a.Budgets = []v1alpha1.BudgetReport{{Policy: "rival"}} }, reason: "Pending"},

	{name: "skipped by a replica", mine: buckets + "paused: true", odd: func(a *reportSpec) {
		a.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: a.Policies[0].PolicyVersion, Message: "unknown field"}}
		a.Policies[0].Generation = 1
	}, reason: "Unsupported", says: "skipped this generation: unknown field. It keeps to generation 1. Correct the policy, or upgrade"},
	{name: "a rival skipped by a replica", mine: buckets + "paused: true", rival: buckets + "priority: 1, paused: false", unseen: true,
		odd: func(a *reportSpec) {
			a.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: rivalVersion}}
		}, holds: true, reason: "PartlyOverridden"},
	{name: "the last good generation of an invalid rival", mine: buckets + "paused: true", odd: func(a *reportSpec) {
		a.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: v1alpha1.PolicyVersion{Name: "broken"}}}
		a.Controllers[0].Sources[0].Policy = "broken"
	}, holds: true, reason: "PartlyOverridden", says: `"broken" (paused), which is kept at its last usable generation`},
	{name: "an older library", mine: buckets + "paused: true", odd: func(a *reportSpec) { a.Policies[0].UnknownSettings = []string{"adaptive"} },
		reason: "Unsupported", says: "does not know adaptive, and applies the rest. Upgrade"},
	{name: "a setting that cannot work", mine: buckets + "apiRateLimit: {count: 1}", odd: refuse("apiRateLimit"),
		reason: "Unsupported", says: `apiRateLimit cannot work in controller "bucket" of operator "storage": call LimitAPICalls. Fix`},
	{name: "a field that cannot work", mine: buckets + "tenancy: {by: Operator}", odd: refuse("tenancy.by"), reason: "Unsupported"},
	{name: "another policy's setting that cannot work", mine: buckets + "paused: true", rival: buckets + "apiRateLimit: {count: 1}",
		odd: refuse("apiRateLimit"), holds: true, reason: "Enforced"},

	{name: "a Tenant budget that cannot work", mine: buckets + "budget: {scope: Tenant, maxInFlightAsync: 1}", odd: refuse("budget"), reason: "Unsupported"},
	{name: "a Process budget beside one that cannot work", mine: buckets + "budget: {maxInFlightAsync: 3}",
		rival: buckets + "budget: {scope: Tenant, maxInFlightAsync: 1}", odd: refuse("budget"), holds: true, reason: "Enforced"},

	{name: "automatic concurrency over a fixed limit", mine: buckets + "maxConcurrentReconciles: 8", rival: buckets + "priority: 1, autoConcurrency: {max: 9}",
		reason: "Overridden", says: `"rival" (autoConcurrency)`},
	{name: "a replica that lacks a rival's automatic concurrency", mine: buckets + "maxConcurrentReconciles: 8",
		rival: buckets + "priority: 1, autoConcurrency: {max: 9}", unseen: true, reason: "Pending"},
	{name: "a replica that does not know a rival's automatic concurrency", mine: buckets + "maxConcurrentReconciles: 8",
		rival: buckets + "priority: 1, autoConcurrency: {max: 9}", unseen: true, odd: func(a *reportSpec) {
			a.Policies = append(a.Policies, v1alpha1.AppliedPolicy{PolicyVersion: rivalVersion, UnknownSettings: []string{"autoConcurrency"}})
		}, holds: true, reason: "PartlyOverridden"},
	{name: "automatic concurrency over a ceiling", mine: buckets + "autoConcurrency: {max: 9}", odd: func(a *reportSpec) { a.Controllers[0].Ceiling = 4 },
		holds: true, reason: "Capped", says: "Lower autoConcurrency"},

	{name: "some objects paused", mine: shop + "paused: true", holds: true, reason: "Enforced"},
	{name: "a cap of objects beside a stronger limit", mine: shop + "maxConcurrentReconciles: 8", rival: buckets + "priority: 1, maxConcurrentReconciles: 2",
		odd: func(a *reportSpec) { a.Controllers[0].Ceiling = 4 }, holds: true, reason: "Enforced"},
	{name: "a cap of the same objects lost", mine: shop + "maxInFlightAsync: 8", rival: shop + "priority: 1, maxInFlightAsync: 2", reason: "Overridden"},
	{name: "a canary", mine: shop + "paused: false", rival: buckets + "paused: true", holds: true, reason: "Enforced", says: `It overrides "rival" (paused)`},
	{name: "a pause that a canary passes", mine: buckets + "paused: true", rival: shop + "paused: false",
		holds: true, reason: "PartlyOverridden", says: `"rival" (paused), which selects objects`},
	{name: "a canary under a higher priority", mine: shop + "paused: false", rival: buckets + "priority: 1, paused: true", reason: "Overridden"},
	{name: "a replica that obeys a deleted rival for the objects", mine: shop + "paused: true",
		odd: func(a *reportSpec) { a.Controllers[0].ObjectSources[0].Policy = "deleted" }, reason: "Pending"},
	{name: "objects that a library does not know", mine: shop + "paused: true", odd: func(a *reportSpec) {
		a.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: a.Policies[0].PolicyVersion, Message: `does not know the field "spec.target.objects"`}}
		a.Policies[0].Generation = 1
	}, reason: "Unsupported", says: `"spec.target.objects". It keeps to generation 1.`},
	{name: "keys that name no objects", mine: shop + "paused: true", odd: refuse("target.objects"), reason: "Unsupported", says: "target.objects cannot work"},
	{name: "a namespace where labels cannot be read", mine: shop + "paused: true", odd: refuse("target.objects.selector"), holds: true, reason: "Enforced"},
	{name: "a pause whose canary cannot work", mine: buckets + "paused: true", rival: shop + "paused: false", unseen: true,
		odd: refuse("target.objects"), holds: true, reason: "PartlyOverridden"},

	{name: "an abridged report", mine: buckets + "paused: true", odd: abridge, holds: true, reason: "Enforced"},
	{name: "an abridged report that leaves the controller out and is behind", mine: buckets + "paused: true", odd: func(a *reportSpec) {
		a.Abridged = true
		a.Controllers = nil
		a.Policies[0].Generation = 1
	}, reason: "Pending"},

	{name: "a kind that nothing governs", mine: "target: {kind: Pod}, paused: true", reason: "NoMatchingController", says: "kubectl get creport"},
	{name: "a misspelt operator", mine: "target: {group: example.com, kind: Bucket, operator: storge}, paused: true",
		reason: "NoMatchingController", says: `would match with operator: "storage" in spec.target`},
	{name: "another version", mine: "target: {group: example.com, kind: Bucket, version: v2}, paused: true",
		reason: "NoMatchingController", says: `version: "v1"`},
	{name: "another namespace", mine: "target: {group: example.com, kind: Bucket, operatorNamespace: shop}, paused: true",
		reason: "NoMatchingController", says: `operatorNamespace: "team"`},
	{name: "expired", mine: buckets + `paused: true, expiresAt: "2000-01-01T00:00:00Z"`, reason: "NotAccepted", says: "Delete it, or move"},
}

func TestEnforcedTellsTheTruthAndTheFix(t *testing.T) {
	for _, c := range enforcedCases {
		t.Run(c.name, func(t *testing.T) {
			policies := []*policy.Policy{newPolicy("mine", c.mine)}
			if c.rival != "" {
				policies = append(policies, newPolicy("rival", c.rival))
			}
			second := reporttest.Spec("storage", policies, bucket, queue)
			if c.unseen {
				second = reporttest.Spec("storage", policies[:1], bucket, queue)
			}
			if c.odd != nil {
				c.odd(&second)
			}
			enforced := verdictOn(policies[0], policies[1:], reporttest.Spec("storage", policies, bucket, queue), second)

			g := NewWithT(t)
			g.Expect(enforced.Reason).To(Equal(c.reason), enforced.Message())
			g.Expect(enforced.InForce).To(Equal(c.holds))
			g.Expect(enforced.Message()).To(ContainSubstring(c.says))
		})
	}
}

func TestAPolicyForControllersThatAReportLeavesOutIsEnforced(t *testing.T) {
	p := newPolicy("mine", buckets+"paused: true")
	spec := reporttest.Spec("storage", []*policy.Policy{p}, queue, bucket)
	spec.Abridged = true
	spec.Controllers = spec.Controllers[:1]

	v := verdictOn(p, nil, spec)
	NewWithT(t).Expect(v.Controllers).To(Equal([]v1alpha1.MatchedController{{Operator: "storage", Reason: "Enforced"}}))
}

func TestTheSummaryIsBoundedAndPutsTroubleFirst(t *testing.T) {
	wide := newPolicy("wide", `target: {group: "*", kind: "*"}, paused: true`)
	var (
		controllers []v1alpha1.ControllerReport
		rivals      []*policy.Policy
	)
	for i := range 50 {
		controllers = append(controllers, reporttest.Controller("example.com", fmt.Sprintf("K%02d", i)))
		if i >= 45 {
			rivals = append(rivals, newPolicy(fmt.Sprint("p", i), fmt.Sprintf("target: {group: example.com, kind: K%d}, paused: false", i)))
		}
	}
	all := append(slices.Clone(rivals), wide)
	v := verdictOn(wide, rivals, reporttest.Spec("b", all, controllers...), reporttest.Spec("b", all, controllers...),
		reporttest.Spec("a", all, controllers[:2]...))

	g := NewWithT(t)
	g.Expect(v.Matched).To(BeEquivalentTo(52))
	var listed []string
	for _, c := range v.Controllers {
		listed = append(listed, c.Operator+"/"+c.Name+" "+c.Reason)
	}
	g.Expect(listed).To(Equal([]string{
		"b/k45 Overridden", "b/k46 Overridden", "b/k47 Overridden", "b/k48 Overridden", "b/k49 Overridden",
		"a/k00 Enforced", "a/k01 Enforced", "b/k00 Enforced", "b/k01 Enforced", "b/k02 Enforced",
	}))
	g.Expect(v.Message()).To(And(ContainSubstring(`"p47" (paused), which names a kind; and others.`), Not(ContainSubstring("p48"))))
}

func TestAPolicyForOneInstallationDoesNotWaitForAnother(t *testing.T) {
	p := newPolicy("mine", "target: {group: example.com, kind: Bucket, operatorNamespace: team}, paused: true")
	both := reports(reporttest.Spec("storage", nil, bucket), reporttest.Spec("storage", nil, bucket))
	both[0].Namespace = "other"
	reason := func() string { return Evaluate([]*policy.Policy{p}, both, time.Now())[p].Reason }
	g := NewWithT(t)
	g.Expect(reason()).To(Equal("Pending"))
	reporttest.Apply(both[1], []*policy.Policy{p}, time.Now())
	g.Expect(reason()).To(Equal("Enforced"))
}

func TestOneMoreReplicaChangesNoVerdict(t *testing.T) {
	p := newPolicy("mine", buckets+"paused: true")
	spec := reporttest.Spec("storage", []*policy.Policy{p}, bucket)
	NewWithT(t).Expect(verdictOn(p, nil, spec, spec)).To(Equal(verdictOn(p, nil, spec)))
}
