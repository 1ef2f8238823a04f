package diagnosis

import (
	"math"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// leastHungAge is how long work must have run to count as hung.
const leastHungAge Seconds = 30

const (
	// hungInMeans is how many times the mean it must have run, too.
	hungInMeans = 5
	// fewestFailures keeps one or two errors in a quiet controller from counting as mostly failing.
	fewestFailures = 3
)

// pool is a Pool as the rules use it. What is unknown is zero here, and so triggers no rule.
type pool struct {
	// work is the plural noun for what runs, and setting the one that limits it.
	work    string
	setting v1alpha1.Setting
	// limit is the controller's own or a budget's. running and hung are always the controller's own.
	limit, running, hung int32
	longest              Key
	ended                Ended
	// hasRates and hasErrors tell a figure of zero from one that is unknown.
	hasRates, hasErrors bool
	// before is the same pool just before the last change of limits, or nil.
	before *pool
}

func newPool(p *Pool) pool {
	running := int32(math.Round(ptr.Deref(p.Running, 0)))
	return pool{
		limit:     p.Limit,
		running:   running,
		hung:      ptr.Deref(p.Hung, leastHung(p, running)),
		longest:   p.Longest,
		ended:     Ended{ptr.Deref(p.Ended, 0), ptr.Deref(p.Errors, 0), ptr.Deref(p.TimedOut, 0), p.Mean, p.Span},
		hasRates:  p.Ended != nil,
		hasErrors: p.Errors != nil,
	}
}

func reconcilePool(e *Evidence) pool {
	p := newPool(&e.Reconciles)
	p.work = "reconciles"
	p.setting = v1alpha1.SettingMaxConcurrentReconciles
	if e.Before != nil {
		p.before = ptr.To(newPool(&e.Before.Reconciles))
	}
	return p
}

func asyncPool(e *Evidence) pool {
	p := newPool(&e.Async)
	p.work = "async calls"
	p.setting = v1alpha1.SettingMaxInFlightAsync
	if e.Before != nil {
		p.before = ptr.To(newPool(&e.Before.Async))
	}
	return p
}

// leastHung returns the fewest hung reconciles that would give the sum of the ages.
func leastHung(p *Pool, running int32) int32 {
	hungAge := max(leastHungAge, hungInMeans*p.Mean)
	if p.Longest.Age <= hungAge {
		return 0
	}
	beyond := ptr.Deref(p.Unfinished, 0) - Seconds(running)*hungAge
	hung := math.Ceil(float64(beyond / (p.Longest.Age - hungAge)))
	return int32(max(min(hung, float64(running)), 1))
}

func (p *pool) isAsync() bool {
	return p.setting == v1alpha1.SettingMaxInFlightAsync
}

// count turns one of the rates back into a number.
func (e Ended) count(rate Rate) int64 {
	return int64(math.Round(float64(rate) * float64(max(e.Span, 1))))
}

func (e Ended) done() Rate {
	return max(e.Rate-e.Errors, 0)
}

// busy returns how many ran at once, on average.
func (e Ended) busy() float64 {
	return float64(e.Rate) * float64(e.Mean)
}

func (e Ended) mostlyFailed() bool {
	return e.count(e.Errors) >= fewestFailures && e.count(e.Errors) > e.count(e.done())
}
