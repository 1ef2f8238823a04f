// Package failure makes the errors that ask for patience, and reads what any error asks for.
package failure

import (
	"errors"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/limiter/backoff"
)

// busy is an error from Busy.
type busy struct{ error }

func (e busy) Unwrap() error { return e.error }

// throttled is an error from Throttled, with the wait that the service asked for.
type throttled struct {
	error
	retryAfter time.Duration
}

func (e throttled) Unwrap() error { return e.error }

// Busy marks an error as one to retry quietly. A nil error gets a cause of its own.
func Busy(err error) error {
	if err == nil {
		err = errors.New("busy")
	}
	return busy{err}
}

// Throttled marks an error as a refusal by a service. A nil error gets a cause of its own.
func Throttled(err error, retryAfter time.Duration) error {
	if err == nil {
		err = errors.New("throttled")
	}
	return throttled{err, max(retryAfter, 0)}
}

// IsBusy reports whether Busy marked the error or one that it wraps.
func IsBusy(err error) bool {
	return errors.As(err, new(busy))
}

// IsThrottled reports whether Throttled marked the error or one that it wraps.
func IsThrottled(err error) bool {
	return errors.As(err, new(throttled))
}

// Classify reads an error that is not nil.
func Classify(err error) backoff.Failure {
	// An error's own methods may panic, as those of a nil *StatusError do. It is then an ordinary one.
	defer func() { _ = recover() }()
	var refusal throttled
	// A refused eviction is a 429 too, but speaks of a disruption budget, not of load.
	overloaded := apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
	isThrottled := errors.As(err, &refusal) || overloaded
	return backoff.Failure{
		Busy:       IsBusy(err),
		Conflict:   apierrors.IsConflict(err),
		Terminal:   errors.Is(err, reconcile.TerminalError(nil)),
		Throttled:  isThrottled,
		RetryAfter: refusal.retryAfter,
	}
}
