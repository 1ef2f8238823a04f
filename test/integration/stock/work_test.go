package stock

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/testrig/journal"
)

// workView is what an operator and its owner see of one controller's work.
type workView struct {
	// Order has the keys in the order of their first reconciles. When a retry comes depends on the machine.
	Order []string
	// Contexts describes each reconcile's context. It is sorted, as are Logs and Backoffs.
	Contexts []string
	Logs     []string
	// Backoffs has the calls of the code's RateLimiter, if it is a recordingLimiter.
	Backoffs []string
	Metrics  map[string]float64
}

// scriptedRuns is how many reconciles it takes to work off the keys of viewWork.
const scriptedRuns = 14

// script is a reconciler that does what a key's name says, the first time that it sees the key.
type script struct {
	// opened holds the first reconcile back until all the keys are queued.
	opened chan struct{}

	order, contexts journal.Journal
	seen            sync.Map
}

type baseKey struct{}

var errRefused = errors.New("refused")

func (s *script) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	_, hasDeadline := ctx.Deadline()
	s.contexts.Add(fmt.Sprintf("value=%v deadline=%t id=%t", ctx.Value(baseKey{}), hasDeadline, controller.ReconcileIDFromContext(ctx) != ""))
	log.FromContext(ctx).Info("Hello")
	if _, again := s.seen.LoadOrStore(request.Name, true); again {
		return reconcile.Result{}, nil
	}
	// The first list has no order.
	s.order.Add(strings.TrimRight(request.Name, "-0123456789"))
	<-s.opened
	switch request.Name {
	case "fails":
		return reconcile.Result{}, errRefused
	case "gives-up":
		return reconcile.Result{}, reconcile.TerminalError(errRefused)
	case "panics":
		panic(errRefused)
	case "polls":
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	case "requeues":
		return reconcile.Result{Requeue: true}, nil
	}
	return reconcile.Result{}, nil
}

// recordingLimiter is a RateLimiter of the operator's own.
type recordingLimiter struct {
	workqueue.TypedRateLimiter[reconcile.Request]

	calls journal.Journal
}

func (l *recordingLimiter) When(key reconcile.Request) time.Duration {
	l.calls.Add(key.Name)
	return l.TypedRateLimiter.When(key)
}

func (o *operator) createConfigMaps(ctx context.Context, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: o.name, Name: name}})).To(Succeed())
	}
}

func (o *operator) viewWork(ctx context.Context, options controller.Options) workView {
	GinkgoHelper()
	o.options.BaseContext = func() context.Context { return context.WithValue(context.Background(), baseKey{}, "base") }
	o.build()
	o.createConfigMaps(ctx, "old-0", "old-1", "old-2")
	s := &script{opened: make(chan struct{})}
	var keys feed
	Expect(builder.ControllerManagedBy(o).Named(o.name).For(&corev1.ConfigMap{}).WatchesRawSource(&keys).WithOptions(options).Complete(s)).To(Succeed())
	o.start()
	q := keys.await()
	Eventually(s.order.All).Should(HaveLen(1))
	Eventually(q.Len).Should(Equal(2))
	o.createConfigMaps(ctx, "new")
	Eventually(q.Len).Should(Equal(3))
	keys.add("fails", "gives-up", "panics", "polls", "requeues", "fails")
	if withPriorities, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok && ptr.Deref(options.UsePriorityQueue, true) {
		withPriorities.AddWithOpts(priorityqueue.AddOpts{Priority: ptr.To(1)}, keyNamed("urgent"))
	} else {
		keys.add("urgent")
	}
	Eventually(q.Len).Should(Equal(9))
	close(s.opened)
	Eventually(o.stockMetrics).Should(HaveKeyWithValue("workqueue_work_duration_seconds", float64(scriptedRuns)))
	Eventually(o.stockMetrics).Should(HaveKeyWithValue("controller_runtime_active_workers", 0.0))

	view := workView{Order: s.order.All(), Contexts: s.contexts.All(), Metrics: o.stockMetrics()}
	o.stop()
	view.Logs = o.stockLogs()
	if limiter, ok := options.RateLimiter.(*recordingLimiter); ok {
		view.Backoffs = slices.Sorted(slices.Values(limiter.calls.All()))
	}
	return view
}

// varying matches what differs between two runs of one operator.
var varying = regexp.MustCompile(`[0-9a-f-]{36}|operator-\d+|0x[0-9a-f]+|old-\d|"(stacktrace|resourceVersion)"=.*`)

// timed matches the lines that come from a timer, or that race with the manager's stop.
var timed = regexp.MustCompile(`workqueue_items|"lock"=|stopped leading|after stop sequence`)

// stockLogs returns the lines of the manager and the controller, without Sluice's own.
func (o *operator) stockLogs() (lines []string) {
	for _, line := range o.logs.All() {
		if !strings.HasPrefix(line, "sluice") && !timed.MatchString(line) {
			lines = append(lines, varying.ReplaceAllString(line, "*"))
		}
	}
	slices.Sort(lines)
	return lines
}

