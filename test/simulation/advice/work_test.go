package advice_test

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/internal/testrig/simservice"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

var (
	errFailed = errors.New("the peer is unreachable")
	// errNotYet ends a reconcile with no error, and without the work being done.
	errNotYet = errors.New("not yet")
)

// work is what one reconcile does.
type work func(context.Context, *attempt) error

// attempt is one reconcile of one object.
type attempt struct {
	run *run
	pod *corev1.Pod
	// tries counts the reconciles since the object's last success, this one included.
	tries int
}

// wait sleeps as a call that heeds its context does.
func wait(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func drawn(times simservice.Times) work {
	return func(ctx context.Context, a *attempt) error {
		a.run.mu.Lock()
		d := times(a.run.random)
		a.run.mu.Unlock()
		return wait(ctx, d)
	}
}

// takes succeeds after about this long.
func takes(d time.Duration) work {
	return drawn(simservice.Even(d))
}

func returns(err error) work {
	return func(context.Context, *attempt) error { return err }
}

// steps stops at the first that fails.
func steps(all ...work) work {
	return func(ctx context.Context, a *attempt) error {
		for _, step := range all {
			if err := step(ctx, a); err != nil {
				return err
			}
		}
		return nil
	}
}

func failsAfter(d time.Duration) work {
	return steps(takes(d), returns(errFailed))
}

// hidesFailureAfter fails as Flux does, with a RequeueAfter and no error.
func hidesFailureAfter(d time.Duration) work {
	return steps(takes(d), func(ctx context.Context, _ *attempt) error {
		sluice.CountAsFailed(ctx)
		return errNotYet
	})
}

var hangs = takes(1000 * time.Hour)

// atFirst does one thing for an object's first tries, and then another.
func atFirst(tries int, first, then work) work {
	return func(ctx context.Context, a *attempt) error {
		if a.tries <= tries {
			return first(ctx, a)
		}
		return then(ctx, a)
	}
}

// between does one thing in a part of the scene, and another outside it.
func between(from, to time.Duration, inside, outside work) work {
	return func(ctx context.Context, a *attempt) error {
		if now := a.run.now(); now >= from && now < to {
			return inside(ctx, a)
		}
		return outside(ctx, a)
	}
}

// sometimes does one thing in a share of the reconciles.
func sometimes(share float64, rare, usual work) work {
	return func(ctx context.Context, a *attempt) error {
		a.run.mu.Lock()
		isRare := a.run.random.Float64() < share
		a.run.mu.Unlock()
		if isRare {
			return rare(ctx, a)
		}
		return usual(ctx, a)
	}
}

// blockedUntil waits for that time in the scene, whatever its context says.
func blockedUntil(end time.Duration) work {
	return func(_ context.Context, a *attempt) error { return wait(a.run.ctx, end-a.run.now()) }
}

// callsService calls the scene's service.
func callsService(ctx context.Context, a *attempt) error {
	a.run.mu.Lock()
	took, ok := a.run.service(a.run.now())
	a.run.mu.Unlock()
	if err := wait(ctx, took); err != nil || ok {
		return err
	}
	return errFailed
}

// throttledBy turns a failure into the answer of a service whose quota is used up.
func throttledBy(call work, retryAfter time.Duration) work {
	return func(ctx context.Context, a *attempt) error {
		if err := call(ctx, a); err != nil {
			return sluice.Throttled(err, retryAfter)
		}
		return nil
	}
}

// callsAPI makes a request through the manager's own client, and so under its QPS.
func callsAPI(ctx context.Context, a *attempt) error {
	return a.run.reader.Get(ctx, client.ObjectKeyFromObject(a.pod), &corev1.Pod{})
}

// asynchronously does the work in an async call.
func asynchronously(slow work) work {
	return func(ctx context.Context, a *attempt) error {
		call := sluice.Async(ctx, a.pod, "apply", func(ctx context.Context) (struct{}, error) { return struct{}{}, slow(ctx, a) })
		if call.State != sluice.Succeeded {
			return errNotYet
		}
		call.Forget()
		return nil
	}
}
