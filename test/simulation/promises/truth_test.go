package promises

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// This file compares the reports that a process writes, and its metrics, with what the oracle saw.

const (
	// Reading every report and scrape would take most of the test's time.
	reportCheckInterval = time.Minute
	scrapeInterval      = 90 * time.Second
	// longestSilence is the heartbeat, and the time to notice that it is due.
	longestSilence = 40 * time.Second
)

func (p *process) checkReport(patch []byte, sentAt time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reportedAt = sentAt
	// If something else happened at that instant, the report may be from before or after it.
	if p.dead || !p.view().known || !p.activeAt.Before(sentAt) ||
		time.Since(p.startedAt) < startTime || time.Since(p.reportCheckedAt) < reportCheckInterval {
		return
	}
	p.reportCheckedAt = sentAt
	p.reached[reportRead] = true
	var operations []struct {
		Value v1alpha1.ConcurrencyReportSpec
	}
	if err := json.Unmarshal(patch, &operations); err != nil {
		panic(err)
	}
	reports := operations[0].Value.Controllers
	for _, w := range workloads {
		i := slices.IndexFunc(reports, func(r v1alpha1.ControllerReport) bool { return r.Name == w.name() })
		if i < 0 {
			p.fail(falseLimits, "the report lacks %s", w.name())
			continue
		}
		p.checkReportedLimits(w, &reports[i])
		p.checkReportedLoad(w, &reports[i].Load)
	}
}

func (p *process) checkReportedLimits(w *workload, report *v1alpha1.ControllerReport) {
	s := p.settingsOf(w)
	if report.Kind != p.host.kindOf(w).Kind || ptr.Deref(report.Limits.Paused, false) != s.paused {
		p.fail(falseLimits, "the report of %s has the kind %q, and paused is %t", w.name(), report.Kind, ptr.Deref(report.Limits.Paused, false))
	}
	workers := report.Load.AutoConcurrency
	if workers == 0 {
		workers = ptr.Deref(report.Limits.MaxConcurrentReconciles, 0)
	}
	if int(workers) < s.workers.least || int(workers) > s.workers.most {
		p.fail(falseLimits, "the report gives %s %d workers, and the limit is %+v", w.name(), workers, s.workers)
	}
	if s.workersFrom != "" && !slices.ContainsFunc(report.Sources, func(source v1alpha1.LimitSource) bool { return source.Policy == s.workersFrom }) {
		p.fail(falseLimits, "the workers of %s are from %s, and the report names %v", w.name(), s.workersFrom, report.Sources)
	}

	ignoresSome := slices.ContainsFunc(p.view().policies, func(stored *policy) bool { return p.host.matches(stored, w) && !p.host.supports(stored, w) })
	saysSo := slices.ContainsFunc(report.Unsupported, func(u v1alpha1.UnsupportedSetting) bool {
		return u.Setting == v1alpha1.SettingObjects || u.Setting == v1alpha1.SettingObjectSelector
	})
	if ignoresSome != saysSo && (saysSo || !p.mayAwaitDeletion(w)) {
		p.fail(falseSupport, "%s cannot use a selection: %t. The report's unsupported settings are %v", w.name(), ignoresSome, report.Unsupported)
	}
}

// tally counts the keys of one controller.
type tally struct {
	running, pending int
	// paused counts the pending keys under a pause, and pausedAndDue those that wait for nothing else.
	paused, pausedAndDue int
	// hasOldDelays is true if the queue may hold more than the oracle knows of.
	hasOldDelays bool
}

func (p *process) tallyOf(w *workload) (t tally) {
	t.running = len(p.runningUnder(p.view(), p.settingsOf(w).workers))
	t.hasOldDelays = p.host.keepsDelays
	for k := range p.pending {
		if k.id.workload != w {
			continue
		}
		t.pending++
		if p.rulesOf(p.classOf(k)).paused {
			t.paused++
			if !p.running[k] && k.dueBy(p.settingsOf(w)).Before(time.Now().Add(-rounding)) {
				t.pausedAndDue++
			}
		}
	}
	return t
}

