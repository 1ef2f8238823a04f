// Package scale measures the built operator in a large cluster. The API server and the operator
// are real. In BenchmarkOperator the governed processes are stand-ins that write reports.
package scale

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/reporttest"
	"github.com/sluice/sluice/internal/testrig/stack"
)

const (
	policyCount = 1000
	// The first policies match every controller, and each of the others one.
	wildcardCount   = 10
	reportCount     = 100
	controllerCount = 100
	heartbeat       = 30 * time.Second
)

// fleet is the policies and the processes that obey them.
type fleet struct {
	Gomega
	ctx     context.Context
	cluster *stack.Stack

	mu        sync.Mutex
	policies  []*policy.Policy
	processes [reportCount]struct {
		sync.Mutex
		report v1alpha1.ConcurrencyReport
	}
}

func groupOf(process int) string { return fmt.Sprintf("service%d.example.com", process) }

func specOf(i int) v1alpha1.ConcurrencyPolicySpec {
	spec := v1alpha1.ConcurrencyPolicySpec{
		Target: v1alpha1.Target{Group: groupOf(i % reportCount), Kind: fmt.Sprint("Kind", i/reportCount)},
		Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](4)},
	}
	if i < wildcardCount {
		spec.Target = v1alpha1.Target{Group: "*", Kind: "*"}
		spec.Priority = int32(-i)
		spec.MaxInFlightAsync = ptr.To[int32](10)
	}
	return spec
}

func (f *fleet) inParallel(n int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	f.Expect(group.Wait()).To(Succeed())
}

func (f *fleet) createPolicy(i int) error {
	object := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("policy-", i)}, Spec: specOf(i)}
	err := f.cluster.Client.Create(f.ctx, object)
	f.policies[i] = policy.FromObject(object)
	return err
}

func (f *fleet) report(i int) error {
	process := &f.processes[i]
	process.Lock()
	defer process.Unlock()
	f.mu.Lock()
	policies := slices.Clone(f.policies)
	f.mu.Unlock()
	var controllers []v1alpha1.ControllerReport
	for kind := range controllerCount {
		controllers = append(controllers, reporttest.Controller(groupOf(i), fmt.Sprint("Kind", kind)))
	}
	report := &process.report
	report.Namespace = "default"
	report.Name = fmt.Sprint("operator-", i)
	report.Spec = reporttest.Spec(report.Name, policies, controllers...)
	if report.ResourceVersion == "" {
		return f.cluster.Client.Create(f.ctx, report)
	}
	return f.cluster.Client.Update(f.ctx, report)
}

func (f *fleet) beat(ctx context.Context) error {
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(heartbeat / reportCount):
		}
		if err := f.report(i % reportCount); err != nil {
			return err
		}
	}
}

func (f *fleet) fetch(i int) *v1alpha1.ConcurrencyPolicy {
	object := &v1alpha1.ConcurrencyPolicy{}
	f.Expect(f.cluster.Client.Get(f.ctx, client.ObjectKey{Name: fmt.Sprint("policy-", i)}, object)).To(Succeed())
	return object
}

func settled(object *v1alpha1.ConcurrencyPolicy) bool {
	enforced := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionEnforced)
	return enforced != nil && enforced.ObservedGeneration == object.Generation && object.Status.MatchedControllers > 0 &&
		enforced.Reason != v1alpha1.ReasonPending
}

