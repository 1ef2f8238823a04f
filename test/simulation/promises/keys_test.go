package promises

import (
	"time"
)

// key is what the oracle knows of one key in one process.
type key struct {
	id keyID
	// object is nil for a key that names none.
	object *object
	// events counts those since the last start, from firstEvent to lastEvent.
	events, eventsEver    int
	firstEvent, lastEvent time.Time
	startedAt             time.Time
	// last is how the last reconcile went, and endedAt when. A start clears it.
	last    outcome
	endedAt time.Time

	// failures counts those in a row since failingSince. sureFailures leaves out the attempts that an
	// event brought on, which need not lengthen the backoff.
	failures, sureFailures int
	failingSince           time.Time
	startedByEvent         bool
	// hasOldDelay is true once an event has cut a delay short in client-go's queue, which keeps the delay.
	hasOldDelay bool
}

func (k *key) String() string {
	if k.object != nil && k.object.deleted {
		return k.id.String() + " (deleted)"
	}
	return k.id.String()
}

func (k *key) asksForMore() bool { return k.last.err != nil || k.last.requeueAfter > 0 }

// askedAt is the earliest time at which a pending key can have become due.
func (k *key) askedAt() time.Time {
	at := never
	if k.events > 0 {
		at = k.firstEvent
	}
	if k.asksForMore() {
		at = earlier(at, k.endedAt)
	}
	return at
}

// noteEvent is called just before a handler queues the key.
func (p *process) noteEvent(id keyID) {
	k := p.keys[id]
	if k == nil {
		k = &key{id: id, object: p.objects[id]}
		p.keys[id] = k
	}
	k.events++
	k.eventsEver++
	k.lastEvent = time.Now()
	if k.events == 1 {
		k.firstEvent = k.lastEvent
	}
	p.pending[k] = true
	if k.eventsEver == 2 || (k.events == 1 && p.settingsOf(id.workload).polling) {
		// It may move to the back of a higher priority, from that of the first list or of a poll.
		p.forgetWaiter(k)
	}
}

func (p *process) noteStart(k *key) {
	p.checkStart(k)
	p.countOvertakes(k)
	k.startedByEvent = !k.lastEvent.Before(k.startedAt)
	k.hasOldDelay = k.hasOldDelay || (p.host.keepsDelays && k.startedByEvent && k.asksForMore())
	k.events = 0
	k.last = outcome{}
	k.startedAt = time.Now()
	delete(p.pending, k)
}

func (p *process) noteEnd(k *key, result outcome, cancelled bool) {
	w, now := k.id.workload, time.Now()
	delete(p.running, k)
	k.last = result
	k.endedAt = now
	if k.asksForMore() {
		p.pending[k] = true
	}
	if cancelled {
		p.checkCancellation(k)
	}
	if result.err == nil {
		k.failures = 0
		k.sureFailures = 0
		if !result.notReady {
			p.succeededAt[k.id] = k.startedAt
		}
		return
	}

	p.failedAt[w] = now
	if k.failures == 0 {
		k.failingSince = now
	}
	k.failures++
	if k.sureFailures == 0 || !k.startedByEvent {
		k.sureFailures++
	}
	if result.throttledFor > 0 && p.host.wrapsReconcile {
		p.throttledAt[w] = now
	}
}

// classOf takes a key for a retry unless an event of it is sure to be due.
func (p *process) classOf(k *key) class {
	c := class{workload: k.id.workload, namespace: k.id.Namespace, labelled: k.object != nil && k.object.labelled}
	if k.last.err != nil || (k.last.notReady && p.host.readsObjects) {
		c.retry = k.events == 0 || !k.eventDueBy(p.settingsOf(c.workload)).Before(time.Now())
	}
	return c
}

// dueBy is the latest time at which a pending key may become due, under these settings.
func (k *key) dueBy(s *settings) time.Time {
	due := k.eventDueBy(s)
	if k.asksForMore() {
		due = earlier(due, k.endedAt.Add(k.longestDelay(s)))
	}
	return later(due, k.startedAt.Add(s.minInterval))
}

func (k *key) eventDueBy(s *settings) time.Time {
	if k.events == 0 {
		return never
	}
	return earlier(k.lastEvent.Add(s.quietPeriod), k.firstEvent.Add(s.maxWait))
}

func (k *key) longestDelay(s *settings) time.Duration {
	w := k.id.workload
	switch {
	case k.last.err != nil && w.overallRate:
		// In client-go's bucket it may be behind a retry of every key, and one more after an event.
		return scale(s.backoff(k.failures), 1+s.backoffJitter) + time.Duration(2*w.objects/codeRetryRate)*time.Second
	case k.last.err != nil:
		return scale(s.backoff(k.failures), 1+s.backoffJitter)
	case k.last.isPoll:
		return scale(max(k.last.requeueAfter, s.pollInterval), 1+s.pollJitter)
	default:
		return k.last.requeueAfter
	}
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }
