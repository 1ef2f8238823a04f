package slots

import (
	"iter"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/collections"
)

var noCapacity = Capacity{MaxReconciles: NoSlots, MaxCalls: NoSlots}

// Queue holds the waiting keys of one controller.
type Queue struct {
	// Owner is the caller's, as Value is in container/list.
	Owner any
	// Starts counts the slots ever taken. It is for reading only.
	Starts [Resources]uint64

	allocator *Allocator
	waiters   [Resources]waiter
	levels    [Resources]collections.Ranking[level]
	// offered counts the keys of the groups that wait at no gate.
	offered     [Resources]int
	changedLink collections.Link[*Queue]

	enabled, fairPriorities, holdQueue bool
	// urgentIsNext is true if an Urgent key was passed over for one that waited for an async slot.
	urgentIsNext bool

	// own has the queue's limits, and retries its rate for retries.
	own, retries budget
	// pause has no slots while the queue is paused, and selectionPause, for keys that a Selection
	// pauses, never has any.
	pause, selectionPause budget
	// throttle keeps the time until which each tenant is throttled.
	throttle    budget
	maxThrottle time.Duration
	// budgets are those that were given to SetBudgets.
	budgets []*budget

	defaultGroup *Group
	byKey        collections.Table[GroupKey, *Group]
	// groups has all of them. The first staleGroups may be under older budgets.
	groups      collections.List[*Group]
	staleGroups int
	staleLink   collections.Link[*Queue]

	// A queue that keeps up is empty after each key. These save it two allocations for the next.
	spareLane  *lane
	spareLevel *level
}

// NewQueue returns a queue that has no limits and is not enabled.
func (a *Allocator) NewQueue(owner any) *Queue {
	q := &Queue{Owner: owner, allocator: a}
	q.own.allocator, q.pause.allocator = a, a
	q.retries = budget{allocator: a, queues: 1}
	q.selectionPause = budget{Budget: Budget{Capacity: noCapacity}, allocator: a}
	q.throttle = budget{Budget: Budget{PerTenant: true}, allocator: a, queues: 1, throttleOf: q}
	for r := range Resources {
		q.waiters[r] = waiter{queue: q, resource: r}
	}
	q.openAccounts()
	q.defaultGroup = q.newGroup(GroupKey{})
	q.defaultGroup.members++
	return q
}

// Close lets go of the budgets of a queue that has no members left.
func (q *Queue) Close() {
	q.SetEnabled(false)
	q.SetBudgets(nil)
	q.throttle.queues = 0
	q.defaultGroup.Leave()
}

// SetEnabled says whether the caller could start a key right now. Step grants nothing otherwise.
func (q *Queue) SetEnabled(enabled bool) {
	if enabled == q.enabled {
		return
	}
	if q.enabled = enabled; enabled {
		q.markChanged()
	} else {
		q.allocator.changed.Remove(&q.changedLink)
	}
}

// SetCapacity sets the queue's own limits.
func (q *Queue) SetCapacity(capacity Capacity) { q.own.setCapacity(capacity) }

// SetRetryRate limits the starts of the groups whose key has Retry.
func (q *Queue) SetRetryRate(r Rate) { q.retries.setCapacity(Capacity{Rate: r}) }

// SetPaused lets nothing start, or lifts that.
func (q *Queue) SetPaused(paused bool) {
	if paused {
		q.pause.setCapacity(noCapacity)
	} else {
		q.pause.setCapacity(Capacity{})
	}
}

// SetOrder sets two rules. With fairPriorities, a lower priority goes next once it has been passed
// over too often. With holdQueue, only Urgent keys start while every async slot is taken.
func (q *Queue) SetOrder(fairPriorities, holdQueue bool) {
	q.fairPriorities, q.holdQueue = fairPriorities, holdQueue
	q.markChanged()
}

