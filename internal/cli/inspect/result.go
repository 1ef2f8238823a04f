package inspect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/inspect/podspec"
	"github.com/sluice/sluice/internal/cli/inspect/reading"
	"github.com/sluice/sluice/internal/cli/inspect/source"
	"github.com/sluice/sluice/internal/cli/inspect/workers"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// result is what inspect prints.
type result struct {
	// Controllers has the most troubled first.
	Controllers []controller `json:"controllers"`
}

// controller is one controller of one process. A figure that the metrics lack is left out.
type controller struct {
	Namespace  string `json:"namespace,omitempty"`
	Operator   string `json:"operator,omitempty"`
	Process    string `json:"process"`
	Controller string `json:"controller"`
	Standby    bool   `json:"standby,omitempty"`

	// Span is the time between the readings. It is zero if there is only one.
	Span    diagnosis.Seconds  `json:"spanSeconds,omitempty"`
	Workers *float64           `json:"workers,omitempty"`
	Busy    *float64           `json:"busyWorkers,omitempty"`
	Done    *diagnosis.Rate    `json:"donePerSecond,omitempty"`
	Errors  *diagnosis.Rate    `json:"errorsPerSecond,omitempty"`
	Retries *diagnosis.Rate    `json:"requeuesPerSecond,omitempty"`
	Mean    *diagnosis.Seconds `json:"meanSeconds,omitempty"`
	Waiting *float64           `json:"waiting,omitempty"`
	// WaitingBefore is at the first reading.
	WaitingBefore *float64           `json:"waitingBefore,omitempty"`
	MeanWait      *diagnosis.Seconds `json:"meanWaitSeconds,omitempty"`
	// APIRequests are those of the whole process.
	APIRequests *diagnosis.Rate `json:"processAPIRequestsPerSecond,omitempty"`
	SinceStart  totals          `json:"sinceStart,omitzero"`

	LimitedBy string `json:"limitedBy,omitempty"`
	Diagnosis string `json:"diagnosis,omitempty"`
	Fix       string `json:"fix,omitempty"`
	// WorkersNeeded is set by Setting, or by Command if the controller has Sluice.
	WorkersNeeded int32            `json:"workersNeeded,omitempty"`
	Setting       *workers.Setting `json:"setting,omitempty"`
	Command       string           `json:"command,omitempty"`
	Undo          string           `json:"undo,omitempty"`
}

// totals are the reconciles since the process started.
type totals struct {
	Done   *float64           `json:"done,omitempty"`
	Errors *float64           `json:"errors,omitempty"`
	Mean   *diagnosis.Seconds `json:"meanSeconds,omitempty"`
}

func diagnoseAll(a *plugin.App, processes []source.Process) *result {
	all := &result{}
	for _, read := range processes {
		p := newProcess(read)
		settings := workers.Process{Controllers: p.names, Flags: podspec.Flags(p.Pod)}
		for _, name := range p.names {
			all.Controllers = append(all.Controllers, p.controller(name, settings, a.ClusterFlags()))
		}
	}
	slices.SortStableFunc(all.Controllers, mostTroubledFirst)
	return all
}

func mostTroubledFirst(a, b controller) int {
	troubled := func(c *controller) int { return min(len(c.Diagnosis), 1) }
	return cmp.Or(
		cmp.Compare(troubled(&b), troubled(&a)),
		cmp.Compare(ptr.Deref(b.Waiting, 0), ptr.Deref(a.Waiting, 0)),
		cmp.Compare(ptr.Deref(b.Errors, 0), ptr.Deref(a.Errors, 0)),
		cmp.Compare(ptr.Deref(b.Busy, 0), ptr.Deref(a.Busy, 0)),
	)
}

func (p *process) controller(name string, settings workers.Process, clusterFlags string) controller {
	f := p.figures[name]
	c := p.withFigures(name, f)
	d, throttlingKnown := p.diagnose(f)
	c.LimitedBy = d.LimitedBy()
	if d.Cause == diagnosis.Workers {
		c.LimitedBy = withDoubts(c.LimitedBy, f, throttlingKnown)
	}
	if f.Governed != nil {
		// The queue's depth leaves out the keys that wait for an async slot or a retry.
		c.Waiting = ptr.To(float64(d.Waiting()))
		c.WaitingBefore = nil
	}
	advice := d.Advise()
	if advice == nil && f.Waiting == nil && ptr.Deref(c.Busy, 0) > 0 {
		c.LimitedBy = "unknown"
		c.Diagnosis = "Its metrics lack workqueue_depth, so how many keys wait is unknown."
		c.Fix = "If you saved the page, check that it is whole."
	}
	if advice == nil {
		return c
	}
	p.addAdvice(&c, advice, settings, clusterFlags)
	return c
}

