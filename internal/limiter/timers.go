package limiter

import "github.com/sluice/sluice/internal/limiter/clock"

// setTimer has the entry placed again at that time. The queue keeps one runtime timer, for the first.
func (q *Queue[K]) setTimer(e *entry[K], at clock.Instant) {
	switch {
	case at != clock.Never:
		q.timers.Put(&e.ensureTiming().position, e, at, e.item.Ticket)
	case e.timing != nil:
		q.timers.Remove(&e.timing.position)
	default:
		return
	}
	q.setAlarm()
}

func (q *Queue[K]) setAlarm() {
	if q.updates == 0 {
		q.alarm.set(q.scheduler, q.timers.MinRank())
	}
}

func (q *Queue[K]) ring() {
	if q.updates == 0 {
		q.placeTimedBatch()
		q.setAlarm()
		q.offerWorkers()
	}
}

// placeTimedBatch places a batch of the entries whose time has come, and reports whether there are more.
func (q *Queue[K]) placeTimedBatch() (more bool) {
	for range batchSize {
		if q.timers.MinRank() > q.scheduler.now {
			return false
		}
		e := q.timers.Min()
		if !e.isDue() {
			// Keys start in the order in which they became due.
			e.item.Ticket = q.nextTicket()
		}
		q.place(e)
	}
	return true
}
