package limiter

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/limiter/waits"
)

// phase is explained in the package's comment.
type phase uint8

const (
	idle phase = iota
	delayed
	due
	running
	runningAndDue
	// dropped entries are no longer in their queue.
	dropped
)

// request is the strongest reason for a start that a key has had since its last one. A reason whose
// time has come stays, even if pacing keeps the key from being due or a longer delay comes into force.
type request uint8

const (
	notRequested request = iota
	requestedLater
	requeueIsDue
	retryIsDue
	requestedNow
)

// entry is all that a queue knows of one key. What most keys never need is allocated apart.
type entry[K comparable] struct {
	key K
	// item waits for a reconcile slot while the key is due.
	item     slots.Item
	group    *slots.Group
	priority int

	dueSince  clock.Instant
	startedAt clock.Instant
	// worker is not nil while the key runs.
	worker *worker[K]
	timing *timing
	async  *asyncState[K]

	// revision is that of the last event, and specChanged is true if it has changed since the last start.
	revision    uint32
	specChanged bool
	phase       phase
	request     request
	// waitsFor is the count that the entry is in, unless package slots has it.
	waitsFor waits.Reason
}

// timing holds the reasons to start a key later. They are kept apart, so that new limits reach each.
type timing struct {
	// position is the entry's in the queue's timers.
	position  int32
	scheduled clock.Instant
	requeue   requeue
	// firstEvent and lastEvent span the burst that is being debounced.
	firstEvent, lastEvent clock.Instant
	// retry is nil unless the last reconcile failed.
	retry *backoff.Retry
	// nextTenant, if not nil, gets the key once it holds no slot.
	nextTenant *string
}

func (e *entry[K]) isDue() bool { return e.phase == due || e.phase == runningAndDue }

// retry returns nil unless the last reconcile failed.
func (e *entry[K]) retry() *backoff.Retry {
	if e.timing == nil {
		return nil
	}
	return e.timing.retry
}

func (e *entry[K]) inBackoff() bool {
	return e.retry() != nil && e.retry().Pending
}

// hasUndelivered reports whether the key is to be reconciled at once and ahead of others, because a call has ended.
func (e *entry[K]) hasUndelivered() bool {
	return e.async != nil && e.worker == nil && e.async.calls.HasUndelivered()
}

// held returns how many slots of each resource the entry holds.
func (e *entry[K]) held() (held [slots.Resources]int) {
	if e.worker != nil {
		held[slots.Reconciles] = 1
	}
	if a := e.async; a != nil {
		held[slots.Calls] = a.running.Len()
		if a.parking == reserved {
			held[slots.Calls]++
		}
	}
	return held
}

func (e *entry[K]) holdsSlots() bool {
	return e.held() != [slots.Resources]int{}
}

func (e *entry[K]) ensureTiming() *timing {
	if e.timing == nil {
		e.timing = &timing{}
	}
	return e.timing
}

func (q *Queue[K]) ensureRetry(e *entry[K]) *backoff.Retry {
	t := e.ensureTiming()
	if t.retry == nil {
		t.retry = &backoff.Retry{}
		q.histories.Add(1)
	}
	return t.retry
}

func (q *Queue[K]) dropRetry(e *entry[K]) {
	if e.retry() != nil {
		e.timing.retry = nil
		q.histories.Add(-1)
	}
}

func (q *Queue[K]) newEntry(key K, group slots.GroupKey) *entry[K] {
	e := &entry[K]{key: key, group: q.slots.Join(group)}
	e.item.Owner = e
	e.item.Sequence = q.nextSequence()
	q.entries.Put(key, e)
	return e
}

// drop forgets an entry that holds no slot, waits for none and has no timer.
func (q *Queue[K]) drop(e *entry[K]) {
	q.dropRetry(e)
	q.entries.Remove(e.key)
	e.group.Leave()
	e.phase = dropped
}

func (q *Queue[K]) nextSequence() int64 {
	q.lastSequence++
	return q.lastSequence
}

// entriesInOrder serves a walk whose effect depends on the order, which a map would leave to chance.
func (q *Queue[K]) entriesInOrder() []*entry[K] {
	entries := slices.AppendSeq(make([]*entry[K], 0, q.entries.Len()), q.entries.Values())
	slices.SortFunc(entries, func(a, b *entry[K]) int { return cmp.Compare(a.item.Sequence, b.item.Sequence) })
	return entries
}