// addAdvice says how to follow the advice in this operator.
func (p *process) addAdvice(c *controller, advice *diagnosis.Advice, settings workers.Process, clusterFlags string) {
	name := c.Controller
	f := p.figures[name]
	c.Diagnosis = advice.Diagnosis
	var remedy string
	switch {
	case f.Governed != nil && p.Cluster != "":
		remedy = fmt.Sprintf("It has Sluice, whose report tells more than its metrics. Run this in the cluster %q:", p.Cluster)
		c.Command = "kubectl sluice advise " + p.targetOf(name, f)
	case f.Governed != nil && (advice.Workers == 0 || f.Governed.Auto || p.Namespace == ""):
		// Without the namespace, set would change every installation of the operator.
		remedy = "It has Sluice, whose report tells more than its metrics:"
		c.Command = "kubectl sluice advise " + p.targetOf(name, f) + clusterFlags
	case f.Governed != nil:
		c.WorkersNeeded = advice.Workers
		c.Command = fmt.Sprintf("kubectl sluice set %s --max-concurrent-reconciles=%d --for 1h%s", p.targetOf(name, f), advice.Workers, clusterFlags)
		c.Undo = fmt.Sprintf("kubectl sluice unset %s %s%s", p.targetOf(name, f), v1alpha1.SettingMaxConcurrentReconciles, clusterFlags)
	case advice.MeasureFor > 0:
		advice.Fix = fmt.Sprintf("Run inspect again with --duration %s.", durationFor(advice.MeasureFor))
	case advice.Workers == 0:
	case f.Workers == nil && ptr.Deref(f.WaitingBefore, 0) == 0:
		// The number of a bare queue's workers shows only while they are all busy.
		advice.Fix = "Keys began to wait between the readings, so how many workers it has is unknown. Run inspect again."
	default:
		c.WorkersNeeded = advice.Workers
		c.Setting = settings.Find(name, int(ptr.Deref(f.Workers, 0)))
		remedy = c.Setting.Sentence(advice.Workers)
	}
	c.Fix = strings.TrimSpace(advice.Fix + " " + remedy)
}

func (p *process) withFigures(name string, f *reading.Figures) controller {
	c := controller{
		Namespace:     p.Namespace,
		Operator:      p.Operator,
		Process:       p.Name,
		Controller:    name,
		Standby:       p.After.Standby(),
		Span:          diagnosis.Seconds(p.Span.Seconds()),
		Workers:       f.Workers,
		Busy:          cmp.Or(f.Busy, f.Active),
		Done:          (*diagnosis.Rate)(succeeded(f.Ended, f.Errors)),
		Errors:        (*diagnosis.Rate)(f.Errors),
		Retries:       (*diagnosis.Rate)(f.Retries),
		Mean:          (*diagnosis.Seconds)(f.Mean),
		Waiting:       f.Waiting,
		WaitingBefore: f.WaitingBefore,
		MeanWait:      (*diagnosis.Seconds)(f.MeanWait),
		APIRequests:   (*diagnosis.Rate)(p.api.Rate),
	}
	c.SinceStart = totals{succeeded(f.SinceStart.Ended, f.SinceStart.Errors), f.SinceStart.Errors, (*diagnosis.Seconds)(f.SinceStart.Mean)}
	return c
}

// durationFor spells a time that is safely longer than the least that will do.
func durationFor(least diagnosis.Seconds) string {
	seconds := 1.5 * float64(least)
	if seconds <= defaultDuration.Seconds() {
		return defaultDuration.String()
	}
	return fmt.Sprintf("%.0fm", math.Ceil(seconds/60))
}

// succeeded is all that ended, for a bare queue, which counts no errors.
func succeeded(ended, errors *float64) *float64 {
	if ended == nil {
		return nil
	}
	return ptr.To(max(*ended-ptr.Deref(errors, 0), 0))
}

// withDoubts adds what else may keep all the workers busy, and would look the same in the metrics.
func withDoubts(cause string, f *reading.Figures, throttlingKnown bool) string {
	if f.Ended == nil {
		return "unknown"
	}
	var others []string
	if *f.Ended == 0 {
		others = append(others, "hung reconciles")
	}
	mostlyRequeued := f.Retries == nil || *f.Retries > *f.Ended/2
	if f.Errors == nil && mostlyRequeued {
		others = append(others, "failing reconciles")
	}
	if !throttlingKnown {
		others = append(others, "API client's QPS")
	}
	if len(others) == 0 {
		return cause
	}
	return fmt.Sprintf("%s (or %s)", cause, strings.Join(others, ", or "))
}

// targetOf selects a governed controller by its name, since the metrics do not give its kind.
func (p *process) targetOf(name string, f *reading.Figures) string {
	return cluster.TargetArguments(v1alpha1.Target{
		Group: policy.Wildcard, Kind: policy.Wildcard, Operator: f.Governed.Operator, Controller: name, OperatorNamespace: p.Namespace,
	})
}
