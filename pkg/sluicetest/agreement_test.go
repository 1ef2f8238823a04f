package sluicetest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/controllers"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/reporttest"
	"github.com/sluice/sluice/pkg/sluicetest"
)

var (
	someTargets = []string{"secrets", "secrets", "*", "secrets -n default", "secrets --operator other"}
	// someSettings pairs the arguments of set with a rival's way to set the same.
	someSettings = [][2]string{
		{"--max-concurrent-reconciles 8", "maxConcurrentReconciles: 2"},
		{"--max-concurrent-reconciles 8", "autoConcurrency: {max: 3}"},
		{"--from-code maxConcurrentReconciles", "maxConcurrentReconciles: 2"},
		{"--api-rate-limit 5", "unset: [apiRateLimit]"},
		{"--budget Tenant --max-in-flight-async 1", "budget: {scope: Tenant, maxInFlightAsync: 2}"},
		{"--budget Cluster --max-in-flight-async 1", "budget: {maxInFlightAsync: 2}"},
		{"--in-namespace shop --rate-limit 1", "rateLimit: {count: 2}"},
	}
	someRivalTargets = []string{"kind: Secret", "group: '*', kind: '*'", "kind: Pod"}
)

// oddities change the report of a healthy process, with regard to one policy.
var oddities = []func(*v1alpha1.ConcurrencyReportSpec, *policy.Policy){
	func(*v1alpha1.ConcurrencyReportSpec, *policy.Policy) {},
	func(r *v1alpha1.ConcurrencyReportSpec, _ *policy.Policy) { r.Controllers[1].Ceiling = 4 },
	func(r *v1alpha1.ConcurrencyReportSpec, _ *policy.Policy) { r.Policies = nil },
	func(r *v1alpha1.ConcurrencyReportSpec, _ *policy.Policy) {
		r.Budgets = nil
		r.Controllers[1].Sources = nil
		r.Controllers[1].ObjectSources = nil
	},
	func(r *v1alpha1.ConcurrencyReportSpec, _ *policy.Policy) {
		for _, setting := range []v1alpha1.Setting{v1alpha1.SettingBudget, v1alpha1.SettingAPIRateLimit, v1alpha1.SettingObjects} {
			r.Controllers[1].Unsupported = append(r.Controllers[1].Unsupported, v1alpha1.UnsupportedSetting{Setting: setting, Message: "no"})
		}
	},
	func(r *v1alpha1.ConcurrencyReportSpec, p *policy.Policy) {
		r.SkippedPolicies = []v1alpha1.SkippedPolicy{{PolicyVersion: p.PolicyVersion, Message: "too new"}}
	},
	func(r *v1alpha1.ConcurrencyReportSpec, p *policy.Policy) {
		r.ClusterBudgets.Claims = []v1alpha1.BudgetClaim{{Policy: p.Name, State: v1alpha1.ClaimNoAnswer}}
	},
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// cluster has a Sluice operator, and no real governed process.
type cluster struct {
	*WithT
	client.Client
	ctx      context.Context
	plane    *controlplane.Plane
	cacheDir string
}

func startCluster(t *testing.T) *cluster {
	ctrl.SetLogger(logr.Discard())
	c := &cluster{WithT: NewWithT(t), ctx: t.Context(), cacheDir: t.TempDir()}
	c.SetDefaultEventuallyTimeout(2 * time.Minute)
	var err error
	c.plane, err = controlplane.Start(&envtest.Environment{CRDs: sluicetest.CRDs()})
	c.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { c.Expect(c.plane.Stop()).To(Succeed()) })

	mgr := newManager(c.WithT, c.plane.Config)
	c.Expect(v1alpha1.AddToScheme(mgr.GetScheme())).To(Succeed())
	c.Client, err = client.New(c.plane.Config, client.Options{Scheme: mgr.GetScheme()})
	c.Expect(err).NotTo(HaveOccurred())
	inv, err := inventory.Setup(mgr)
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(controllers.Setup(mgr, inv, time.Hour)).To(Succeed())
	(&host{WithT: c.WithT, Manager: mgr}).run(t)
	return c
}

func (c *cluster) plugin(line string) (code int, out, errOut string) {
	streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
	argv := append([]string{"kubectl-sluice", "--kubeconfig", c.plane.Kubeconfig, "--cache-dir", c.cacheDir}, strings.Fields(line)...)
	return cli.Run(c.ctx, argv, streams, clock.RealClock{}), stdout.String(), stderr.String()
}