func (p *process) checkReportedLoad(w *workload, load *v1alpha1.Load) {
	t, s := p.tallyOf(w), p.settingsOf(w)
	waiting, total := map[v1alpha1.WaitReason]int{}, 0
	for _, keys := range load.Waiting {
		waiting[keys.Reason] += int(keys.Count)
		total += int(keys.Count)
	}
	paused := waiting[v1alpha1.WaitPaused]
	tooFew := total < t.pending || paused < t.pausedAndDue
	tooMany := !t.hasOldDelays && (total > t.pending || (paused > t.paused && !p.mayAwaitDeletion(w)))
	if int(load.Running) != t.running || tooFew || tooMany {
		p.fail(falseLoad, "the report says that %d of %s run and %v wait, and the oracle counts %+v", load.Running, w.name(), waiting, t)
	}
	for reason, possible := range map[v1alpha1.WaitReason]bool{
		v1alpha1.WaitStartup:     false,
		v1alpha1.WaitConcurrency: t.running >= s.workers.least,
		v1alpha1.WaitRateLimit:   s.workers.rate.burst > 0,
		v1alpha1.WaitRetryRate:   s.retryRate.burst > 0 || w.overallRate,
		v1alpha1.WaitDebounce:    s.quietPeriod > 0,
		v1alpha1.WaitMinInterval: s.minInterval > 0,
		v1alpha1.WaitBackoff:     !p.failedAt[w].IsZero(),
		v1alpha1.WaitThrottled:   len(p.throttledAt) > 0,
	} {
		if waiting[reason] > 0 && !possible {
			p.fail(falseReason, "the report says that %d of %s wait for %s, while %d run under %+v", waiting[reason], w.name(), reason, t.running, *s)
		}
	}
	if failed := load.Recent.Reconciles; failed.Failed > 0 && time.Since(p.failedAt[w]) > time.Duration(failed.SpanMilliseconds)*time.Millisecond+time.Minute {
		p.fail(countedAsFailure, "the report says that %d reconciles of %s failed, and none did", failed.Failed, w.name())
	}
}

// checkPublished checks that reports are written, and that the metrics are true.
func (p *process) checkPublished() {
	steady := time.Since(later(p.faultSince, p.startedAt)) > catchUpTime
	if steady && p.fault == healthy && time.Since(p.reportedAt) > longestSilence {
		p.fail(falseLoad, "the last report is %s old", time.Since(p.reportedAt))
	}
	if time.Since(p.scrapedAt) < scrapeInterval {
		return
	}
	p.scrapedAt = time.Now()
	gauges := p.scrape()
	readable := gauges[series{name: "sluice_policies_readable"}] == 1
	if steady && ((readable && p.fault.isOutage()) || (!readable && p.fault == healthy)) {
		p.fail(falseHealth, "sluice_policies_readable is 1: %t, after %s of the fault %q", readable, time.Since(p.faultSince), p.fault)
	}
	for _, w := range workloads {
		t := p.tallyOf(w)
		running := gauges[series{"sluice_running", w.name()}]
		waiting := gauges[series{"sluice_waiting_keys", w.name()}]
		if int(running) != t.running || int(waiting) < t.pending || (int(waiting) > t.pending && !t.hasOldDelays) {
			p.fail(falseLoad, "the metrics say that %v of %s run and %v wait, and the oracle counts %+v", running, w.name(), waiting, t)
		}
		if p.settingsOf(w).paused && gauges[series{"sluice_paused", w.name()}] != 1 {
			p.fail(falseLimits, "%s is paused, and sluice_paused is not 1", w.name())
		}
	}
}

// series is a metric, added up over all labels but the controller.
type series struct{ name, controller string }

func (p *process) scrape() map[series]float64 {
	gauges := map[series]float64{}
	for _, family := range must(p.host.metrics.Gather()) {
		for _, metric := range family.GetMetric() {
			s := series{name: family.GetName()}
			for _, label := range metric.GetLabel() {
				if label.GetName() == "controller" {
					s.controller = label.GetValue()
				}
			}
			gauges[s] += metric.GetGauge().GetValue()
		}
	}
	return gauges
}
