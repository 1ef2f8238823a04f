package cli_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/reports"
)

// exactly selects the controller bucket of the operator aws, and no other.
const exactly = "Bucket.s3.cloud.test --operator aws --controller bucket -n default"

var exactTarget = v1alpha1.Target{Group: "s3.cloud.test", Kind: "Bucket", Operator: "aws", Controller: "bucket", OperatorNamespace: "default"}

// advised is one controller of advise's JSON.
type advised struct {
	Report, Cure, Command, Undo string
}

func adviceOn(ctx context.Context) advised {
	GinkgoHelper()
	var result struct{ Controllers []advised }
	Expect(json.Unmarshal([]byte(succeeds(ctx, "advise -o json").out), &result)).To(Succeed())
	Expect(result.Controllers).To(HaveLen(1))
	return result.Controllers[0]
}

// runAsPrinted has a real shell split the line, and runs its commands without waiting for a process.
func runAsPrinted(ctx context.Context, line string) {
	GinkgoHelper()
	Expect(line).NotTo(BeEmpty())
	words, err := exec.CommandContext(ctx, "sh", "-c", `kubectl() { shift; printf '%s\n' "$@" ""; }`+"\n"+line).Output()
	Expect(err).NotTo(HaveOccurred())
	for command := range strings.SplitSeq(strings.TrimSpace(string(words)), "\n\n") {
		startAs(ctx, "kubectl-sluice", append(strings.Split(command, "\n"), "--wait=false")...).ends(0)
	}
}

func storedSpecs(ctx context.Context) []v1alpha1.ConcurrencyPolicySpec {
	var specs []v1alpha1.ConcurrencyPolicySpec
	for _, p := range storedPolicies(ctx) {
		specs = append(specs, p.Spec)
	}
	return specs
}

// crowded has all its workers held by one namespace, while two others wait.
func crowded() v1alpha1.ControllerReport {
	c := hanging(buckets(), "shop/stuck")
	c.Load.Waiting = []v1alpha1.WaitingKeys{keys(9, v1alpha1.WaitConcurrency)}
	c.Load.Namespaces = []v1alpha1.NamespaceLoad{
		{Name: "shop", Running: 4, Waiting: 5, LongestWaitMilliseconds: 46000}, {Name: "blog", Waiting: 2, LongestWaitMilliseconds: 9000},
	}
	return c
}

func underBudget(policy string) *v1alpha1.ConcurrencyReport {
	c := busy(buckets(), 10)
	c.Load.Waiting = []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitBudget, Budget: policy, Count: 500}}
	aws := process("aws-0", "aws", c)
	aws.Spec.Budgets = []v1alpha1.BudgetReport{{Policy: policy, Scope: v1alpha1.ScopeProcess, Limits: c.Defaults, Running: 10, Waiting: 500}}
	return aws
}

// slowedDown got less done once a policy set its rate and its debounce.
func slowedDown(ctx context.Context) *v1alpha1.ConcurrencyReport {
	store(ctx, "git", onBuckets+"rateLimit: {count: 21}, debounce: {quietPeriod: 1s}")
	c := busy(buckets(), 8)
	c.Load.Waiting = []v1alpha1.WaitingKeys{keys(968, v1alpha1.WaitRateLimit)}
	c.Load.BeforeChange = &v1alpha1.BeforeChange{AgeMilliseconds: 40000, Running: 8, Limits: c.Defaults}
	c.Load.BeforeChange.Limits.RateLimit = &v1alpha1.Rate{Count: 6000, Per: ptr.To[v1alpha1.Duration]("1m"), Burst: ptr.To[int32](5)}
	c.Load.BeforeChange.Recent.Reconciles = v1alpha1.WorkTotals{Succeeded: 3000, MeanMilliseconds: 80, SpanMilliseconds: 30000}
	return process("aws-0", "aws", c)
}