// edit returns how long it takes until the policy is Enforced, and how much of that comes after the last report.
func (f *fleet) edit(i int) (total, afterReports time.Duration) {
	object := f.fetch(i)
	patch := client.MergeFrom(object.DeepCopy())
	*object.Spec.MaxConcurrentReconciles++
	start := time.Now()
	f.Expect(f.cluster.Client.Patch(f.ctx, object, patch)).To(Succeed())
	f.mu.Lock()
	f.policies[i] = policy.FromObject(object)
	f.mu.Unlock()
	if i < wildcardCount {
		f.inParallel(reportCount, f.report)
	} else {
		f.Expect(f.report(i % reportCount)).To(Succeed())
	}
	reported := time.Now()
	f.Eventually(f.fetch, 5*time.Minute, 20*time.Millisecond).WithArguments(i).Should(Satisfy(settled))
	f.Expect(meta.IsStatusConditionTrue(f.fetch(i).Status.Conditions, v1alpha1.ConditionEnforced)).To(BeTrue())
	return time.Since(start), time.Since(reported)
}

// admissionP99 times whole dry runs, of which a tenth match every controller and a tenth name a kind that is not installed.
func (f *fleet) admissionP99() time.Duration {
	times := make([]time.Duration, 1000)
	for i := range times {
		object := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: specOf(max(i, wildcardCount))}
		switch i % 10 {
		case 0:
			object.Spec = specOf(1)
		case 1:
			object.Spec.Target.Kind = "Absent"
		}
		start := time.Now()
		f.Expect(f.cluster.Client.Create(f.ctx, object, client.DryRunAll)).To(Succeed())
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}

func (f *fleet) peakMiB(process *stack.Process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	f.Expect(err).NotTo(HaveOccurred(), "this benchmark needs Linux")
	kiB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	f.Expect(err).NotTo(HaveOccurred())
	return kiB / 1024
}

func BenchmarkOperator(b *testing.B) {
	log.SetLogger(logr.Discard())
	f := &fleet{Gomega: NewWithT(b), ctx: b.Context(), policies: make([]*policy.Policy, policyCount)}
	var err error
	f.cluster, err = stack.Start(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	defer func() { f.Expect(f.cluster.Stop()).To(Succeed()) }()
	f.inParallel(policyCount, f.createPolicy)
	f.inParallel(reportCount, f.report)

	beating, stop := context.WithCancel(f.ctx)
	var background errgroup.Group
	background.Go(func() error { return f.beat(beating) })
	defer func() {
		stop()
		f.Expect(background.Wait()).To(Succeed())
	}()

	operator, err := f.cluster.StartOperator(f.ctx)
	f.Expect(err).NotTo(HaveOccurred())
	f.Eventually(func() []v1alpha1.ConcurrencyPolicy {
		list := &v1alpha1.ConcurrencyPolicyList{}
		f.Expect(f.cluster.Client.List(f.ctx, list)).To(Succeed())
		return list.Items
	}, 10*time.Minute, 2*time.Second).Should(HaveEach(Satisfy(func(p v1alpha1.ConcurrencyPolicy) bool { return settled(&p) })))

	var narrow, wide, wideAfterReports time.Duration
	for b.Loop() {
		for i := range 20 {
			total, _ := f.edit(wildcardCount + 49*i)
			narrow = max(narrow, total)
		}
		for range 3 {
			total, afterReports := f.edit(0)
			wide = max(wide, total)
			wideAfterReports = max(wideAfterReports, afterReports)
		}
	}
	withWebhook := f.admissionP99()
	f.Expect(f.cluster.AwaitWebhook(f.ctx)).To(Succeed())
	peak := f.peakMiB(operator)
	f.Expect(f.cluster.Kubectl(f.ctx, "", "delete", "validatingwebhookconfiguration", "sluice-webhook")).Error().NotTo(HaveOccurred())
	withoutWebhook := f.admissionP99()

	b.ReportMetric(0, "ns/op")
	for unit, duration := range map[string]time.Duration{
		"edit-max-ms": narrow, "wildcard-edit-max-ms": wide, "wildcard-after-reports-max-ms": wideAfterReports,
		"admission-p99-ms": withWebhook, "no-webhook-p99-ms": withoutWebhook,
	} {
		b.ReportMetric(duration.Seconds()*1000, unit)
	}
	b.ReportMetric(peak, "peak-MiB")
}
