package cli_test

import (
	"context"
	"encoding/json"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

// busy gives a controller a long queue, and workers that do 21 reconciles a second.
func busy(c v1alpha1.ControllerReport, workers int32) v1alpha1.ControllerReport {
	c.Defaults.MaxConcurrentReconciles = &workers
	c.Load = v1alpha1.Load{
		Running:        workers,
		Waiting:        []v1alpha1.WaitingKeys{keys(968, v1alpha1.WaitConcurrency)},
		LongestWaiting: v1alpha1.KeyAge{Key: "shop/logs", AgeMilliseconds: 46000},
		LongestRunning: v1alpha1.KeyAge{Key: "shop/images", AgeMilliseconds: 1400},
		Recent: v1alpha1.RecentWork{
			Reconciles:  v1alpha1.WorkTotals{Succeeded: 630, Failed: 3, MeanMilliseconds: v1alpha1.Milliseconds(workers) * 1000 / 21, SpanMilliseconds: 30000},
			APIRequests: v1alpha1.RequestTotals{Count: 630, SpanMilliseconds: 30000, Adjustable: true},
		},
	}
	return c
}

func throttledByItsClient() v1alpha1.ControllerReport {
	c := busy(buckets(), 32)
	c.Load.Recent.APIRequests.WaitedMilliseconds = 630000
	return c
}

func hanging(c v1alpha1.ControllerReport, key string) v1alpha1.ControllerReport {
	c = busy(c, 4)
	c.Load.Recent = v1alpha1.RecentWork{}
	c.Load.Hung = 4
	c.Load.HungAfterMilliseconds = 30000
	c.Load.LongestRunning = v1alpha1.KeyAge{Key: key, AgeMilliseconds: 95000}
	return c
}

func failing(c v1alpha1.ControllerReport) v1alpha1.ControllerReport {
	c = busy(c, 128)
	c.Load.Recent.Reconciles = v1alpha1.WorkTotals{Failed: 384, MeanMilliseconds: 10000, SpanMilliseconds: 30000}
	return c
}

// advisedCommands returns the arguments that a real shell makes of each command that advise prints.
func advisedCommands(ctx context.Context) [][]string {
	GinkgoHelper()
	var commands [][]string
	for line := range strings.Lines(succeeds(ctx, "advise").out) {
		if strings.HasPrefix(line, "    kubectl sluice ") {
			words, err := exec.CommandContext(ctx, "sh", "-c", `kubectl() { shift; printf '%s\n' "$@"; }`+"\n"+line).Output()
			Expect(err).NotTo(HaveOccurred())
			commands = append(commands, strings.Split(strings.TrimSpace(string(words)), "\n"))
		}
	}
	return commands
}

// paste runs the first command that advise prints, and returns the override that it would store.
func paste(ctx context.Context) v1alpha1.ConcurrencyPolicySpec {
	GinkgoHelper()
	commands := advisedCommands(ctx)
	Expect(commands).NotTo(BeEmpty())
	var list v1alpha1.ConcurrencyPolicyList
	out := startAs(ctx, "kubectl-sluice", append(commands[0], "--dry-run", "-o", "json")...).ends(0).out
	Expect(json.Unmarshal([]byte(out), &list)).To(Succeed())
	Expect(list.Items).To(HaveLen(1))
	return list.Items[0].Spec
}

var _ = Describe("advise", func() {
	It("gives the diagnosis, the figures and a command, and changes nothing", func(ctx context.Context) {
		c := throttledByItsClient()
		c.Load.BeforeChange = &v1alpha1.BeforeChange{AgeMilliseconds: 40000, Running: 8, Limits: busy(c, 8).Defaults}
		c.Load.BeforeChange.Recent.Reconciles = v1alpha1.WorkTotals{Succeeded: 450, MeanMilliseconds: 530, SpanMilliseconds: 30000}
		report(ctx, process("aws-0", "aws", c, controller("", "Pod")))
		Expect(succeeds(ctx, "advise")).To(Equal(printed{`
Controller:        bucket (Bucket.s3.cloud.test), in default/aws-0
Waiting:           968
Limited by:        API client's QPS (code)
Reconciles:        21/s done, 0.1/s failed, 1.5s each, over the last 30s
API requests:      21/s, each after a wait of 1s in the client
Longest waiting:   shop/logs, for 46s
Longest running:   shop/images, for 1.4s
Last change:       40s ago, maxConcurrentReconciles went from 8 to 32. That helped: successful reconciles went from 15/s to 21/s, and the time for each from 530ms to 1.5s.
Diagnosis:         Its reconciles spend 65% of their time waiting for the API client's own QPS. More workers would not help.
Fix:               Allow 76 requests a second, if the API server can take them.

    kubectl sluice set Bucket.s3.cloud.test --operator aws --controller bucket -n default --api-rate-limit=76 --for 1h --kubeconfig ` + plane.Kubeconfig + `

To undo that: kubectl sluice unset Bucket.s3.cloud.test --operator aws --controller bucket -n default apiRateLimit --kubeconfig ` + plane.Kubeconfig + `

1 controller of 2 needs attention.
`, "\n"}))
		Expect(storedPolicies(ctx)).To(BeEmpty())
	})

	It("says so when all is well", func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", buckets(keys(900, v1alpha1.WaitScheduled))))
		Expect(succeeds(ctx, "advise").out).To(HavePrefix("\nAll is well"))
		Expect(succeeds(ctx, "advise -o json").out).To(MatchJSON(`{"controllers": []}`))
		Expect(fails(ctx, "advise pods").errOut).To(ContainSubstring("no governed controller matches Pod"))
	})

	It("aims its command at that controller alone, whatever the names are", func(ctx context.Context) {
		c, twin := busy(buckets(), 1), buckets()
		c.Name = `a b'; echo "$(echo c)" #`
		report(ctx, process("aws-0", "aws", c, twin), process("gcp-0", "gcp", twin))
		Expect(paste(ctx).Target).To(Equal(v1alpha1.Target{Group: "s3.cloud.test", Kind: "Bucket", Operator: "aws", Controller: c.Name, OperatorNamespace: "default"}))
	})

	DescribeTable("does not read a reported kind as a wildcard or a flag", func(ctx context.Context, kind string) {
		c := busy(controller("", kind), 1)
		c.Name = "odd"
		report(ctx, process("aws-0", "aws", c))
		Expect(paste(ctx).Target).To(Equal(v1alpha1.Target{Group: "*", Kind: "*", Operator: "aws", Controller: "odd", OperatorNamespace: "default"}))
	}, Entry(nil, "*"), Entry(nil, "--help"), Entry(nil, "cpolicy/git"))

	It("outranks the policy that decides the setting, unless that is the override itself", func(ctx context.Context) {
		aws := process("aws-0", "aws", busy(buckets(), 2))
		succeeds(ctx, "set "+exactly+" --max-concurrent-reconciles 2 --wait=false")
		report(ctx, aws)
		Expect(paste(ctx).Priority).To(BeEquivalentTo(1000))
		store(ctx, "git", onBuckets+"priority: 5000, maxConcurrentReconciles: 2")
		report(ctx, aws)
		Expect(paste(ctx).Priority).To(BeEquivalentTo(5001))
	})

	It("resumes what is paused", func(ctx context.Context) {
		store(ctx, "freeze", onBuckets+"paused: true")
		report(ctx, process("aws-0", "aws", buckets(keys(1, v1alpha1.WaitPaused))))
		Expect(paste(ctx).Paused).To(HaveValue(BeFalse()))
	})

	It("spells out control characters in a key, as top, explain and doctor do", func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", hanging(buckets(), "shop/\x1b[2J\n    kubectl sluice pause '*'")))
		for _, line := range []string{"advise", "top", "explain *", "doctor"} {
			Expect(succeeds(ctx, line).out).To(ContainSubstring(`shop/\x1b[2J\n    kubectl`), line)
		}
		Expect(advisedCommands(ctx)).To(ConsistOf(ContainElement("--max-concurrent-reconciles=8")))
	})
})

