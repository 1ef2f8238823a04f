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
	// backlogs has those of the groups that are not blocked.
	backlogs [classes]rotation[*backlog]
	// eligible counts the keys of those groups.
	eligible    [Resources]int
	changedLink collections.Link[*Queue]

	enabled, fairPriorities, holdQueue bool
	// urgentIsNext is true if an Urgent key was passed over for one that waited for an async slot.
	urgentIsNext bool
	// ordinaryPassedOver counts the starts in a row that went to other classes while an ordinary key waited.
	ordinaryPassedOver int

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
	// caps has those that the queue has keys under, or whose tokens have yet to come back.
	caps collections.Table[string, *budget]

	defaultGroup *Group
	byKey        collections.Table[GroupKey, *Group]
	// groups has the same ones, in a fixed order, and tenantGroups counts those that have a Tenant.
	groups       collections.List[*Group]
	tenantGroups int
}

// NewQueue returns a queue that has no limits and is not enabled.
func (a *Allocator) NewQueue(owner any) *Queue {
	q := &Queue{Owner: owner, allocator: a}
	q.own = budget{allocator: a}
	q.pause = budget{allocator: a}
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
	q.enabled = enabled
	if enabled {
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
	if !paused {
		q.pause.setCapacity(Capacity{})
		return
	}
	q.pause.setCapacity(noCapacity)
	for g := range q.groups.All() {
		for r := range g.waiters {
			g.waiters[r].resetStarvation()
		}
	}
}

// SetOrder sets two rules. With fairPriorities, a lower priority goes next once it has been passed
// over too often. With holdQueue, only Urgent keys start while every async slot is taken.
func (q *Queue) SetOrder(fairPriorities, holdQueue bool) {
	q.fairPriorities = fairPriorities
	q.holdQueue = holdQueue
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
		for g := range q.groups.All() {
			g.openAccounts()
		}
	}
}

func (q *Queue) openAccounts() {
	accounts := []*account{q.own.open("")}
	for _, b := range q.budgets {
		if !b.PerTenant {
			accounts = append(accounts, b.open(""))
		}
	}
	setAccounts(&q.waiters, accounts)
}

func (q *Queue) markChanged() {
	if q.enabled {
		q.allocator.changed.PushBack(&q.changedLink, q)
	}
}

// Len returns the number of items that wait for a resource.
func (q *Queue) Len(r Resource) int { return q.waiters[r].keys }

// Groups yields the queue's groups. None may come or go meanwhile.
func (q *Queue) Groups() iter.Seq[*Group] { return q.groups.All() }

// WorkWaits reports whether some key waits for a start, as far as is known held back by nothing but
// the limits of the whole queue.
func (q *Queue) WorkWaits() bool {
	return q.eligible[Reconciles] > 0 || (q.eligible[Calls] > 0 && q.waiters[Calls].room() > 0)
}

// WorkersWanted estimates how many more keys could start. It is at least one while keys wait and the
// queue's own limit has room, because the queue can take its turn at a budget only with a worker at hand.
func (q *Queue) WorkersWanted() int {
	if q.Len(Reconciles)+q.Len(Calls) == 0 || q.waiters[Reconciles].limits[0].room() <= 0 {
		return 0
	}
	keys := q.eligible[Reconciles] + max(min(q.eligible[Calls], q.waiters[Calls].room()), 0)
	return max(min(keys, q.waiters[Reconciles].room()), 1)
}

// step looks at the key that is next. It grants it, or blocks the waiter that a limit has no room for.
// It returns false if there is no key to look at.
func (q *Queue) step() (granted *Item, more bool) {
	reconciles, calls := &q.waiters[Reconciles], &q.waiters[Calls]
	if l := q.holdQueueLimit(); l != nil && calls.blockedBy == nil && reconciles.keys > 0 {
		// To hear of a slot that another queue frees.
		calls.block(l)
	}
	if q.eligible[Calls] == 0 {
		calls.resetStarvation()
	}
	next := q.nextFIFO()
	if next == nil {
		reconciles.resetStarvation()
		return nil, false
	}
	ofGroup := next.backlog.waiter
	if reconciles.starvation.missedTurns > 0 && ofGroup.blockIfStopped() {
		// No slot must be kept for keys that could not use it.
		return nil, true
	}
	if !q.enabled || reconciles.blockedBy != nil {
		return nil, false
	}

	needed := []*waiter{reconciles, calls, ofGroup}
	if ofGroup.resource == Reconciles {
		needed = []*waiter{reconciles, ofGroup}
	}
	for _, w := range needed {
		if l := w.blocker(); l != nil {
			w.block(l)
			return nil, true
		}
	}
	for _, w := range needed {
		w.resetStarvation()
	}

	q.endTurn(next)
	ofGroup.group.acquire(Reconciles)
	if ofGroup.resource == Calls {
		ofGroup.group.acquire(Calls)
	}
	granted = next.first()
	granted.Remove()
	return granted, true
}

// holdQueueLimit returns a full async limit if holdQueue is set, or else nil.
func (q *Queue) holdQueueLimit() *limit {
	if q.holdQueue {
		for _, l := range q.waiters[Calls].limits {
			if l.room() <= 0 {
				return l
			}
		}
	}
	return nil
}
