package inspect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/sluice/sluice/internal/cli"
)

// These tests write the pages, to fix every figure. test/e2e/inspect has real operators.

// queue is a controller in a steady state.
type queue struct {
	name string
	// workers is zero for a bare client-go queue.
	workers, active int
	// These are for each second.
	done, errors, requeues float64
	mean                   float64
	waiting                int
}

// operator is a process in a steady state.
type operator struct {
	queues []queue
	// started is added to a time in 2030.
	started float64
	// requests and throttled are for each second. The series of the second is absent if it is zero.
	requests, throttled float64
	// more is further lines.
	more string
}

// pageWriter writes each family of series for all the queues that have it.
type pageWriter struct {
	strings.Builder

	queues []queue
	age    float64
}

func (w *pageWriter) family(name, kind string, lines func(q queue)) {
	_, _ = fmt.Fprintf(w, "# HELP %s Some help.\n# TYPE %s %s\n", name, name, kind)
	for _, q := range w.queues {
		if q.workers > 0 || strings.HasPrefix(name, "workqueue_") {
			lines(q)
		}
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (w *pageWriter) sample(name string, q queue, labels string, value float64) {
	owner := "controller"
	if strings.HasPrefix(name, "workqueue_") {
		owner = "name"
	}
	_, _ = fmt.Fprintf(w, "%s{%s=\"%s\"%s} %g\n", name, owner, labelEscapes.Replace(q.name), labels, value)
}

func (w *pageWriter) simple(name, kind string, value func(q queue) float64) {
	w.family(name, kind, func(q queue) { w.sample(name, q, "", value(q)) })
}

func (w *pageWriter) histogram(name string, mean func(q queue) float64) {
	w.family(name, "histogram", func(q queue) {
		ended := (q.done + q.errors) * w.age
		for bound := range 12 {
			w.sample(name+"_bucket", q, fmt.Sprintf(`,le="%d"`, bound), ended)
		}
		w.sample(name+"_sum", q, "", ended*mean(q))
		w.sample(name+"_count", q, "", ended)
	})
}

// page is what the operator serves at an age, in seconds.
func (o operator) page(age float64) string {
	w := &pageWriter{queues: o.queues, age: age}
	w.simple("controller_runtime_active_workers", "gauge", func(q queue) float64 { return float64(q.active) })
	w.simple("controller_runtime_max_concurrent_reconciles", "gauge", func(q queue) float64 { return float64(q.workers) })
	w.simple("controller_runtime_reconcile_errors_total", "counter", func(q queue) float64 { return q.errors * age })
	w.histogram("controller_runtime_reconcile_time_seconds", func(q queue) float64 { return q.mean })
	w.family("controller_runtime_reconcile_total", "counter", func(q queue) {
		w.sample("controller_runtime_reconcile_total", q, `,result="error"`, q.errors*age)
		w.sample("controller_runtime_reconcile_total", q, `,result="success"`, q.done*age)
	})
	w.simple("workqueue_adds_total", "counter", func(q queue) float64 { return (q.done+q.errors)*age + float64(q.waiting) })
	w.family("workqueue_depth", "gauge", func(q queue) {
		w.sample("workqueue_depth", q, `,priority="0"`, float64(q.waiting/2))
		w.sample("workqueue_depth", q, `,priority="-100"`, float64(q.waiting-q.waiting/2))
	})
	w.simple("workqueue_longest_running_processor_seconds", "gauge", func(q queue) float64 { return q.runningFor(age) })
	w.histogram("workqueue_queue_duration_seconds", func(q queue) float64 { return float64(q.waiting) / max(q.done+q.errors, 1) })
	w.simple("workqueue_retries_total", "counter", func(q queue) float64 { return (q.errors + q.requeues) * age })
	w.simple("workqueue_unfinished_work_seconds", "gauge", func(q queue) float64 { return q.runningFor(age) * float64(q.active) })
	w.histogram("workqueue_work_duration_seconds", func(q queue) float64 { return q.mean })
	return w.String() + o.processLines(age)
}

// runningFor is the age of its reconciles. If none ends, they began with the process.
func (q queue) runningFor(age float64) float64 {
	if q.active > 0 && q.done+q.errors == 0 {
		return age
	}
	return q.mean / 2
}

func (o operator) processLines(age float64) string {
	lines := fmt.Sprintf("process_start_time_seconds %f\ngo_memstats_alloc_bytes_total %g\nrest_client_requests_total{code=\"200\"} %g\n",
		1893456000+o.started, 1000*age, o.requests*age)
	if o.throttled > 0 {
		lines += fmt.Sprintf("rest_client_rate_limiter_duration_seconds_sum{verb=\"GET\"} %g\n", o.throttled*age)
	}
	return lines + o.more
}

func running(queues ...queue) operator {
	return operator{queues: queues}
}

var (
	short   = queue{name: "short", workers: 4, active: 4, done: 2, mean: 2, waiting: 120}
	failing = queue{name: "failing", workers: 2, active: 2, done: 1, errors: 9, mean: 0.2, waiting: 110}
	hung    = queue{name: "hung", workers: 3, active: 3, waiting: 7}
	well    = queue{name: "well", workers: 10, active: 1, done: 5, mean: 0.3}
	idle    = queue{name: "idle", workers: 1}
	bare    = queue{name: "bare", active: 5, done: 10, mean: 0.5, waiting: 500}
)

// save writes pages into the working directory as 1.txt, 2.txt and so on, and returns the flags that read them.
func save(t testing.TB, pages ...string) []string {
	t.Chdir(t.TempDir())
	flags := []string{"--duration=30s"}
	for i, page := range pages {
		name := fmt.Sprintf("%d.txt", i+1)
		NewWithT(t).Expect(os.WriteFile(name, []byte(page), 0o600)).To(Succeed())
		flags = append(flags, "-f", name)
	}
	return flags
}

func saveTwo(t testing.TB, o operator) []string {
	return save(t, o.page(100), o.page(130))
}

// printed is what the command wrote.
type printed struct {
	out, errOut string
}

// run has no kubeconfig that it could read.
func run(t testing.TB, code int, stdin io.Reader, args ...string) printed {
	t.Helper()
	var out, errOut bytes.Buffer
	argv := append([]string{"kubectl-sluice", "inspect", "--kubeconfig", filepath.Join(t.TempDir(), "none")}, args...)
	got := cli.Run(t.Context(), argv, genericiooptions.IOStreams{In: stdin, Out: &out, ErrOut: &errOut}, clock.RealClock{})
	NewWithT(t).Expect(got).To(Equal(code), "%s%s", &out, &errOut)
	return printed{out.String(), errOut.String()}
}

func succeeds(t testing.TB, args ...string) string {
	t.Helper()
	return run(t, 0, nil, args...).out
}

func fails(t testing.TB, args ...string) string {
	t.Helper()
	result := run(t, 1, nil, args...)
	NewWithT(t).Expect(result.out).To(BeEmpty())
	return result.errOut
}

// row is a controller, as -o json gives it.
type row struct {
	Controller, LimitedBy, Diagnosis, Fix, Command string
	WorkersNeeded                                  int
}

func rowsOf(t testing.TB, flags []string) []row {
	t.Helper()
	var result struct{ Controllers []row }
	NewWithT(t).Expect(json.Unmarshal([]byte(succeeds(t, append(flags, "-o", "json")...)), &result)).To(Succeed())
	return result.Controllers
}
