package promises

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
)

// This file is the manual's "Which policy wins", for the targets that scenarios use. It calls none
// of Sluice's code.

// view is what a process ought to enforce from one instant on.
type view struct {
	since time.Time
	// known is false until the process has read the policies.
	known bool
	// policies are the valid ones that have not expired, the strongest first.
	policies []*policy

	settings map[*workload]*settings
	rules    map[class]*rules
}

// settings are what the policies without objects decide for a controller. Zero is unset.
type settings struct {
	// matched is true if any policy matches, even one with objects.
	matched bool
	paused  bool
	// workers is the controller's own limit, and workersFrom names its policy.
	workers     limit
	workersFrom string

	baseDelay, maxDelay time.Duration
	backoffJitter       float64
	retryRate           rate
	maxRetryAfter       time.Duration

	quietPeriod, maxWait, minInterval, timeout time.Duration

	polling      bool
	pollInterval time.Duration
	pollJitter   float64
}

// class is all about a key that decides which limits are over it.
type class struct {
	workload        *workload
	namespace       string
	labelled, retry bool
}

// rules are what holds for the keys of one class.
type rules struct {
	paused bool
	limits []limit
	// sharesTenant is true under a Tenant budget, where throttling spreads to other controllers.
	sharesTenant bool
}

// limit is over all the classes whose rules have its name.
type limit struct {
	name string
	// The concurrency is between least and most, which differ under autoConcurrency. Zero is no limit.
	least, most int
	rate        rate
}

// rate is a token bucket. A burst of zero is no limit.
type rate struct {
	interval time.Duration
	burst    int
}

