// Package slots decides which waiting key gets the next slot. It knows no key type, has no lock or
// timer, and calls nothing back: its caller changes the state, and then asks [Allocator.Step] what
// may start.
//
// # Gates
//
// A gate is one limit on one resource: so many slots, perhaps at a rate. A [Queue] is under the
// gates of its own limits and of its budgets. Its keys are split into groups, and each [Group] is
// under further gates: those of its tenant, of the policies that select its keys, and of retries.
// A key starts only when all its gates are open, and takes a slot from all of them at once.
//
// A queue or group that finds a gate closed joins that gate's waiters, and is not looked at again
// until the gate opens. So blocked keys cost the others nothing. Waiters get their turns in order,
// which is how controllers share a budget fairly.
//
// # Order
//
// A lane holds one group's keys of one priority, in the order of their tickets. A level holds the
// lanes of one priority, which take turns. The highest level goes first.
//
//	level   0:  lane of tenant a [3 7 8] -> lane of tenant b [5]
//	level -100: lane of tenant a [1 2 4 6]
//
// A queue has two sets of levels. Keys that are due wait for Reconciles. Keys that were refused an
// async slot wait for Calls, and are given that slot and a reconcile slot together, so that an async
// slot is never kept for a key that cannot start.
//
// # Starvation
//
// Whatever has been passed over nine times in a row goes next. For a priority, see order.go. For a
// waiter whose gates are never open at the same time, see starvation.go.
package slots
