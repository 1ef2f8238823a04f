package promises

import (
	"maps"
	"slices"
	"time"
)

// This file bounds every key's wait. A key is due by the time that dueBy gives. From then on, some
// limit over it must be full at every moment, and later keys may go first only so many times.

const (
	// catchUpTime is how long a process may take to notice a change in the API server's health.
	catchUpTime = time.Minute
	// mostTurns is how often later keys may go first under each limit that holds a key back.
	mostTurns = 25
	// mostTurnsInClass is how often later keys under the very same limits may. Priorities and tenants do that.
	mostTurnsInClass = 40
)

// waiter is the key of a class that has been due for longest. Keys that were asked for before it may
// go first without counting, since there are only so many.
type waiter struct {
	key    *key
	since  time.Time
	limits []limit
	// turns counts the starts of later keys under each limit, since the class last had one.
	turns        map[string]int
	turnsInClass int
	// wasFull has the limits that have held it back.
	wasFull map[string]bool
}

// checkAtRest is called while no goroutine can run.
func (p *process) checkAtRest() {
	p.checkPoliciesAreCurrent()
	for k := range p.running {
		if timeout := p.settingsOf(k.id.workload).timeout; timeout > 0 && time.Since(k.startedAt) > timeout {
			p.fail(notAtOnce, "%s has run for %s, under a timeout of %s", k.id, time.Since(k.startedAt), timeout)
		}
	}
	age := time.Since(p.startedAt)
	if age < startTime || (!p.view().known && age < policyWait+startTime) {
		return
	}
	due := p.dueKeys()
	maps.DeleteFunc(p.oldest, func(c class, w *waiter) bool {
		return due[c] == nil || p.classOf(w.key) != c || !slices.Equal(w.limits, p.rulesOf(c).limits)
	})
	for c, k := range due {
		if p.oldest[c] == nil {
			p.oldest[c] = &waiter{key: k, since: time.Now(), limits: p.rulesOf(c).limits, turns: map[string]int{}, wasFull: map[string]bool{}}
		}
		p.checkWaiter(c, k)
	}
	if !p.host.stock {
		p.checkPublished()
	}
}

func (p *process) checkPoliciesAreCurrent() {
	if p.host.stock || p.fault != healthy || time.Since(later(p.faultSince, p.startedAt)) < catchUpTime {
		return
	}
	for name, item := range p.policies.items {
		if !item.policy.invalid && p.received[name] != item.policy {
			p.fail(notCaughtUp, "the process has not read the last version of %s", name)
		}
	}
	for name := range p.received {
		if p.policies.items[name].policy == nil {
			p.fail(notCaughtUp, "the process has not heard that %s is gone", name)
		}
	}
}

// dueKeys returns, for each class that is neither paused nor throttled, the key that has been due for longest.
func (p *process) dueKeys() map[class]*key {
	oldest, since := map[class]*key{}, map[class]time.Time{}
	for k := range p.pending {
		c, at := p.classOf(k), k.dueBy(p.settingsOf(k.id.workload))
		if at.Before(time.Now()) && !p.running[k] && (oldest[c] == nil || at.Before(since[c])) {
			oldest[c] = k
			since[c] = at
		}
	}
	for c := range oldest {
		paused, throttled := p.rulesOf(c).paused, p.isThrottled(c)
		p.reached[pausedAfterRestart] = p.reached[pausedAfterRestart] || (paused && oldest[c].startedAt.IsZero() && p.startedAt.After(p.began.Add(time.Minute)))
		if paused || throttled || p.mayAwaitDeletion(c.workload) {
			delete(oldest, c)
		}
	}
	if len(p.pending) > 1024 && time.Since(p.view().since) < checkInterval {
		p.reached[changeOverABatch] = true
	}
	return oldest
}

func (p *process) isThrottled(c class) bool {
	for w, at := range p.throttledAt {
		if (w == c.workload && time.Since(at) <= p.settingsOf(w).maxRetryAfter) || (p.rulesOf(c).sharesTenant && time.Since(at) <= time.Hour) {
			return true
		}
	}
	return false
}

func (p *process) checkWaiter(c class, k *key) {
	w := p.oldest[c]
	if !p.noteFullLimits(w) && !p.mayBeKeptForAnother(c) {
		since := k.dueBy(p.settingsOf(c.workload))
		p.fail(notAtOnce, "%s has been due for %s, and no limit over it is full. Its last reconcile asked for %s, with the error %v",
			k.id, time.Since(since), k.last.requeueAfter, k.last.err)
	}
	if len(w.wasFull) > 1 {
		p.reached[underTwoFullLimits] = true
	}
	fewest := 0
	for name := range w.wasFull {
		if w.turns[name] == 0 {
			return
		}
		if fewest == 0 || w.turns[name] < fewest {
			fewest = w.turns[name]
		}
	}
	if fewest > mostTurns {
		p.fail(starved, "%s has been due for %s, and later keys went first: %v", w.key.id, time.Since(w.since), w.turns)
	}
}

// noteFullLimits reports whether any limit over the waiter is full now.
func (p *process) noteFullLimits(w *waiter) (anyFull bool) {
	for _, l := range w.limits {
		if p.isFull(l) {
			w.wasFull[l.name] = true
			anyFull = true
		}
	}
	return anyFull
}

// isFull takes a rate to be used up until it is sure to have gained a token.
func (p *process) isFull(l limit) bool {
	if l.rate.interval > 0 && time.Since(later(p.lastStarts[l.name], p.view().since)) <= l.rate.interval+rounding {
		return true
	}
	return l.least > 0 && len(p.runningUnder(p.view(), l)) >= l.least
}

// mayBeKeptForAnother reports whether a limit over the class has no more room than may be kept for
// keys which also wait for another limit. That is the only reason for a slot to stay idle.
func (p *process) mayBeKeptForAnother(c class) bool {
	others := map[class]bool{}
	for k := range p.pending {
		others[p.classOf(k)] = true
	}
	delete(others, c)
	for _, l := range p.rulesOf(c).limits {
		kept := 0
		for other := range others {
			if r := p.rulesOf(other); !r.paused && r.has(l) && slices.ContainsFunc(r.limits, p.isFull) {
				kept++
			}
		}
		if kept > 0 && (l.rate.interval > 0 || len(p.runningUnder(p.view(), l))+kept >= l.least) {
			return true
		}
	}
	return false
}

// countOvertakes is for a key that starts.
func (p *process) countOvertakes(k *key) {
	p.forgetWaiter(k)
	started := p.classOf(k)
	for c, w := range p.oldest {
		isLater := k.askedAt().After(w.since)
		switch {
		case !p.settingsOf(c.workload).matched && p.host.readsObjects:
			// Without a policy, as in stock, a low priority waits for as long as a higher one has work.
			delete(p.oldest, c)
		case !isLater && c.workload == started.workload:
			clear(w.turns)
			w.turnsInClass = 0
		case c == started:
			clear(w.turns)
			w.turnsInClass++
			if w.turnsInClass > mostTurnsInClass {
				p.fail(starved, "%s has been due for %s, and %d later keys under the same limits went first", w.key.id, time.Since(w.since), w.turnsInClass)
			}
		}
		for _, l := range w.limits {
			if !p.rulesOf(started).has(l) {
				continue
			}
			if isLater && c != started {
				w.turns[l.name]++
			}
			if !w.wasFull[l.name] && p.isFull(l) {
				w.wasFull[l.name] = true
			}
		}
	}
}

func (p *process) forgetWaiter(k *key) {
	maps.DeleteFunc(p.oldest, func(_ class, w *waiter) bool { return w.key == k })
}