var _ = It("top, explain and advise name the policy that holds selected objects, beside the cause for the others", func(ctx context.Context) {
	const onShop = "target: {group: s3.cloud.test, kind: Bucket, objects: {namespaces: [shop]}}, "
	store(ctx, "freeze", onShop+"paused: true")
	store(ctx, "slow", onShop+"maxConcurrentReconciles: 1")
	held := []v1alpha1.WaitingKeys{{Reason: v1alpha1.WaitBudget, Budget: "slow", Count: 1}, {Reason: v1alpha1.WaitPaused, Budget: "freeze", Count: 5000}}
	aws := process("aws-0", "aws", busy(buckets(), 8))
	load := &aws.Spec.Controllers[0].Load
	load.Waiting = append(load.Waiting, held...)
	report(ctx, aws)
	Expect(succeeds(ctx, "top").out).To(MatchRegexp(
		` 5969 .* maxConcurrentReconciles \(code\), 5000 objects paused \(cpolicy/freeze\), 1 object limited \(cpolicy/slow\)\n`))
	Expect(succeeds(ctx, "explain buckets").out).To(ContainSubstring("1 Budget (cpolicy/slow), 5000 Paused (cpolicy/freeze)"))
	Expect(succeeds(ctx, "advise").out).To(ContainSubstring("--max-concurrent-reconciles=16"))

	aws.Spec.Controllers[0].Load.Waiting = held
	report(ctx, aws)
	Expect(succeeds(ctx, "advise").out).To(ContainSubstring("The policy freeze pauses the objects that it selects, and 5000 of them wait."))
})

