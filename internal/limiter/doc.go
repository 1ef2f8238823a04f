// Package limiter decides which key of a controller starts when. It knows no CRD and no API server.
//
// A [Queue] is a controller-runtime priority queue whose [Limits] can change while it runs. The queues
// of one [Scheduler] share a lock and may share budgets. They guarantee that:
//
//   - A key is queued once and never runs twice at a time.
//   - With only a concurrency limit, keys leave in the order of controller-runtime's own queue.
//   - A limit postpones a key. It never loses or starves it, cancels its work or resets its backoff.
//   - A key starts only when every limit over it has room, and takes from all of them at once.
//   - New limits reach the keys that already wait. After a shrink, running work finishes and
//     nothing starts until the count is under the new limit.
//   - A waiting key is an entry, not a goroutine. An idle queue has no timer, and nothing is kept
//     for a key that is gone.
//
// # Three questions
//
// Each has its own package, which can be read and tested alone.
//
//   - When is a key due? This package: events, delays, backoff and pacing. See place.go,
//     and polls.go for what a RequeueAfter is taken for.
//   - Which due key gets the next slot? Package slots: limits, budgets, priorities and fair turns.
//   - What does a reconcile learn of an async call? Package outcomes.
//
// # One operation
//
// The scheduler has one mutex, one timer and no loop of its own. Every operation, whether it comes
// from an event handler, a worker, a timer or a new policy, does the same:
//
//  1. It takes the lock and changes an entry.
//  2. It calls place, which works out the entry's phase from its state.
//  3. It calls unlock, whose dispatch loop hands keys to idle workers for as long as package slots
//     grants any. Nothing else starts a key.
//
// Unexported methods expect the lock to be held, unless their name or comment says otherwise. The
// user's code is called before or after, never under it: the rate limiter (retries.go), the cache
// (facts.go, readiness.go), the logger (log.go) and a client-go queue's metrics (afterUnlock).
//
// # The phases of a key
//
//	       Add                              a worker and a slot
//	+--> idle ------------------------> due -------------------> running
//	|     |                             ^ ^                       |   | Add
//	|     | AddAfter, a failure,        | |         Done          |   v
//	|     | or pacing      its time     | +-----------------------|- runningAndDue
//	|     +-------> delayed ------------+                         |
//	|                  ^                      Done                |
//	+------------------+------------------------------------------+
//
// An idle key has an entry only while there is something to remember, such as an outcome.
//
// # Parking
//
// A reconcile that is refused an async slot parks its key. That is a second state, beside the phase.
//
//	           no slot is free          Done                 it starts, with a slot
//	notParked -----------------> refused ----> parked -------------------------------> reserved
//	    ^                           |            ^                                      |  |
//	    |                           | an error   | it is due        an error or requeue |  |
//	    |                           +----> parkedUntilDue <-----------------------------+  |
//	    +----------------------------------------------------------------------------------+
//	                               it makes its call, or ends without asking
//
// A slot is reserved only as the reconcile starts. So whatever holds a parked key back, be it a rate,
// a pause or busy workers, the slot goes to a key that can use it. A key that always runs would never
// get one, so after nine refused reconciles back to back it stays parked, and starts only with its
// slot or after a minute (restUntil). That rest doubles each time that it runs out.
//
// # Adding a setting
//
// Add it to [Limits]. One that decides when a key is due goes in [Timing] and is read in place.go,
// which makes a change reach waiting keys. One that decides who goes next belongs in package slots.
// Then let the model test choose it at random.
package limiter