func newView(since time.Time, stored []*policy) *view {
	v := &view{since: since, known: true, settings: map[*workload]*settings{}, rules: map[class]*rules{}}
	v.policies = slices.DeleteFunc(stored, func(p *policy) bool { return p.Spec.ExpiresAt != nil && !p.Spec.ExpiresAt.After(since) })
	slices.SortFunc(v.policies, func(a, b *policy) int {
		return cmp.Or(
			cmp.Compare(b.Spec.Priority, a.Spec.Priority),
			cmp.Compare(narrowness(&b.Spec.Target), narrowness(&a.Spec.Target)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return v
}

func narrowness(t *v1alpha1.Target) (score int) {
	for _, has := range []bool{
		t.Objects != nil, t.Controller != "", t.Kind != "*", t.Group != "*", t.Version != "", t.Objects != nil && t.Objects.Selector != nil,
	} {
		score *= 2
		if has {
			score++
		}
	}
	return score
}

func (h *host) matches(p *policy, w *workload) bool {
	t, kind := &p.Spec.Target, h.kindOf(w)
	return t.Operator == "" && (t.Group == "*" || t.Group == kind.Group) && (t.Kind == "*" || t.Kind == kind.Kind) &&
		(t.Version == "" || t.Version == kind.Version) && (t.Controller == "" || t.Controller == w.name())
}

// supports reports whether the controller can tell which of its keys a policy selects.
func (h *host) supports(p *policy, w *workload) bool {
	objects := p.Spec.Target.Objects
	return objects == nil || (!w.oneKey && (objects.Selector == nil || h.readsObjects))
}

func (h *host) covers(p *policy, c class) bool {
	objects := p.Spec.Target.Objects
	if !h.matches(p, c.workload) || !h.supports(p, c.workload) {
		return false
	}
	return objects == nil || ((objects.Selector == nil || c.labelled) && (objects.Namespaces == nil || slices.Contains(objects.Namespaces, c.namespace)))
}

// first returns the value from the strongest policy that sets or unsets a setting. It is nil if that
// one unsets it, or there is none.
func first[T any](policies []*policy, setting v1alpha1.Setting, get func(*policy) *T) *T {
	for _, p := range policies {
		if value := get(p); value != nil || slices.Contains(p.Spec.Unset, setting) {
			return value
		}
	}
	return nil
}

func (v *view) settingsOf(h *host, w *workload) *settings {
	if s := v.settings[w]; s != nil {
		return s
	}
	whole := slices.DeleteFunc(slices.Clone(v.policies), func(p *policy) bool { return p.Spec.Target.Objects != nil || !h.matches(p, w) })
	s := &settings{paused: isPaused(whole)}
	s.matched = slices.ContainsFunc(v.policies, func(p *policy) bool { return h.matches(p, w) && h.supports(p, w) })
	s.decideWorkers(whole, w)
	s.decideBackoff(whole)
	s.minInterval = duration(first(whole, v1alpha1.SettingMinInterval, func(p *policy) *v1alpha1.Duration { return p.Spec.MinInterval }))
	if debounce := first(whole, v1alpha1.SettingDebounce, func(p *policy) *v1alpha1.Debounce { return p.Spec.Debounce }); debounce != nil {
		s.quietPeriod = duration(&debounce.QuietPeriod)
		s.maxWait = duration(debounce.MaxWait)
	}
	if h.wrapsReconcile {
		s.timeout = duration(first(whole, v1alpha1.SettingReconcileTimeout, func(p *policy) *v1alpha1.Duration { return p.Spec.ReconcileTimeout }))
		if polling := first(whole, v1alpha1.SettingPolling, func(p *policy) *v1alpha1.Polling { return p.Spec.Polling }); polling != nil {
			s.polling = true
			s.pollInterval = duration(polling.Interval)
			s.pollJitter = fraction(polling.JitterPercent)
		}
	}
	v.settings[w] = s
	return s
}

func (s *settings) decideWorkers(policies []*policy, w *workload) {
	s.workers = limit{name: w.name(), least: w.workers, most: w.workers, rate: rateAmong(policies)}
	winner := decidesWorkers(policies)
	if winner == nil {
		return
	}
	s.workersFrom = winner.Name
	s.workers.least, s.workers.most = workersOf(winner)
	if w.workers > 1 {
		return
	}
	// A wildcard raises a serial controller no further than a policy that names it.
	ceiling := 1
	isWildcard := func(p *policy) bool { return p.Spec.Target.Kind == "*" && p.Spec.Target.Controller == "" }
	if naming := decidesWorkers(slices.DeleteFunc(slices.Clone(policies), isWildcard)); naming != nil {
		_, ceiling = workersOf(naming)
	}
	s.workers.least = min(s.workers.least, ceiling)
	s.workers.most = min(s.workers.most, ceiling)
}

func decidesWorkers(policies []*policy) *policy {
	return first(policies, v1alpha1.SettingMaxConcurrentReconciles, func(p *policy) *policy {
		if p.Spec.MaxConcurrentReconciles == nil && p.Spec.AutoConcurrency == nil {
			return nil
		}
		return p
	})
}

func workersOf(p *policy) (least, most int) {
	if auto := p.Spec.AutoConcurrency; auto != nil {
		return int(*auto.Min), int(auto.Max)
	}
	return int(*p.Spec.MaxConcurrentReconciles), int(*p.Spec.MaxConcurrentReconciles)
}

func (s *settings) decideBackoff(policies []*policy) {
	var merged v1alpha1.Backoff
	for _, p := range policies {
		if b := p.Spec.Backoff; b != nil {
			merged.BaseDelay = cmp.Or(merged.BaseDelay, b.BaseDelay)
			merged.MaxDelay = cmp.Or(merged.MaxDelay, b.MaxDelay)
			merged.JitterPercent = cmp.Or(merged.JitterPercent, b.JitterPercent)
			merged.RetryRate = cmp.Or(merged.RetryRate, b.RetryRate)
			merged.MaxRetryAfter = cmp.Or(merged.MaxRetryAfter, b.MaxRetryAfter)
		}
	}
	s.baseDelay = duration(merged.BaseDelay)
	s.maxDelay = duration(merged.MaxDelay)
	s.backoffJitter = fraction(merged.JitterPercent)
	s.retryRate = rateOf(merged.RetryRate)
	s.maxRetryAfter = cmp.Or(duration(merged.MaxRetryAfter), time.Hour)
}

// backoff is the wait after that many failures in a row, before jitter.
func (s *settings) backoff(failures int) time.Duration {
	delay := cmp.Or(s.baseDelay, codeBaseDelay) << min(failures-1, 20)
	return min(delay, cmp.Or(s.maxDelay, codeMaxDelay))
}

func (v *view) rulesOf(h *host, c class) *rules {
	if r := v.rules[c]; r != nil {
		return r
	}
	s := v.settingsOf(h, c.workload)
	covering := slices.DeleteFunc(slices.Clone(v.policies), func(p *policy) bool { return !h.covers(p, c) })
	r := &rules{paused: isPaused(covering), limits: []limit{s.workers}}
	if c.retry && s.retryRate.burst > 0 {
		r.limits = append(r.limits, limit{name: "retries of " + c.workload.name(), rate: s.retryRate})
	} else if c.retry && c.workload.overallRate {
		// It has no burst here, because stock lets retries that are due pile up behind busy workers.
		r.limits = append(r.limits, limit{name: "the code's retry rate", rate: rate{interval: time.Second / codeRetryRate}})
	}
	seen := map[string]bool{}
	for _, p := range covering {
		if target := targetText(p); !seen[target] {
			seen[target] = true
			r.addLimits(c, target, slices.DeleteFunc(slices.Clone(covering), func(other *policy) bool { return targetText(other) != target }))
		}
	}
	v.rules[c] = r
	return r
}

// addLimits adds the cap on objects, or the budgets, of the policies that have one target.
func (r *rules) addLimits(c class, target string, policies []*policy) {
	if policies[0].Spec.Target.Objects != nil {
		most := first(policies, v1alpha1.SettingMaxConcurrentReconciles, func(p *policy) *int32 { return p.Spec.MaxConcurrentReconciles })
		r.addLimit("objects of "+c.workload.name()+" "+target, most, rateAmong(policies))
		return
	}
	for _, perTenant := range []bool{false, true} {
		i := slices.IndexFunc(policies, func(p *policy) bool {
			return p.Spec.Budget != nil && (p.Spec.Budget.Scope == v1alpha1.ScopeTenant) == perTenant
		})
		if i < 0 || (perTenant && c.workload.oneKey) {
			continue
		}
		name, budget := "budget "+target, policies[i].Spec.Budget
		if perTenant {
			name += " of " + c.namespace
			r.sharesTenant = true
		}
		r.addLimit(name, budget.MaxConcurrentReconciles, rateOf(budget.RateLimit))
	}
}

func (r *rules) addLimit(name string, most *int32, starts rate) {
	if most != nil || starts.burst > 0 {
		count := int(ptr.Deref(most, 0))
		r.limits = append(r.limits, limit{name: name, least: count, most: count, rate: starts})
	}
}

func isPaused(policies []*policy) bool {
	return ptr.Deref(first(policies, v1alpha1.SettingPaused, func(p *policy) *bool { return p.Spec.Paused }), false)
}

func rateAmong(policies []*policy) rate {
	return rateOf(first(policies, v1alpha1.SettingRateLimit, func(p *policy) *v1alpha1.Rate { return p.Spec.RateLimit }))
}

func rateOf(r *v1alpha1.Rate) rate {
	if r == nil {
		return rate{}
	}
	return rate{interval: cmp.Or(duration(r.Per), time.Second) / time.Duration(r.Count), burst: int(ptr.Deref(r.Burst, r.Count))}
}

func targetText(p *policy) string { return string(must(json.Marshal(p.Spec.Target))) }

func fraction(percent *int32) float64 { return float64(ptr.Deref(percent, 0)) / 100 }

func duration(d *v1alpha1.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return must(time.ParseDuration(string(*d)))
}