var _ = Describe("recent figures", func() {
	BeforeEach(func(ctx context.Context) {
		report(ctx, process("aws-0", "aws", throttledByItsClient(),
			busy(controller("", "Node"), 8), hanging(controller("", "Pod"), "shop/stuck"), failing(controller("", "Secret"))))
	})

	It("let top say what fills a limit", func(ctx context.Context) {
		Expect(succeeds(ctx, "top").out).To(Equal(`
NAMESPACE   OPERATOR   CONTROLLER   KIND                   RECONCILES             ASYNC   DONE/S   ERRORS/S   TIME    WAITING   OLDEST          LIMITED BY
default     aws        bucket       Bucket.s3.cloud.test   [##########] 32/32     0       21       0.1        1.5s    968       46s             API client's QPS (code)
default     aws        node         Node                   [##########] 8/8       0       21       0.1        380ms   968       46s             maxConcurrentReconciles (code)
default     aws        pod          Pod                    [##########] 4/4       0       0        0          -       968       95s (running)   hung reconciles (shop/stuck, for 95s)
default     aws        secret       Secret                 [##########] 128/128   0       0        13         10s     968       46s             failing reconciles
`))
	})

	It("are in top's JSON", func(ctx context.Context) {
		Expect(succeeds(ctx, "top buckets -o yaml").out).To(MatchYAML(`
budgets: []
controllers:
- {namespace: default, operator: aws, instance: aws-0, report: default/aws-0, role: Leader, controller: bucket, kind: Bucket.s3.cloud.test,
   reconciles: {running: 32, limit: 32}, async: {running: 0}, waiting: 968, waitingFor: [{reason: Concurrency, count: 968}],
   limitedBy: API client's QPS (code),
   recentReconciles: {donePerSecond: 21, errorsPerSecond: 0.1, meanSeconds: 1.523, spanSeconds: 30},
   recentAPIRequests: {perSecond: 21, meanWaitSeconds: 1},
   longestWaiting: {key: shop/logs, ageSeconds: 46}, longestRunning: {key: shop/images, ageSeconds: 1.4}}`))
	})

	It("are in explain", func(ctx context.Context) {
		Expect(succeeds(ctx, "explain buckets").out).To(ContainSubstring(`
Waiting:           968 Concurrency
Reconciles:        21/s done, 0.1/s failed, 1.5s each, over the last 30s
API requests:      21/s, each after a wait of 1s in the client
Longest waiting:   shop/logs, for 46s
Longest running:   shop/images, for 1.4s
`))
	})

	It("let doctor warn of the controllers that mostly fail or hang", func(ctx context.Context) {
		out := succeeds(ctx, "doctor").out
		Expect(out).To(MatchRegexp(`warning +aws/pod: 4 of its 4 reconciles seem to hang: shop/stuck has run for 95s\n`))
		Expect(out).To(MatchRegexp(`warning +aws/secret: 384 of its last 384 reconciles failed\n`))
		Expect(out).NotTo(MatchRegexp(`aws/(bucket|node)`))
	})

	It("let set show the present API rate, and warn of a lower one", func(ctx context.Context) {
		const present = "bucket in default/aws-0 makes 21 API requests a second now."
		lower, higher := succeeds(ctx, "set buckets --api-rate-limit 600/1m --dry-run"), succeeds(ctx, "set buckets --api-rate-limit 25 --dry-run")
		Expect(lower.out).To(ContainSubstring(present))
		Expect(lower.errOut).To(ContainSubstring("10 a second is lower than the 21 that aws/bucket makes now"))
		Expect(higher.out).To(ContainSubstring(present))
		Expect(higher.errOut).To(Equal("\n"))
	})
})
