package policy_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

func stored(spec string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, yaml.Unmarshal([]byte(`{kind: ConcurrencyPolicy, metadata: {name: p, uid: u, generation: 3}, spec: {`+spec+`}}`), object)
}

func decode(t *testing.T, spec string) (*policy.Policy, error) {
	object, err := stored(spec)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return policy.Decode(object)
}

var unusable = map[string]string{
	onBuckets + `backoff: {maxDelay: 3d}`:                `spec.backoff.maxDelay: Invalid value: "3d": write a duration`,
	onBuckets + `backoff: {maxDelay: 5}`:                 `backoff.maxDelay`,
	onBuckets + `backoff: {baseDelay: 1s}`:               `spec.backoff.maxDelay: Required value`,
	onBuckets + `backoff: {baseDelay: 2s, maxDelay: 1s}`: `lower baseDelay or raise maxDelay`,
	onBuckets + `maxConcurrentReconciles: 0`:             `spec.maxConcurrentReconciles: Invalid value: 0: write a number from 1 to 10000`,
	onBuckets + `async: {whenFull: Drop}`:                `supported values: "Park", "HoldQueue"`,
	onBuckets + `rateLimit: {count: 1, per: 0s}`:         `spec.rateLimit.per: Invalid value: "0s": write a period above zero`,
	onBuckets + `budget: {rateLimit: {}}`:                `spec.budget.rateLimit.count`,
	onBuckets + `tenancy: {by: Label}`:                   `spec.tenancy.label`,
	onBuckets + `paused: true, expiresAt: tomorrow`:      `spec cannot be read`,
	`target: {group: apps/v1, kind: Job}, paused: true`:  `spec.target.group`,
	`target: {kind: Pod, namespace: shop}, paused: true`: `does not know the field "spec.target.namespace": upgrade it`,
	`paused: true`: `spec.target.kind`,
}

func TestAnUnusablePolicyIsRefusedWithItsFieldAndFix(t *testing.T) {
	for spec, message := range unusable {
		_, err := decode(t, spec)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)), spec)
	}
}

func TestSettingsFromANewerSchemaAreListedAndTheRestApplies(t *testing.T) {
	g := NewWithT(t)
	p, err := decode(t, onBuckets+`maxInFlightAsync: 3, turbo: true, backoff: {curve: linear}, unset: [paused, boost]`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.PolicyVersion).To(Equal(v1alpha1.PolicyVersion{Name: "p", UID: "u", Generation: 3}))
	g.Expect(p.Unknown).To(ConsistOf("turbo", "backoff.curve", "boost"))
	g.Expect(spelled(p.Spec.Limits)).To(ConsistOf("maxInFlightAsync: 3"))
}

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"500ms", "1.5s", "1h30m", "1m0s", "0s", "24h", "24h1ns", "3d", "5", "0", "-1s", ".5s", "9999999999h", "1µs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		duration, err := policy.ParseDuration(v1alpha1.Duration(text))
		if err != nil {
			g.Expect(err).To(MatchError(ContainSubstring("such as")))
			return
		}
		g.Expect(duration).To(BeNumerically("~", 12*time.Hour, 12*time.Hour))
		g.Expect(policy.ParseDuration(v1alpha1.Duration(duration.String()))).To(Equal(duration))
	})
}

func FuzzTarget(f *testing.F) {
	f.Add("*.aws.upbound.io", "Bucket", "s3.aws.upbound.io")
	f.Add("*", "*", "")
	f.Add("*io", "Bucket", "upbound.io")
	f.Add("apps/v1", "Job", "apps")
	f.Fuzz(func(t *testing.T, pattern, kind, group string) {
		spec := v1alpha1.ConcurrencyPolicySpec{Target: v1alpha1.Target{Group: pattern, Kind: kind}}
		if len(policy.Validate(&spec)) > 0 {
			return
		}
		parent, wild := strings.CutPrefix(pattern, "*.")
		want := pattern == "*" || (!wild && pattern == group) || (wild && strings.HasSuffix(group, "."+parent))
		NewWithT(t).Expect(policy.MatchesGroup(pattern, group)).To(Equal(want), "a wildcard stands for whole labels")
	})
}

// Whatever Decode lets through must be safe to hand to the scheduler.
func FuzzDecode(f *testing.F) {
	for spec := range unusable {
		f.Add(spec)
	}
	f.Add(onBuckets + `maxConcurrentReconciles: 8, rateLimit: {count: 5, per: 1m}, unset: [backoff], budget: {rateLimit: {count: 1}}`)
	f.Fuzz(func(t *testing.T, spec string) {
		object, err := stored(spec)
		if err != nil {
			return
		}
		p, err := policy.Decode(object)
		if err != nil {
			return
		}
		g, limits := NewWithT(t), resolve(buckets(), p).Limits
		g.Expect(*limits.MaxConcurrentReconciles).To(BeNumerically(">", 0))
		if limits.RateLimit != nil {
			perSecond, burst := policy.RateOf(limits.RateLimit)
			g.Expect(perSecond).To(And(BeNumerically(">", 0), BeNumerically("<=", 1e15)))
			g.Expect(burst).To(BeNumerically(">", 0))
		}
	})
}
