package cli_test

import (
	"context"
	"encoding/json"
	"strings"
	"time"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

var _ = Describe("top", func() {
	It("puts the controllers that are behind first, and names the limit that binds", func(ctx context.Context) {
		store(ctx, "buckets", onBuckets+"maxConcurrentReconciles: 8, maxInFlightAsync: 20")
		store(ctx, "freeze", "target: {kind: Pod}, paused: true")
		busy := buckets(keys(3, v1alpha1.WaitBackoff), keys(120, v1alpha1.WaitConcurrency), keys(900, v1alpha1.WaitScheduled))
		busy.Load.Running = 8
		busy.Load.AsyncInFlight = 1
		busy.Load.AsyncOverdue = 1
		capped := controller("apps", "Deployment", keys(7, v1alpha1.WaitConcurrency))
		capped.Ceiling = 1
		capped.Load.Running = 1
		chatty := controller("", "Secret", keys(40, v1alpha1.WaitConcurrency), keys(1, v1alpha1.WaitAPIRateLimit))
		chatty.Load.Running = 1
		standby := process("aws-1", "aws", buckets())
		standby.Spec.Role = v1alpha1.RoleStandby
		report(ctx, process("aws-0", "aws", busy), standby, process("apps-0", "apps",
			capped, chatty, controller("", "Pod"), controller("", "Node"), controller("batch", "Job", keys(2, v1alpha1.WaitBackoff))))

		Expect(succeeds(ctx, "top")).To(Equal(printed{`
NAMESPACE   OPERATOR   CONTROLLER   KIND                   RECONCILES         ASYNC                          DONE/S   ERRORS/S   TIME   WAITING   OLDEST   LIMITED BY
default     aws        bucket       Bucket.s3.cloud.test   [##########] 8/8   [#.........] 1/20, 1 overdue   -        -          -      123       -        maxConcurrentReconciles (cpolicy/buckets)
default     apps       secret       Secret                 [##########] 1/1   0                              -        -          -      40        -        apiRateLimit (code)
default     apps       deployment   Deployment.apps        [##########] 1/1   0                              -        -          -      7         -        ceiling (code)
default     apps       job          Job.batch              [..........] 0/1   0                              -        -          -      2         -        backoff after errors
default     apps       node         Node                   [..........] 0/1   0                              -        -          -      0         -        -
default     apps       pod          Pod                    [..........] 0/1   0                              -        -          -      0         -        paused (cpolicy/freeze)
`, "\n"}))
	})

	It("tells shards apart, and sums a cluster budget over them", func(ctx context.Context) {
		sums := v1alpha1.ReportedLimits{Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](4)}}
		for _, name := range []string{"aws-0", "aws-1"} {
			shard := process(name, "aws", buckets(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitBudget, Budget: "account", Count: 5}))
			shard.Spec.Budgets = []v1alpha1.BudgetReport{
				{Policy: "account", Scope: v1alpha1.ScopeCluster, Limits: sums, Running: 1, Waiting: 5},
				{Scope: v1alpha1.ScopeTenant, Limits: sums, Running: 1},
			}
			report(ctx, shard)
		}
		Expect(succeeds(ctx, "top").out).To(Equal(`
NAMESPACE   OPERATOR   INSTANCE   CONTROLLER   KIND                   RECONCILES         ASYNC   DONE/S   ERRORS/S   TIME   WAITING   OLDEST   LIMITED BY
default     aws        aws-0      bucket       Bucket.s3.cloud.test   [..........] 0/1   0       -        -          -      5         -        budget (cpolicy/account)
default     aws        aws-1      bucket       Bucket.s3.cloud.test   [..........] 0/1   0       -        -          -      5         -        budget (cpolicy/account)

BUDGET            SCOPE     PROCESS         RECONCILES         ASYNC   RATE   WAITING
cpolicy/account   Cluster   all             [#####.....] 2/4   0       -      10
code              Tenant    default/aws-0   1 (4 a tenant)     0       -      0
code              Tenant    default/aws-1   1 (4 a tenant)     0       -      0
`))
	})

	It("leaves out a silent process, and says so", func(ctx context.Context) {
		gone := process("aws-0", "aws", buckets())
		gone.Spec.ReportedAt = metav1.NewTime(time.Now().Add(-5*time.Hour - 10*time.Second))
		report(ctx, gone)
		Expect(succeeds(ctx, "top")).To(Equal(printed{`
No process reports a governed controller. Run kubectl sluice doctor.
`, `
Warning: default/aws-0 has been silent for 5h and is left out; if its process is gone, run kubectl delete creport -n default aws-0
`}))
	})

	It("prints YAML", func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", buckets(keys(2, v1alpha1.WaitConcurrency))))
		Expect(succeeds(ctx, "top -o yaml").out).To(MatchYAML(`
budgets: []
controllers:
- {namespace: default, operator: aws, instance: aws-0, report: default/aws-0, role: Leader, controller: bucket, kind: Bucket.s3.cloud.test,
   reconciles: {running: 0, limit: 1}, async: {running: 0}, waiting: 2, waitingFor: [{reason: Concurrency, count: 2}],
   limitedBy: maxConcurrentReconciles (code)}`))
	})

	It("follows reports under --watch until it is interrupted", func(ctx context.Context) {
		aws := process("aws-0", "aws", buckets(keys(111, v1alpha1.WaitConcurrency)))
		report(ctx, aws)
		watching, interrupt := context.WithCancel(ctx)
		defer interrupt()
		watch := start(watching, "top --watch")
		Eventually(watch.out).Should(gbytes.Say(" 111 "))
		aws.Spec.Controllers[0].Load.Waiting[0].Count = 222
		report(ctx, aws)
		Eventually(watch.out).Should(gbytes.Say(" 222 "))
		interrupt()
		watch.ends(0)
	})
})

