package sluice

import (
	"context"
	"fmt"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/host/governed"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/outcomes"
)

// State is how far an async call has come.
type State int

const (
	// Waiting means that the call has not started: it lacks a slot, another call runs for the object,
	// or it was [Busy] and is being retried quietly. Sluice queues the key when it is time.
	Waiting = State(outcomes.Waiting)
	// Running means that the call runs. Sluice queues the key when it ends.
	Running = State(outcomes.Running)
	// Failed means that the call returned an error or panicked. Sluice queues the key for a retry.
	Failed = State(outcomes.Failed)
	// Succeeded means that the call returned a value.
	Succeeded = State(outcomes.Succeeded)
)

// String returns the name of the constant.
func (s State) String() string {
	return outcomes.State(s).String()
}

// Call is what a reconcile learns of an async call.
type Call[T any] struct {
	State State
	// Value is set if the call has Succeeded.
	Value T
	// Err is set if the call has Failed.
	Err error
	// Generation is the object's generation when the call started. It is zero while Waiting.
	Generation int64

	forget, cancel func()
}

// Forget drops the call's outcome at once, so that the next [Async] with its name starts afresh.
// A failure's backoff goes with it, and so does the retry that Sluice would have queued. It does
// nothing for a call that is Waiting or Running.
func (c Call[T]) Forget() {
	if c.forget != nil {
		c.forget()
	}
}

// Cancel cancels the context of a call that is Running, as for one whose Generation is out of date.
// Its slot is freed when its function returns, and the key is then queued. An error that it returns
// is no failure, so the next [Async] with its name starts afresh. A success is still delivered.
func (c Call[T]) Cancel() {
	if c.cancel != nil {
		c.cancel()
	}
}

// Async runs work in a goroutine of its own, under maxInFlightAsync, and returns at once with how
// far it has come. Call it from Reconcile whenever the work is needed, and return without polling
// while it is Waiting or Running.
//
// Outcomes are kept by the object's UID and the name, and one call runs at a time for each object.
// A failure is repeated until its backoff is over or the generation changes. One that is a
// reconcile.TerminalError is not retried, and stands until the generation changes. A success is repeated
// until a reconcile that received it returns no error and no Requeue, and for 30 s more, so neither
// a failed status write nor a stale cache repeats the work. Outcomes live in memory, so the work
// must be safe to repeat after a restart.
//
// work runs while Reconcile goes on, so it must not touch obj: give it copies. Its context has the
// values of ctx but not its deadline; async.timeout and a stopping manager cancel it. A panic
// becomes an error.
//
// Outside a governed reconcile, as in a unit test that calls Reconcile itself, work runs inline.
// In a controller that Sluice does not govern, the log says so.
func Async[T any](ctx context.Context, obj client.Object, name string, work func(context.Context) (T, error)) Call[T] {
	run := governed.RunOf(ctx)
	if run == nil {
		warnIfUngoverned(ctx, obj)
		call := Call[T]{State: Succeeded, Generation: obj.GetGeneration()}
		guard(ctx, work, func(value T, err error) {
			call.Err = err
			if err != nil {
				call.State = Failed
			} else {
				call.Value = value
			}
		})
		return call
	}

	answer, callCtx, permit := run.Call(ctx, obj, name)
	if permit != nil {
		go guard(callCtx, work, func(value T, err error) { permit.End(&value, err) })
	}
	call := Call[T]{State: State(answer.State), Err: answer.Err, Generation: answer.Generation, forget: answer.Forget, cancel: answer.Cancel}
	if call.State == Succeeded {
		if value, ok := answer.Value.(*T); ok {
			call.Value = *value
		} else {
			call.State = Failed
			call.Err = fmt.Errorf("the async call %q was made with another result type than %T: give each call its own name", name, call.Value)
		}
	}
	return call
}

// guard runs work and calls done exactly once, even if work panics or exits its goroutine.
func guard[T any](ctx context.Context, work func(context.Context) (T, error), done func(T, error)) {
	var value T
	err := errExited
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", limiter.ErrPanic, cause)
			log.FromContext(ctx).Error(err, "Observed a panic in an async call", "stack", string(debug.Stack()))
		}
		done(value, err)
	}()
	value, err = work(ctx)
}

var errExited = fmt.Errorf("%w: runtime.Goexit", limiter.ErrPanic)

// Permit is an async slot, held by code that starts its own goroutine. It must be released or
// cancelled. Only the first of those calls counts, and both are safe on a nil Permit.
type Permit struct {
	// slot is nil outside a governed reconcile.
	slot *limiter.Permit
}

// TryAcquire takes a slot under maxInFlightAsync for the object, without waiting.
//
// It returns false if no slot is free, if the object already holds a permit, or if the backoff
// after a failure is not over and the generation has not changed. Reconcile should then return
// without polling: Sluice queues the key when it is worth asking again.
//
// Outside a governed reconcile it always returns true.
func TryAcquire(ctx context.Context, obj client.Object) (*Permit, bool) {
	run := governed.RunOf(ctx)
	if run == nil {
		warnIfUngoverned(ctx, obj)
		return &Permit{}, true
	}
	if slot := run.Acquire(obj); slot != nil {
		return &Permit{slot}, true
	}
	return nil, false
}

// Release frees the slot when the work has ended, and queues the key: at once if err is nil, and
// otherwise after a backoff. [Busy] and [Throttled] errors have their usual effect.
func (p *Permit) Release(err error) {
	if p != nil && p.slot != nil {
		p.slot.End(nil, err)
	}
}

// Cancel frees a slot that was not used, and records nothing.
func (p *Permit) Cancel() {
	if p != nil && p.slot != nil {
		p.slot.Cancel()
	}
}