var _ = Describe("advice in an incident", func() {
	DescribeTable("runs as printed, expires, touches one controller, and has an undo that leaves all as it was",
		func(ctx context.Context, incident func(context.Context) *v1alpha1.ConcurrencyReport, written int) {
			aws := incident(ctx)
			report(ctx, aws)
			before, advice := storedSpecs(ctx), adviceOn(ctx)
			runAsPrinted(ctx, advice.Command)

			expiry := HaveField("ExpiresAt.Time", BeTemporally("==", now.Add(time.Hour)))
			var changed []v1alpha1.ConcurrencyPolicySpec
			Expect(storedSpecs(ctx)).To(ContainElement(Not(BeElementOf(before)), &changed))
			Expect(changed).To(And(HaveLen(written), HaveEach(And(HaveField("Target", exactTarget), expiry))))

			report(ctx, aws)
			runAsPrinted(ctx, advice.Undo)
			Expect(storedSpecs(ctx)).To(ConsistOf(before))
		},
		Entry("more workers, while only this operator runs", func(context.Context) *v1alpha1.ConcurrencyReport {
			return process("aws-0", "aws", busy(buckets(), 2))
		}, 1),
		Entry("more workers, over an earlier override", func(ctx context.Context) *v1alpha1.ConcurrencyReport {
			succeeds(ctx, "set "+exactly+" --max-concurrent-reconciles 2 --from-code debounce --for 20m --wait=false")
			return process("aws-0", "aws", busy(buckets(), 2))
		}, 1),
		Entry("more workers, beside a lasting override", func(ctx context.Context) *v1alpha1.ConcurrencyReport {
			succeeds(ctx, "set "+exactly+" --tenancy Label=team --wait=false")
			return process("aws-0", "aws", busy(buckets(), 2))
		}, 1),
		Entry("a tenant budget and more workers", func(context.Context) *v1alpha1.ConcurrencyReport {
			return process("aws-0", "aws", crowded())
		}, 2),
		Entry("a budget of its own", func(ctx context.Context) *v1alpha1.ConcurrencyReport {
			succeeds(ctx, "set "+exactly+" --budget Process --max-concurrent-reconciles 10 --wait=false")
			return underBudget(storedPolicies(ctx)[0].Name)
		}, 1),
		Entry("the end of a pause", func(ctx context.Context) *v1alpha1.ConcurrencyReport {
			store(ctx, "freeze", onBuckets+"paused: true")
			return process("aws-0", "aws", buckets(keys(1, v1alpha1.WaitPaused)))
		}, 1),
		Entry("the undoing of a change that made things worse", slowedDown, 1),
	)

	It("brings back the limits from before a change that made things worse", func(ctx context.Context) {
		report(ctx, slowedDown(ctx))
		Expect(adviceOn(ctx).Command).To(ContainSubstring("--rate-limit=6000/1m,5 --from-code=debounce --for 1h"))
	})

	It("gives no command for a budget that covers other controllers", func(ctx context.Context) {
		store(ctx, "account", `target: {group: "*", kind: "*"}, budget: {maxConcurrentReconciles: 10}`)
		report(ctx, underBudget("account"))
		advice := adviceOn(ctx)
		Expect(advice.Command).To(BeEmpty())
		Expect(advice.Cure).To(ContainSubstring("give set cpolicy/account --budget Process --max-concurrent-reconciles=20"))
	})

	It("leaves out a process that was killed and has a successor", func(ctx context.Context) {
		dead, live := process("aws-dead", "aws", hanging(buckets(), "shop/stuck")), process("aws-live", "aws", busy(buckets(), 1))
		dead.Spec.ReportedAt = metav1.NewTime(time.Now().Add(-20 * time.Second))
		dead.Spec.Container = v1alpha1.Tenure{Name: "aws-0", Since: metav1.NewTime(time.Now().Add(-time.Hour))}
		live.Spec.ReportedAt = metav1.Now()
		live.Spec.Container = v1alpha1.Tenure{Name: "aws-0", Since: metav1.NewTime(time.Now().Add(-10 * time.Second))}
		report(ctx, dead, live)
		Expect(adviceOn(ctx).Report).To(Equal("default/aws-live"))
	})

	It("judges a report's age by the API server's clock, whatever the user's and the process's say", func(ctx context.Context) {
		aws := process("aws-0", "aws", busy(buckets(), 1))
		aws.Spec.ReportedAt = metav1.NewTime(time.Now().Add(-time.Hour))
		Expect(now).To(BeTemporally(">", time.Now().Add(3*time.Minute)), "the plugin's clock must be ahead")
		Expect(admin.Create(ctx, aws, client.FieldOwner(reports.FieldManager))).To(Succeed())
		Expect(adviceOn(ctx).Report).To(Equal("default/aws-0"))
	})

	It("says that polling leaves short requeues alone, and how to include them", func(ctx context.Context) {
		c := busy(buckets(), 8)
		c.Load.Recent.Requeues = v1alpha1.RequeueTotals{Count: 630, MeanDelayMilliseconds: 2000}
		aws := process("aws-0", "aws", c)
		report(ctx, aws)
		note := And(ContainSubstring("after 2s, which is under polling's threshold of 10s"), ContainSubstring("--polling 10m,1s"))
		Expect(succeeds(ctx, "set buckets --polling 10m,1s --dry-run").errOut).To(Equal("\n"))
		Expect(succeeds(ctx, "set buckets --polling 10m --wait=false").errOut).To(note)
		report(ctx, aws)
		Expect(succeeds(ctx, "advise").out).To(note)
	})

	It("says, as top does, that some requests pass by apiRateLimit", func(ctx context.Context) {
		c := busy(buckets(), 8)
		c.Load.Recent.APIRequests.Unreached = 90
		report(ctx, process("aws-0", "aws", c))
		const note = "apiRateLimit cannot reach 3 of its 21 API requests a second"
		Expect(succeeds(ctx, "advise").out).To(ContainSubstring(note))
		Expect(succeeds(ctx, "top").errOut).To(ContainSubstring("aws/bucket: " + note))
	})

	It("has top show who holds the workers and the queue", func(ctx context.Context) {
		quiet := controller("", "Pod")
		quiet.Load.Running = 1
		quiet.Load.Namespaces = []v1alpha1.NamespaceLoad{{Name: "wiki", Running: 1}}
		report(ctx, process("aws-0", "aws", crowded(), quiet, controller("", "Node")))
		Expect(succeeds(ctx, "top").out).To(ContainSubstring("hung reconciles (shop/stuck, for 95s), mostly in namespace shop\n"))
		Expect(succeeds(ctx, "top --by-namespace").out).To(Equal(`
OBJECTS IN   OPERATOR   CONTROLLER   RECONCILES         WAITING   OLDEST   PROCESS
shop         aws        bucket       [##########] 4/4   5         46s      default/aws-0
blog         aws        bucket       [..........] 0/4   2         9s       default/aws-0
wiki         aws        pod          [##########] 1/1   0         -        default/aws-0
`))
		Expect(succeeds(ctx, "top pods --by-namespace -o yaml").out).To(MatchYAML(`
namespaces:
- {name: wiki, operator: aws, controller: pod, report: default/aws-0, reconciles: {running: 1, limit: 1}, waiting: 0}`))
		Expect(succeeds(ctx, "top nodes --by-namespace").out).To(ContainSubstring("No key that has a namespace runs or waits."))
	})
})
