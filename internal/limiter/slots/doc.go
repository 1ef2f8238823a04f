// Package slots decides which waiting key gets the next slot. It knows no key type, has no lock or
// timer, and calls nothing back: its caller changes the state, and then asks [Allocator.Step] what
// may start.
//
// # Limits
//
// A limit allows so many slots of one resource, perhaps at a rate. A [Queue] is under its own
// limits and those of its budgets. Its keys are split into groups, and each [Group] is under
// further limits: those of its tenant, of the policies that select its keys, and of retries.
// A key starts only when all its limits have room, and takes a slot from all of them at once.
//
// A queue or group that finds a limit full joins that limit's waiters, and is not looked at again
// until there is room. So blocked keys cost the others nothing. Waiters get their turns in order,
// which is how controllers share a budget fairly.
//
// # Order
//
// The next key is chosen in three steps:
//
//  1. A class: keys that are parked, urgent or ordinary. See order.go.
//  2. A group that has keys of that class. The one with the highest priority goes first, and equal
//     ones take turns.
//  3. The group's highest priority, and its first key.
//
// A parked key has been refused an async slot. It is given that slot and a reconcile slot together,
// so that an async slot is never kept for a key that cannot start.
//
// # Starvation
//
// In each of the three steps, whatever has been passed over nine times in a row goes next. For
// priorities, see rotation.go. For a waiter whose limits never have room at the same time, see
// starvation.go.
package slots
