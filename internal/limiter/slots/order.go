package slots

import "math"

const (
	// Urgent is the highest priority. It lets lower ones have a turn, even without fairPriorities.
	Urgent = math.MaxInt
	// Patience is how many times in a row something is passed over before it goes next.
	Patience = 9
	// tenantPatience leaves half of the starts to other tenants, whatever the priority of one tenant's keys.
	tenantPatience = 1
)

// class is the first thing that decides which key goes next.
type class uint8

const (
	// ordinary keys are due, at any priority but Urgent.
	ordinary class = iota
	urgent
	// parked keys wait for an async slot.
	parked
	classes
)

func classOf(r Resource, priority int) class {
	switch {
	case r == Calls:
		return parked
	case priority == Urgent:
		return urgent
	default:
		return ordinary
	}
}

func (c class) resource() Resource {
	if c == parked {
		return Calls
	}
	return Reconciles
}

// nextFIFO returns the one whose first item is to start next, or nil. It does not check the limits.
func (q *Queue) nextFIFO() *fifo {
	c, found := q.nextClass()
	if !found {
		return nil
	}
	amongGroups, withinGroup := q.patience(c)
	return q.backlogs[c].next(amongGroups).fifos.next(withinGroup)
}

// nextClass puts parked keys first, so that a free async slot is soon used. They alternate with
// urgent keys, and both let an ordinary key go once that has been passed over too often.
func (q *Queue) nextClass() (next class, found bool) {
	hasOrdinary := q.has(ordinary) && q.holdQueueLimit() == nil
	hasParked := q.has(parked) && q.waiters[Calls].blockedBy == nil
	switch {
	case hasOrdinary && q.ordinaryPassedOver >= Patience:
		return ordinary, true
	case q.has(urgent) && (q.urgentIsNext || !hasParked):
		return urgent, true
	case hasParked:
		return parked, true
	default:
		return ordinary, hasOrdinary
	}
}

func (q *Queue) has(c class) bool { return !q.backlogs[c].isEmpty() }

// patience returns how often a lower priority is passed over, among the groups and within one.
func (q *Queue) patience(c class) (amongGroups, withinGroup int) {
	switch {
	case c == ordinary && !q.fairPriorities:
		return strictPriority, strictPriority
	case q.tenantGroups > 0:
		return tenantPatience, Patience
	default:
		return Patience, Patience
	}
}

// endTurn records that a fifo's first item starts, and who is passed over for it.
func (q *Queue) endTurn(f *fifo) {
	b := f.backlog
	b.fifos.endTurn(&f.member)
	q.backlogs[b.class].endTurn(&b.member)

	if b.class != ordinary && q.has(ordinary) {
		q.ordinaryPassedOver++
	} else {
		q.ordinaryPassedOver = 0
	}
	if b.class != ordinary {
		q.urgentIsNext = b.class == parked && q.has(urgent)
	}
}