// stockMetrics returns controller-runtime's series for the controller. A histogram gives its count.
func (o *operator) stockMetrics() map[string]float64 {
	GinkgoHelper()
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name, ours := o.nameOf(family, metric)
			switch {
			case !ours || strings.HasPrefix(name, "sluice_"):
			case family.GetType() == dto.MetricType_GAUGE && strings.HasSuffix(name, "_seconds"):
				// These are times, which differ between runs.
				series[name] = 0
			default:
				series[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount())
			}
		}
	}
	return series
}

// nameOf returns a series' name with its other labels, and whether it is of the operator's controller.
func (o *operator) nameOf(family *dto.MetricFamily, metric *dto.Metric) (name string, ours bool) {
	name = family.GetName()
	for _, label := range metric.GetLabel() {
		if label.GetValue() == o.name {
			ours = true
		} else {
			name += " " + label.GetName() + "=" + label.GetValue()
		}
	}
	return name, ours
}

var (
	byPriority = []string{"old", "urgent", "new", "fails", "gives-up", "panics", "polls", "requeues", "old", "old"}
	byArrival  = []string{"old", "old", "old", "new", "fails", "gives-up", "panics", "polls", "requeues", "urgent"}
)

var _ = DescribeTable("A controller's order of work, contexts, log and metrics are stock",
	func(ctx context.Context, configure func(*operator, *controller.Options), ofStock types.GomegaMatcher) {
		Expect(sameOnBoth(ctx, func(o *operator) workView {
			var options controller.Options
			configure(o, &options)
			return o.viewWork(ctx, options)
		})).To(And(ofStock,
			HaveField("Contexts", And(HaveLen(scriptedRuns), HaveEach(MatchRegexp("value=base .* id=true")))),
			HaveField("Logs", ContainElements(ContainSubstring("Hello"), ContainSubstring("panic: refused [recovered]"))),
			HaveField("Metrics", HaveKeyWithValue("controller_runtime_reconcile_errors_total", 3.0)),
		))
	},
	Entry("with the priority queue", func(*operator, *controller.Options) {}, HaveField("Order", byPriority)),
	Entry("with the plain queue", func(_ *operator, options *controller.Options) { options.UsePriorityQueue = ptr.To(false) },
		HaveField("Order", byArrival)),
	Entry("with a RateLimiter", func(_ *operator, options *controller.Options) {
		options.RateLimiter = &recordingLimiter{TypedRateLimiter: workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()}
	}, HaveField("Backoffs", []string{"fails", "panics", "requeues"})),
	Entry("with a ReconciliationTimeout", func(_ *operator, options *controller.Options) { options.ReconciliationTimeout = time.Hour },
		HaveField("Contexts", HaveEach(ContainSubstring("deadline=true")))),
	Entry("with leader election", func(o *operator, _ *controller.Options) { o.electLeader() }, HaveField("Order", byPriority)),
	Entry("with leader election and warm-up", func(o *operator, options *controller.Options) {
		o.electLeader()
		options.EnableWarmup = ptr.To(true)
	}, HaveField("Order", byPriority)),
)

var _ = DescribeTable("A reconcile that runs out of time ends as stock", func(ctx context.Context, configure func(*operator, *controller.Options)) {
	// timeoutView is what comes of one reconcile that waits for its context.
	type timeoutView struct {
		Logs    []string
		Metrics map[string]float64
	}
	Expect(sameOnBoth(ctx, func(o *operator) timeoutView {
		var options controller.Options
		configure(o, &options)
		o.build()
		var keys feed
		var seen sync.Once
		Expect(builder.ControllerManagedBy(o).Named(o.name).WatchesRawSource(&keys).WithOptions(options).Complete(
			reconcile.Func(func(ctx context.Context, _ reconcile.Request) (result reconcile.Result, err error) {
				<-ctx.Done()
				_, hasDeadline := ctx.Deadline()
				seen.Do(func() { err = fmt.Errorf("deadline=%t: %w: %w", hasDeadline, ctx.Err(), context.Cause(ctx)) })
				return result, err
			}))).To(Succeed())
		o.start()
		keys.add("hangs")
		Eventually(o.stockMetrics).Should(HaveKeyWithValue("workqueue_work_duration_seconds", 2.0))
		Eventually(o.stockMetrics).Should(HaveKeyWithValue("controller_runtime_active_workers", 0.0))
		view := timeoutView{Metrics: o.stockMetrics()}
		o.stop()
		view.Logs = o.stockLogs()
		return view
	})).To(HaveField("Logs", ContainElement(ContainSubstring("deadline=true: context deadline exceeded"))))
},
	Entry("under the controller's ReconciliationTimeout", func(_ *operator, options *controller.Options) {
		options.ReconciliationTimeout = 10 * time.Millisecond
	}),
	Entry("under the manager's", func(o *operator, _ *controller.Options) {
		o.options.Controller.ReconciliationTimeout = 10 * time.Millisecond
	}),
)