// arrange stores an override, a rival and a report. It returns the set command that made the override.
func (c *cluster) arrange(random *rand.Rand) (set string, mine *policy.Policy, all []*policy.Policy, report *v1alpha1.ConcurrencyReport) {
	c.Expect(c.DeleteAllOf(c.ctx, &v1alpha1.ConcurrencyPolicy{})).To(Succeed())
	c.Expect(c.DeleteAllOf(c.ctx, &v1alpha1.ConcurrencyReport{}, client.InNamespace("default"))).To(Succeed())
	setting := pick(random, someSettings)
	set = "set " + pick(random, someTargets) + " " + setting[0]
	code, _, errOut := c.plugin(set + " --wait=false")
	c.Expect(code).To(BeZero(), errOut)

	rival := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: "rival"}}
	c.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{target: {%s}, priority: %d, %s}",
		pick(random, someRivalTargets), pick(random, []int{0, 2000, 2000}), setting[1]), &rival.Spec)).To(Succeed())
	c.Expect(c.Create(c.ctx, rival)).To(Succeed())

	var stored v1alpha1.ConcurrencyPolicyList
	c.Expect(c.List(c.ctx, &stored)).To(Succeed())
	mine = policy.FromObject(&stored.Items[0])
	all = []*policy.Policy{mine, policy.FromObject(rival)}
	report = &v1alpha1.ConcurrencyReport{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod"},
		Spec:       reporttest.Spec("storage", nil, reporttest.Controller("", "Pod"), reporttest.Controller("", "Secret")),
	}
	reporttest.Apply(report, all, time.Now())
	pick(random, oddities)(&report.Spec, mine)
	c.Expect(c.Create(c.ctx, report)).To(Succeed())
	return set, mine, all, report
}

const inForce = "in force"

// answerIn reads the reason from what a tool has said, or returns inForce if it names none.
func answerIn(text string) string {
	switch named := regexp.MustCompile(`in force \((\w+)\)`).FindStringSubmatch(text); {
	case named != nil:
		return named[1]
	case strings.Contains(text, "no governed controller"), strings.Contains(text, "no operator that runs in"):
		return v1alpha1.ReasonNoMatchingController
	case strings.Contains(text, "nothing was changed"):
		return v1alpha1.ReasonOverridden
	case text != "":
		return text
	}
	return inForce
}

func (c *cluster) setSays(set string) string {
	code, _, errOut := c.plugin(set + " --timeout 500ms")
	if code == 0 {
		return inForce
	}
	return answerIn(errOut[strings.Index(errOut, "error:"):])
}

func (c *cluster) doctorSays(name string) string {
	_, out, _ := c.plugin("doctor -o json")
	var result struct {
		Findings []struct{ Check, Detail string }
	}
	c.Expect(json.Unmarshal([]byte(out), &result)).To(Succeed())
	for _, finding := range result.Findings {
		if finding.Check == "Policies" && strings.HasPrefix(finding.Detail, "cpolicy/"+name) {
			return answerIn(finding.Detail)
		}
	}
	return inForce
}

func (c *cluster) applySays(p *policy.Policy, report *v1alpha1.ConcurrencyReport) string {
	ctx, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
	defer cancel()
	if err := sluicetest.ApplyTo(ctx, c, func() *v1alpha1.ConcurrencyReport { return report }, p.Name, p.Spec); err != nil {
		return answerIn(err.Error())
	}
	return inForce
}

// The short timeouts end the waits that never succeed. If one cuts off another answer, Eventually asks again.
func TestStatusSetDoctorAndApplyGiveTheSameAnswer(t *testing.T) {
	c := startCluster(t)
	reasons := map[string]int{}
	for seed := range uint64(40) {
		set, mine, all, report := c.arrange(rand.New(rand.NewPCG(seed, 12)))
		verdict := enforcement.Evaluate(all, []*v1alpha1.ConcurrencyReport{report}, time.Now())[mine]
		reasons[verdict.Reason]++
		t.Logf("seed %d: %s: %s: %s", seed, set, verdict.Reason, verdict.Message())

		c.Eventually(func(g Gomega) *metav1.Condition {
			var object v1alpha1.ConcurrencyPolicy
			g.Expect(c.Get(c.ctx, client.ObjectKey{Name: mine.Name}, &object)).To(Succeed())
			return meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionEnforced)
		}).Should(And(Not(BeNil()), HaveField("Reason", verdict.Reason), HaveField("Message", verdict.Message())))

		answer := verdict.Reason
		if verdict.InForce {
			answer = inForce
		}
		c.Expect(c.doctorSays(mine.Name)).To(Equal(answer))

		// set refuses to store what the rules say would lose, before it asks any process.
		bySet := answer
		if prediction := enforcement.Predict(mine, all, controllersOf(report), time.Now()); len(prediction.Won) == 0 && len(prediction.Lost) > 0 {
			c.Expect(verdict.InForce).To(BeFalse())
			bySet = v1alpha1.ReasonOverridden
		}
		c.Eventually(c.setSays).WithArguments(set).Should(Equal(bySet))

		// Apply is documented to accept that a stronger policy decides.
		if answer == v1alpha1.ReasonOverridden {
			answer = inForce
		}
		c.Eventually(c.applySays).WithArguments(mine, report).Should(Equal(answer))
	}
	c.Expect(reasons).To(HaveLen(7), "the seeds should reach every reason but NotAccepted")
}

func controllersOf(report *v1alpha1.ConcurrencyReport) (all []*policy.Controller) {
	for _, c := range report.Spec.Controllers {
		controller := policy.ControllerOf(report, &c)
		all = append(all, &controller)
	}
	return all
}