var _ = Describe("control characters in a report", func() {
	const hostile = "x\x1b]0;title\a\r\n\t\x7f\u009b2J\u0085\u202e\u2028y"

	BeforeEach(func(ctx context.Context) {
		c := controller(hostile, hostile, keys(1, hostile), v1alpha1.WaitingKeys{Reason: v1alpha1.WaitBudget, Budget: hostile, Count: 1})
		c.Name = hostile
		c.Unsupported = []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingTenancy, Message: hostile}}
		c.Defaults.MinInterval = ptr.To(v1alpha1.Duration(hostile))
		p := process("bad", hostile, c)
		p.Spec.Instance = hostile
		p.Spec.PolicyWatch = v1alpha1.PolicyWatch{State: hostile, Message: hostile}
		p.Spec.Budgets = []v1alpha1.BudgetReport{{Policy: hostile, Scope: v1alpha1.ScopeProcess}}
		p.Spec.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: v1alpha1.PolicyVersion{Name: hostile, UID: "1"}, Message: hostile}}
		report(ctx, p)
	})

	DescribeTable("are spelled out", func(ctx context.Context, line string, code int) {
		for _, format := range []string{"", " -o json", " -o yaml"} {
			p := start(ctx, line+format).ends(code)
			text := p.out + p.errOut
			Expect(strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })).To(Equal(-1), "%q", text)
			if format == "" {
				Expect(text).To(ContainSubstring(`x\x1b]0;title\a\r\n\t\x7f\u009b2J\u0085\u202e\u2028y`))
			}
		}
	},
		Entry(nil, "top", 0),
		Entry(nil, "advise", 0),
		Entry(nil, "explain *", 0),
		Entry(nil, "explain pods", 1),
		Entry(nil, "pause * --dry-run", 0),
		Entry(nil, "set * --min-interval 1s --timeout 5s", 1),
		Entry(nil, "doctor", 1),
	)

	It("survive a round trip through JSON", func(ctx context.Context) {
		var result struct{ Controllers []struct{ Operator string } }
		Expect(json.Unmarshal([]byte(succeeds(ctx, "top -o json").out), &result)).To(Succeed())
		Expect(result.Controllers).To(ConsistOf(HaveField("Operator", hostile)))
	})

	It("are not offered to a shell", func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", buckets()), process("other-0", "$(date)", buckets()))
		Expect(startAs(ctx, "kubectl_complete-sluice", "top", "--operator", "").ends(0).out).To(Equal("\naws\n:4\n"))
	})
})
