package promises

import (
	"fmt"
	"slices"
	"time"
)

// This file checks that nothing starts or ends which should not.

// rounding allows for the floating point in token buckets.
const rounding = time.Millisecond

// bucket is the oracle's count of one rate.
type bucket struct {
	// fullAt is when all the tokens that were taken are back.
	fullAt, usedAt time.Time
}

// retryCount counts the retries under the code's overall rate, for a minute at a time.
type retryCount struct {
	since time.Time
	count int
}

func (p *process) checkStart(k *key) {
	if p.running[k] {
		p.fail(overLimit, "%s runs twice at once", k.id)
	}
	// Things that happen at one instant have no order, so any view of that instant will do.
	c, views := p.classOf(k), p.viewsSince(time.Now())
	if !slices.ContainsFunc(views, func(v *view) bool { return p.objection(v, c) == nil }) {
		o := p.objection(p.view(), c)
		p.fail(o.check, "%s started, though %s", k, o.text)
	}
	p.running[k] = true
	for _, l := range p.rulesOf(c).limits {
		p.lastStarts[l.name] = time.Now()
		// Only a start with no event is sure to count as a retry.
		if l.rate.burst > 0 && len(views) == 1 && (!c.retry || k.events == 0) {
			p.takeToken(k, l)
		}
	}
	p.checkNotEarly(k)
	if c.retry && k.events == 0 && c.workload.overallRate {
		p.countRetry(c.workload)
	}
}

// objection is why a key may not start.
type objection struct {
	check check
	text  string
}

func (p *process) objection(v *view, c class) *objection {
	if !v.known && time.Now().Before(p.mayGiveUpAt) {
		return &objection{unreadPolicies, fmt.Sprintf("the process is %s old and has not read the policies", time.Since(p.startedAt))}
	}
	r := v.rulesOf(p.host, c)
	if r.paused {
		return &objection{brokenPause, "it is paused"}
	}
	for _, l := range r.limits {
		if l.most > 0 && len(p.runningUnder(v, l)) >= l.most {
			return &objection{overLimit, fmt.Sprintf("%s allows %d, and these run: %v", l.name, l.most, p.runningUnder(v, l))}
		}
	}
	return nil
}

func (p *process) runningUnder(v *view, l limit) (keys []*key) {
	for k := range p.running {
		if v.rulesOf(p.host, p.classOf(k)).has(l) {
			keys = append(keys, k)
		}
	}
	return keys
}

func (r *rules) has(l limit) bool {
	return slices.ContainsFunc(r.limits, func(other limit) bool { return other.name == l.name })
}

// takeToken starts with a full bucket after any change of the policies.
func (p *process) takeToken(k *key, l limit) {
	now, b := time.Now(), p.buckets[l.name]
	if b == nil || len(p.viewsSince(b.usedAt)) > 1 {
		b = &bucket{}
		p.buckets[l.name] = b
	}
	b.usedAt = now
	b.fullAt = later(b.fullAt, now).Add(l.rate.interval)
	if b.fullAt.Sub(now) > time.Duration(l.rate.burst)*l.rate.interval+rounding {
		p.fail(overLimit, "%s started, though the rate of %s has no token", k.id, l.name)
	}
}

func (p *process) checkNotEarly(k *key) {
	w, s := k.id.workload, p.settingsOf(k.id.workload)
	if time.Since(k.startedAt) < s.minInterval && p.always(w, k.startedAt, func(old *settings) bool { return old.minInterval == s.minInterval }) {
		p.fail(overLimit, "%s started again after %s, under a minInterval of %s", k.id, time.Since(k.startedAt), s.minInterval)
	}
	if !k.lastEvent.Before(k.startedAt) || k.hasOldDelay {
		return
	}
	sameBackoff := func(old *settings) bool {
		return old.baseDelay == s.baseDelay && old.maxDelay == s.maxDelay && old.backoffJitter == s.backoffJitter
	}
	switch waited := time.Since(k.endedAt); {
	case !k.asksForMore():
		p.fail(early, "%s started, though nothing had asked for it", k.id)
	case k.last.err != nil:
		if least := scale(s.backoff(k.sureFailures), 1-s.backoffJitter); waited < least-rounding && p.always(w, k.failingSince, sameBackoff) {
			p.fail(early, "%s was retried %s after failure %d, and not after %s", k.id, waited, k.sureFailures, least)
		}
	case waited < k.last.requeueAfter && p.always(w, k.endedAt, func(old *settings) bool { return !old.polling }):
		p.fail(early, "%s asked for %s, and started after %s", k.id, k.last.requeueAfter, waited)
	}
}

func (p *process) countRetry(w *workload) {
	if time.Since(p.retries.since) > time.Minute || p.settingsOf(w).retryRate.burst > 0 {
		p.retries = retryCount{since: time.Now()}
	}
	p.retries.count++
	// Each key may have been given its turn before this minute.
	if most := w.objects + codeRetryBurst + 60*codeRetryRate; p.retries.count > most {
		p.fail(overCodeRate, "%s made over %d retries in %s", w.name(), most, time.Since(p.retries.since))
	}
}

// checkCancellation allows for a higher timeout that did not reach the reconcile.
func (p *process) checkCancellation(k *key) {
	p.reached[timedOut] = true
	took := time.Since(k.startedAt)
	if p.always(k.id.workload, k.startedAt, func(s *settings) bool { return s.timeout == 0 || took < s.timeout }) {
		p.fail(cancelledWork, "%s was cancelled after %s", k.id, took)
	}
}