// SetBudgets puts the queue under exactly these budgets, and gives them these capacities.
func (q *Queue) SetBudgets(specs []Budget) {
	old := q.budgets
	q.budgets = nil
	for _, spec := range specs {
		q.budgets = append(q.budgets, q.allocator.joinBudget(spec))
	}
	for _, b := range old {
		q.allocator.leaveBudget(b)
	}
	if !slices.Equal(old, q.budgets) {
		q.openAccounts()
		q.staleGroups = q.groups.Len()
		q.allocator.staleQueues.PushBack(&q.staleLink, q)
	}
}

func (q *Queue) openAccounts() {
	accounts := []*account{q.own.open("")}
	for _, b := range q.budgets {
		if !b.PerTenant && !b.Selective {
			accounts = append(accounts, b.open(""))
		}
	}
	setAccounts(&q.waiters, accounts)
}

func (q *Queue) updateNextGroup() {
	if q.groups.Len() > 0 {
		q.groups.Rotate().openAccounts()
	}
	if q.staleGroups--; q.staleGroups <= 0 {
		q.allocator.staleQueues.Remove(&q.staleLink)
	}
}

func (q *Queue) markChanged() {
	if q.enabled {
		q.allocator.changed.PushBack(&q.changedLink, q)
	}
}

// Len returns the number of items that wait for a resource.
func (q *Queue) Len(r Resource) int { return q.waiters[r].keys }

// Groups may be used while the queue changes, and may then leave out new groups.
func (q *Queue) Groups() iter.Seq[*Group] { return q.byKey.Values() }

// WorkWaits reports whether some key waits for a start, as far as is known held back by nothing but
// the gates of the whole queue.
func (q *Queue) WorkWaits() bool {
	return q.offered[Reconciles] > 0 || (q.offered[Calls] > 0 && q.waiters[Calls].room() > 0)
}

// WorkersWanted estimates how many more keys could start. It is at least one while keys wait and the
// queue's own limit has room, because the queue can take its turn at a budget only with a worker at hand.
func (q *Queue) WorkersWanted() int {
	if q.Len(Reconciles)+q.Len(Calls) == 0 || q.waiters[Reconciles].gates[0].room() <= 0 {
		return 0
	}
	keys := q.offered[Reconciles] + max(min(q.offered[Calls], q.waiters[Calls].room()), 0)
	return max(min(keys, q.waiters[Reconciles].room()), 1)
}

// step looks at the key that is next. It grants it, or has whatever is blocked wait at its gate.
// It returns false if there is no key to look at.
func (q *Queue) step() (granted *Item, more bool) {
	reconciles, calls := &q.waiters[Reconciles], &q.waiters[Calls]
	if g := q.holdQueueGate(); g != nil && calls.waitsAt == nil && reconciles.keys > 0 {
		// To hear of a slot that another queue frees.
		calls.waitAt(g)
	}
	l := q.nextLane()
	if q.offered[Calls] == 0 {
		calls.resetStarvation()
	}
	if l == nil {
		reconciles.resetStarvation()
		return nil, false
	}
	if !q.enabled || reconciles.waitsAt != nil {
		return nil, false
	}

	needed := []*waiter{reconciles, calls, l.waiter}
	if l.waiter.resource == Reconciles {
		needed = []*waiter{reconciles, l.waiter}
	}
	for _, w := range needed {
		if g := w.blocker(); g != nil {
			w.waitAt(g)
			return nil, true
		}
	}
	for _, w := range needed {
		w.resetStarvation()
	}

	q.endTurn(l)
	granted, group := l.first(), l.waiter.group
	group.acquire(Reconciles)
	if l.waiter.resource == Calls {
		group.acquire(Calls)
	}
	granted.Remove()
	return granted, true
}

// holdQueueGate returns a full async gate if holdQueue is set, or else nil.
func (q *Queue) holdQueueGate() *gate {
	if q.holdQueue {
		for _, g := range q.waiters[Calls].gates {
			if g.room() <= 0 {
				return g
			}
		}
	}
	return nil
}
