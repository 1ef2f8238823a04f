package stack_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// The specs follow one incident: 20 buckets wait behind a cloud that does not answer.
var _ = Describe("kubectl sluice", Ordered, func() {
	const (
		namespace = "plugin"
		target    = "target: {group: storage.example.com, kind: Bucket}, "
	)
	var (
		cloud     *simcloud.Cloud
		pluginDir string
	)
	command := func(ctx context.Context, args ...string) *exec.Cmd {
		c := cluster.KubectlCommand(ctx, args...)
		c.Env = append(c.Env, "PATH="+pluginDir+string(os.PathListSeparator)+os.Getenv("PATH"))
		return c
	}
	start := func(c *exec.Cmd) *gexec.Session {
		GinkgoHelper()
		session, err := gexec.Start(c, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		return session
	}
	run := func(ctx context.Context, line string) *gexec.Session {
		GinkgoHelper()
		return start(command(ctx, strings.Fields("sluice "+line)...)).Wait()
	}
	printed := func(session *gexec.Session) string {
		return string(session.Out.Contents()) + string(session.Err.Contents())
	}
	exits := func(ctx context.Context, code int, line string) string {
		GinkgoHelper()
		session := run(ctx, line)
		Expect(session).To(gexec.Exit(code))
		return printed(session)
	}
	change := func(ctx context.Context, line string) string {
		GinkgoHelper()
		output := exits(ctx, 0, line+" --timeout 2m")
		Expect(output).To(ContainSubstring("Enforced by 1 process."))
		return output
	}
	inFlight := func() int { return cloud.Stats(simcloud.Sync).InFlight }
	settlesAt := func(n int) {
		GinkgoHelper()
		Eventually(inFlight).Should(Equal(n))
		Consistently(inFlight, 500*time.Millisecond).Should(Equal(n))
	}

	BeforeAll(func(ctx context.Context) {
		program, err := cluster.Build(ctx, "./cmd/kubectl-sluice")
		Expect(err).NotTo(HaveOccurred())
		pluginDir = GinkgoT().TempDir()
		for _, name := range []string{"kubectl-sluice", "kubectl_complete-sluice"} {
			Expect(os.Symlink(program, filepath.Join(pluginDir, name))).To(Succeed())
		}

		kubectl(ctx, "create", "namespace", namespace)
		DeferCleanup(func(ctx context.Context) {
			kubectl(ctx, "delete", "cpolicy", "--selector", "concurrency.sluice.dev/override")
			var buckets storagev1.BucketList
			Expect(cluster.Client.List(ctx, &buckets, client.InNamespace(namespace))).To(Succeed())
			for _, bucket := range buckets.Items {
				bucket.Finalizers = nil
				Expect(cluster.Client.Update(ctx, &bucket)).To(Succeed())
				Expect(cluster.Client.Delete(ctx, &bucket)).To(Succeed())
			}
		})
		for i := range 20 {
			bucket := &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("bucket-", i)}}
			bucket.Spec.Account = "main"
			Expect(cluster.Client.Create(ctx, bucket)).To(Succeed())
		}
		applyPolicy(ctx, "git", target+"maxConcurrentReconciles: 2")
		applyPolicy(ctx, "everything", `target: {group: "*", kind: "*"}, maxConcurrentReconciles: 6, minInterval: 0s`)

		cloud = simcloud.Start()
		DeferCleanup(cloud.Close)
		cloud.Hold(simcloud.Sync)
		startExample(ctx, stack.Example{Name: "buckets-0", CloudURL: cloud.URL("buckets-0"), Args: []string{"--watch-namespace=" + namespace}})
		DeferCleanup(cloud.Release, simcloud.Sync)
		settlesAt(2)
	})

	It("top shows the backlog and the limit that binds", func(ctx context.Context) {
		// The cloud does not answer, so after 30 s the reconciles count as hung.
		Eventually(func() string { return printed(run(ctx, "top")) }).Should(MatchRegexp(
			`buckets +bucket +Bucket.storage.example.com +\[#{10}\] 2/2 +0 .* 18 .* (maxConcurrentReconciles \(cpolicy/git\)|hung reconciles)`))
		Expect(exits(ctx, 0, "top buckets -o json")).To(ContainSubstring(`"waiting": 18`))
	})

	It("explain gives the winner and the losers", func(ctx context.Context) {
		Expect(exits(ctx, 0, "explain bucket.v1.storage.example.com")).To(MatchRegexp(
			`maxConcurrentReconciles +2 +cpolicy/git\n +6 +cpolicy/everything +lost: git names a kind\n +1 +code`))
	})

	It("explain -f shows a change, and the webhook's refusal of a typo", func(ctx context.Context) {
		explain := func(spec string) *gexec.Session {
			c := command(ctx, "sluice", "explain", "-f", "-")
			c.Stdin = strings.NewReader("\ufeff---\r\n" + policyManifest("git", spec) + "\r\n")
			return start(c).Wait()
		}
		Expect(explain(target + "maxConcurrentReconciles: 4")).To(And(gexec.Exit(0), gbytes.Say(`2 \(cpolicy/git\) +4 \(cpolicy/git\)`)))
		Eventually(func(g Gomega) {
			refused := explain("target: {group: storage.example.com, kind: buckets}, paused: true")
			g.Expect(refused).To(gexec.Exit(1))
			g.Expect(printed(refused)).To(MatchRegexp(`did you mean .?Bucket`))
		}).Should(Succeed())
		settlesAt(2)
	})

	It("set raises the limit, which top --watch follows", func(ctx context.Context) {
		watch := start(command(ctx, "sluice", "top", "--watch"))
		defer watch.Kill()
		Eventually(watch).Should(gbytes.Say("2/2"))

		Expect(exits(ctx, 0, "set buckets --max-concurrent-reconciles 9 --dry-run")).To(ContainSubstring("(dry run)"))
		change(ctx, "set buckets --max-concurrent-reconciles 8 --for 30m")
		settlesAt(8)
		Eventually(watch).Should(gbytes.Say(`8/8 .* maxConcurrentReconciles \(cpolicy/override-bucket-limits-`))
		Eventually(watch.Interrupt()).Should(gexec.Exit(0))
		Expect(kubectl(ctx, "get", "cpolicy", "git", "-o", "jsonpath={.metadata.generation}")).To(Equal("1"))
	})

	It("pause stops all starts, and resume brings them back", func(ctx context.Context) {
		Expect(change(ctx, "pause buckets")).To(ContainSubstring("deletions stall"))
		Expect(cloud.ReleaseOldest(simcloud.Sync, 8)).To(Equal(8))
		settlesAt(0)
		change(ctx, "resume Bucket")
		settlesAt(8)
	})

	It("set --budget and unset lower the limit again", func(ctx context.Context) {
		change(ctx, "set *.storage.example.com --budget Process --max-concurrent-reconciles 5")
		cloud.ReleaseOldest(simcloud.Sync, 4)
		settlesAt(5)
		Eventually(func() string { return printed(run(ctx, "top")) }).Should(MatchRegexp(`cpolicy/override-all-process-budget-\w+ +Process .* 5/5`))

		change(ctx, "unset buckets")
		change(ctx, "unset *.storage.example.com budget")
		cloud.ReleaseOldest(simcloud.Sync, 4)
		settlesAt(2)
	})

	It("doctor passes a sound installation, and fails a policy that matches nothing", func(ctx context.Context) {
		const doctor = "doctor --service-account buckets-system/buckets-controller-manager"
		Eventually(func() string { return printed(run(ctx, doctor)) }).Should(MatchRegexp(
			`^CHECK.*\nCRDs +ok.*\nOperator +ok.*\nWebhook +ok.*\nProcesses +ok.*\nWork +ok.*\nPolicies +ok.*\nRBAC +ok.*\n$`))
		applyPolicy(ctx, "nothing", "target: {kind: Pod}, minInterval: 1s")
		Expect(exits(ctx, 1, doctor)).To(MatchRegexp(`cpolicy/nothing matches no governed controller\n +fix: correct its target`))
	})

	It("names the fix for a mistake, and exits with 1", func(ctx context.Context) {
		for line, fix := range map[string]string{
			"top --as nobody": "ask for the ClusterRole sluice-viewer",
			"explain bukkets": "lists what is governed: Bucket.storage.example.com",
			"unset buckets":   "change them at their source",
			"pause pods":      "add --wait=false",
			"top buckets/a":   "shows whole controllers",
			"set buckets --max-concurrent-reconciles 0": "use kubectl sluice pause",
		} {
			Expect(exits(ctx, 1, line)).To(ContainSubstring(fix), line)
		}
	})

	It("keeps a report's control characters from the terminal", func(ctx context.Context) {
		const hostile = "\x1b[2J\u009b\a"
		report := &v1alpha1.ConcurrencyReport{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hostile"},
			Spec: v1alpha1.ConcurrencyReportSpec{
				Operator: hostile, Role: v1alpha1.RoleLeader, ReportedAt: metav1.Now(),
				PolicyWatch: v1alpha1.PolicyWatch{State: v1alpha1.WatchForbidden, Message: hostile},
				Controllers: []v1alpha1.ControllerReport{{Name: hostile, Version: "v1", Kind: "Pod"}},
			},
		}
		Expect(cluster.Client.Create(ctx, report)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return cluster.Client.Delete(ctx, report) })
		for _, line := range []string{"top", "explain pods", "doctor"} {
			Expect(printed(run(ctx, line))).To(And(ContainSubstring(`\x1b[2J\u009b\a`), Not(MatchRegexp(`[\x1b\x{9b}\a]`))), line)
		}
	})

	It("is completed by kubectl", func(ctx context.Context) {
		Expect(start(command(ctx, "__complete", "sluice", "pause", "bu")).Wait()).To(gbytes.Say("^bucket.storage.example.com\n"))
	})

	It("has a command for each tuning recipe that sets what its policy does", func(ctx context.Context) {
		page, err := os.ReadFile(controlplane.Path("docs", "tasks", "tune.md"))
		Expect(err).NotTo(HaveOccurred())
		recipes := regexp.MustCompile("(?s)```yaml\n(.*?)```\\s+```sh\nkubectl sluice (.*?)```").FindAllStringSubmatch(string(page), -1)
		Expect(recipes).To(And(Not(BeEmpty()), HaveLen(strings.Count(string(page), "\n## "))))
		for _, recipe := range recipes {
			var want v1alpha1.ConcurrencyPolicy
			Expect(yaml.UnmarshalStrict([]byte(recipe[1]), &want)).To(Succeed())
			if strings.HasPrefix(recipe[2], "resume") {
				applyPolicy(ctx, "freeze", "target: {group: storage.example.com, kind: Bucket, objects: {namespaces: [shop]}}, paused: true")
			}
			args := []string{"sluice"}
			for _, word := range regexp.MustCompile(`'[^']*'|[^\s\\]+`).FindAllString(recipe[2]+" --dry-run -o yaml", -1) {
				args = append(args, strings.Trim(word, "'"))
			}
			session := start(command(ctx, args...)).Wait()
			Expect(session).To(gexec.Exit(0))
			var got v1alpha1.ConcurrencyPolicyList
			Expect(yaml.UnmarshalStrict(session.Out.Contents(), &got)).To(Succeed())
			want.Spec.Priority = got.Items[0].Spec.Priority
			want.Spec.ExpiresAt = got.Items[0].Spec.ExpiresAt
			Expect(got.Items[0].Spec).To(Equal(want.Spec))
		}
	})

	It("works while the operator is down, which doctor reports", func(ctx context.Context) {
		Expect(operator.Stop()).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(operator.Start(ctx)).To(Succeed())
			Expect(cluster.AwaitWebhook(ctx)).To(Succeed())
		})
		change(ctx, "set buckets --max-concurrent-reconciles 3")
		settlesAt(3)
		Eventually(func() string { return printed(run(ctx, "doctor")) }).Should(MatchRegexp(
			`(?s)Operator +failed +no replica leads.*Webhook +failed +it let a misspelled kind through`))
	})
})
