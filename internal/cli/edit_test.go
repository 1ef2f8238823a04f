package cli_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

// overrides returns the specs of the plugin's policies in YAML, less their targets and priorities.
func overrides(ctx context.Context) []string {
	GinkgoHelper()
	var specs []string
	for _, object := range storedPolicies(ctx) {
		if object.Labels["concurrency.sluice.dev/override"] == "" {
			continue
		}
		spec, err := yaml.Marshal(struct {
			v1alpha1.Limits
			ExpiresAt *metav1.Time       `json:"expiresAt,omitempty"`
			Unset     []v1alpha1.Setting `json:"unset,omitempty"`
			Budget    *v1alpha1.Budget   `json:"budget,omitempty"`
		}{object.Spec.Limits, object.Spec.ExpiresAt, object.Spec.Unset, object.Spec.Budget})
		Expect(err).NotTo(HaveOccurred())
		specs = append(specs, string(spec))
	}
	return specs
}

func change(ctx context.Context, line string) printed {
	GinkgoHelper()
	return succeeds(ctx, line+" --wait=false")
}

var _ = Describe("changing limits", func() {
	var (
		aws     *v1alpha1.ConcurrencyReport
		fromGit v1alpha1.ConcurrencyPolicy
	)

	BeforeEach(func(ctx context.Context) {
		store(ctx, "git", onBuckets+"maxConcurrentReconciles: 4")
		fromGit = storedPolicies(ctx)[0]
		aws = process("aws-0", "aws", buckets(), controller("", "Pod"))
		report(ctx, aws)
	})

	JustAfterEach(func(ctx context.Context) {
		Expect(storedPolicies(ctx)).To(ContainElement(fromGit), "no command may change a policy that is not its own")
	})

	Describe("set", func() {
		It("returns only when every live process has applied the override", func(ctx context.Context) {
			standby, gone := process("aws-1", "aws", buckets()), process("aws-2", "aws", buckets())
			standby.Spec.Role = v1alpha1.RoleStandby
			gone.Spec.ReportedAt = metav1.NewTime(time.Now().Add(-time.Hour))
			report(ctx, standby, gone, process("other-0", "other", controller("", "Pod")))

			set := start(ctx, "set buckets --max-concurrent-reconciles 8 --for 30m --timeout 0")
			Eventually(set.out).Should(gbytes.Say("AFTER"))
			report(ctx, aws)
			Consistently(set.exit, time.Second).ShouldNot(Receive())
			report(ctx, standby)
			Expect(set.ends(0)).To(Equal(printed{`
This covers all Bucket.s3.cloud.test objects, for every operator wherever it is installed.
cpolicy/override-bucket-limits-db57 created, until 2030-01-01T12:30:00Z (30m from now)
OPERATOR   CONTROLLER   SETTING                   BEFORE            AFTER
aws        bucket       maxConcurrentReconciles   4 (cpolicy/git)   8 (cpolicy/override-bucket-limits-db57)
Enforced by 2 processes.
`, "\n"}))
		})

		It("does not take an earlier generation for the change", func(ctx context.Context) {
			change(ctx, "set buckets --max-concurrent-reconciles 8")
			report(ctx, aws)
			Expect(fails(ctx, "set buckets --max-concurrent-reconciles 9 --timeout 3s").errOut).To(ContainSubstring("the change is stored, but"))
		})

		It("fails when a process cannot use the setting", func(ctx context.Context) {
			set := start(ctx, "set buckets --api-rate-limit 5 --timeout 0")
			Eventually(set.out).Should(gbytes.Say("AFTER"))
			aws.Spec.Controllers[0].Unsupported = []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingAPIRateLimit, Message: "call LimitAPICalls"}}
			report(ctx, aws)
			Expect(set.ends(1).errOut).To(Equal(`
error: the change is stored, but not in force (Unsupported): apiRateLimit cannot work in controller "bucket" of operator "aws": call LimitAPICalls. Fix that, remove the setting, or narrow the target.
`))
		})

		It("has a flag for every limit", func(ctx context.Context) {
			change(ctx, `set buckets --max-concurrent-reconciles 8 --max-in-flight-async 20 --async-timeout 1h --async-when-full holdqueue
				--backoff-base-delay 1s --backoff-max-delay 1m --backoff-jitter-percent 0 --backoff-quiet-retries 5 --backoff-quiet-conflicts
				--backoff-interrupted-by SpecChange --debounce 2s,30s --min-interval 0s --rate-limit 50/m,100 --api-rate-limit 9
				--adaptive=2 --tenancy Label=team --reconcile-timeout 2m --polling 10m,10% --backoff-retry-rate 10,100 --backoff-max-retry-after 10m`)
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`{
  maxConcurrentReconciles: 8, maxInFlightAsync: 20, async: {timeout: 1h, whenFull: HoldQueue},
  backoff: {baseDelay: 1s, maxDelay: 1m, jitterPercent: 0, quietRetries: 5, quietConflicts: true, interruptedBy: SpecChange,
    retryRate: {count: 10, burst: 100}, maxRetryAfter: 10m},
  reconcileTimeout: 2m, polling: {interval: 10m, jitterPercent: 10},
  debounce: {quietPeriod: 2s, maxWait: 30s}, minInterval: 0s, rateLimit: {count: 50, per: 1m, burst: 100}, apiRateLimit: {count: 9},
  adaptive: {minConcurrency: 2}, tenancy: {by: Label, label: team}}`)))
		})

		It("keeps an override's other settings and its expiry", func(ctx context.Context) {
			change(ctx, "set buckets --rate-limit 5,50 --backoff-max-delay 1m --min-interval 1s --for 1h")
			change(ctx, "set bk --rate-limit 9 --backoff-jitter-percent 10 --from-code min-interval")
			const settings = "rateLimit: {count: 9}, backoff: {maxDelay: 1m, jitterPercent: 10}, "
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`{` + settings + `unset: [minInterval], expiresAt: "2030-01-01T13:00:00Z"}`)))

			Expect(change(ctx, "set bk --min-interval 2s --for 0").errOut).To(ContainSubstring("also holds for the override's other settings"))
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`{` + settings + `minInterval: 2s}`)))
		})

		It("does not revive what has expired", func(ctx context.Context) {
			change(ctx, "set buckets --rate-limit 5")
			kubectl(ctx, "patch", "cpolicy", storedPolicies(ctx)[1].Name, "--type=merge", "-p", `{"spec":{"expiresAt":"2029-01-01T00:00:00Z"}}`)
			change(ctx, "set buckets --min-interval 1s")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`minInterval: 1s`)))
		})

		It("loses neither of two changes made at once", func(ctx context.Context) {
			first, second := start(ctx, "set bk --rate-limit 5 --wait=false"), start(ctx, "set bk --min-interval 1s --wait=false")
			first.ends(0)
			second.ends(0)
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`{rateLimit: {count: 5}, minInterval: 1s}`)))
		})

		It("refuses an override that would lose, and names the priority that wins", func(ctx context.Context) {
			store(ctx, "strict", onBuckets+"priority: 5000, maxConcurrentReconciles: 2")
			Expect(fails(ctx, "set buckets --max-concurrent-reconciles 8").errOut).To(Equal(`
error: nothing was changed: cpolicy/strict decides maxConcurrentReconciles for aws/bucket, because it has a higher priority; change that policy, or add --priority 5001
`))
			Expect(overrides(ctx)).To(BeEmpty())
			Expect(change(ctx, "set buckets --max-concurrent-reconciles 8 --priority 5001").out).To(ContainSubstring("8 (cpolicy/override-"))
		})

		It("leaves alone an override that was put in Git", func(ctx context.Context) {
			exported := succeeds(ctx, "set buckets --rate-limit 5 --dry-run=client -o yaml --as viewer").out
			kubectl(ctx, "apply", "--server-side", "--field-manager", "kustomize-controller", "-f", file(exported))
			adopted := storedPolicies(ctx)

			fails(ctx, "unset buckets")
			Expect(fails(ctx, "set buckets --rate-limit 9").errOut).To(ContainSubstring("add --priority 1001"))
			change(ctx, "set buckets --rate-limit 9 --priority 1001")
			Expect(storedPolicies(ctx)).To(And(HaveLen(3), ContainElements(adopted)))
		})

		It("raises one sum of a budget and keeps the others", func(ctx context.Context) {
			store(ctx, "account", `target: {group: "*.cloud.test", kind: "*"}, budget: {scope: Tenant, maxConcurrentReconciles: 5, rateLimit: {count: 2}}`)
			Expect(succeeds(ctx, "set buckets --max-concurrent-reconciles 8 --dry-run").errOut).To(Equal(`
Warning: a budget of 5 reconciles, 2 per 1s also applies; to raise it, use kubectl sluice set cpolicy/account --budget Tenant
`))
			Expect(change(ctx, "set cpolicy/account --budget Tenant --max-concurrent-reconciles 8").out).
				To(MatchRegexp(`5 reconciles, 2 per 1s \(cpolicy/account\) +8 reconciles, 2 per 1s \(cpolicy/override-all-tenant-budget-`))
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`budget: {scope: Tenant, maxConcurrentReconciles: 8, rateLimit: {count: 2}}`)))
		})

		It("waits for the shares of a lowered cluster budget", func(ctx context.Context) {
			set := start(ctx, "set buckets --budget Cluster --max-in-flight-async 2 --timeout 0")
			Eventually(set.out).Should(gbytes.Say("AFTER"))
			aws.Spec.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{{Policy: storedPolicies(ctx)[1].Name, State: v1alpha1.ClaimShrinking}}
			report(ctx, aws)
			Consistently(set.exit, time.Second).ShouldNot(Receive())
			aws.Spec.ClusterBudgets.Claims[0].State = v1alpha1.ClaimShared
			report(ctx, aws)
			Expect(set.ends(0).errOut).To(ContainSubstring("a Cluster budget needs the Sluice operator"))
		})

		It("does not call a cluster budget enforced while a process has no answer about its share", func(ctx context.Context) {
			const set = "set buckets --budget Cluster --max-in-flight-async 2"
			change(ctx, set)
			aws.Spec.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{{Policy: storedPolicies(ctx)[1].Name, State: v1alpha1.ClaimNoAnswer}}
			report(ctx, aws)
			Eventually(func() string { return fails(ctx, set+" --timeout 1s").errOut }).Should(MatchRegexp(`\(Pending\): .* no share of the budget \(NoAnswer\)`))
		})

		It("warns of a ceiling over its own value, and not over the code's", func(ctx context.Context) {
			aws.Spec.Controllers[0].Ceiling = 5
			aws.Spec.Controllers[0].Defaults.MaxConcurrentReconciles = ptr.To[int32](6)
			report(ctx, aws)
			Expect(change(ctx, "set buckets --max-concurrent-reconciles 6").errOut).To(ContainSubstring("caps maxConcurrentReconciles for aws/bucket at 5"))
			Expect(change(ctx, "set buckets --from-code maxConcurrentReconciles").errOut).To(Equal("\n"))
		})

		It("starts from the budget in an operator's code", func(ctx context.Context) {
			aws.Spec.Budgets = []v1alpha1.BudgetReport{{Scope: v1alpha1.ScopeProcess}}
			aws.Spec.Budgets[0].Limits.MaxInFlightAsync = ptr.To[int32](7)
			report(ctx, aws)
			change(ctx, "set * --operator aws --budget Process --rate-limit 20")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`budget: {scope: Process, maxInFlightAsync: 7, rateLimit: {count: 20}}`)))
		})

		It("stores an override for an operator that is not running, if told not to wait", func(ctx context.Context) {
			Expect(change(ctx, "set secrets --min-interval 1s").errOut).To(ContainSubstring("no governed controller matches Secret"))
			Expect(overrides(ctx)).To(HaveLen(1))
		})
	})

	Describe("unset", func() {
		BeforeEach(func(ctx context.Context) {
			change(ctx, "set buckets --max-concurrent-reconciles 8 --backoff-base-delay 1s --backoff-max-delay 1m --from-code rateLimit")
			change(ctx, "set buckets --budget Process --rate-limit 5")
			change(ctx, "pause buckets")
			report(ctx, aws)
		})

		It("removes the named settings only", func(ctx context.Context) {
			Expect(fails(ctx, "unset buckets backoff.maxDelay").errOut).To(ContainSubstring("baseDelay needs maxDelay"))
			change(ctx, "unset buckets backoff rate-limit budget paused")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`maxConcurrentReconciles: 8`)))
		})

		It("removes all but the pause, and waits until the processes have let go", func(ctx context.Context) {
			unset := start(ctx, "unset buckets --timeout 0")
			Eventually(unset.out).Should(gbytes.Say("AFTER"))
			Consistently(unset.exit, time.Second).ShouldNot(Receive())
			report(ctx, aws)
			Expect(unset.ends(0)).To(Equal(printed{`
This covers all Bucket.s3.cloud.test objects, for every operator wherever it is installed.
cpolicy/override-bucket-limits-db57 deleted
cpolicy/override-bucket-process-budget-db57 deleted
OPERATOR   CONTROLLER   SETTING                                  BEFORE                                                   AFTER
aws        bucket       maxConcurrentReconciles                  8 (cpolicy/override-bucket-limits-db57)                  4 (cpolicy/git)
aws        bucket       backoff.baseDelay                        1s (cpolicy/override-bucket-limits-db57)                 -
aws        bucket       backoff.maxDelay                         1m (cpolicy/override-bucket-limits-db57)                 -
aws        bucket       rateLimit                                - (cpolicy/override-bucket-limits-db57)                  -
aws        bucket       Process budget of Bucket.s3.cloud.test   5 per 1s (cpolicy/override-bucket-process-budget-db57)   -
Enforced by 1 process.
`, `
Warning: it is still paused; to end that, run kubectl sluice resume cpolicy/override-bucket-pause-db57
`}))
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`paused: true`)))
		})

		It("does not reach into the overrides of a narrower target", func(ctx context.Context) {
			Expect(fails(ctx, "unset *").errOut).To(ContainSubstring("as KIND: cpolicy/override-bucket-limits-"))
			Expect(overrides(ctx)).To(HaveLen(3))
		})

		It("and the others store nothing in a dry run", func(ctx context.Context) {
			before := storedPolicies(ctx)
			for _, line := range []string{"set bk --rate-limit 1", "set po --rate-limit 1", "unset bk", "pause po", "resume bk"} {
				for _, mode := range []string{"", "=client"} {
					Expect(succeeds(ctx, fmt.Sprint(line, " --dry-run", mode)).out).To(And(ContainSubstring("(dry run)"), ContainSubstring("AFTER")))
				}
			}
			Expect(storedPolicies(ctx)).To(Equal(before))
		})
	})

	Describe("pause and resume", func() {
		It("warn that deletions stall, and keep their expiry apart from the limits'", func(ctx context.Context) {
			change(ctx, "set buckets --rate-limit 5")
			Expect(change(ctx, "pause buckets --for 5m").errOut).To(ContainSubstring("deletions stall"))
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`rateLimit: {count: 5}`), MatchYAML(`{paused: true, expiresAt: "2030-01-01T12:05:00Z"}`)))
			Expect(fails(ctx, "resume buckets --for 1m").errOut).To(ContainSubstring("leave out --for"))
			change(ctx, "resume buckets")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`rateLimit: {count: 5}`)))
			Expect(succeeds(ctx, "resume buckets").errOut).To(ContainSubstring("Bucket.s3.cloud.test is not paused"))
		})

		It("override another policy's pause and leave it alone", func(ctx context.Context) {
			store(ctx, "freeze", onBuckets+"paused: true")
			Expect(change(ctx, "resume buckets").errOut).To(ContainSubstring("overrides the pause by cpolicy/freeze"))
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`paused: false`)))
			change(ctx, "unset buckets paused")
			Expect(storedPolicies(ctx)).To(HaveLen(2))
		})

		It("do not end an earlier pause with a wide one", func(ctx context.Context) {
			change(ctx, "pause pods")
			change(ctx, "pause *")
			Expect(change(ctx, "resume *").errOut).To(ContainSubstring("still paused by cpolicy/override-pod-pause-"))
			change(ctx, "resume *")
			Expect(overrides(ctx)).To(BeEmpty())
		})

		It("leave no resume of a part behind, which would beat the next pause", func(ctx context.Context) {
			change(ctx, "pause *")
			change(ctx, "resume pods")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`paused: true`), MatchYAML(`paused: false`)))
			change(ctx, "pause *")
			Expect(overrides(ctx)).To(ConsistOf(MatchYAML(`paused: true`)))
			change(ctx, "resume pods")
			change(ctx, "resume *")
			Expect(overrides(ctx)).To(BeEmpty())
		})
	})
})
