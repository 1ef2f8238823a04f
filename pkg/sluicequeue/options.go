package sluicequeue

import (
	"errors"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Option configures a queue. With a bad one the queue ignores policies, and the log and the report say why.
type Option func(*settings) error

// settings are what the options have set.
type settings struct {
	kind    schema.GroupVersionKind
	ceiling int32
	// objectName is nil, or a func(T) cache.ObjectName for some T.
	objectName         any
	rateLimitedPolling bool
}

// WithKind says that each key names an object of this kind, and lets policies match the queue by it.
// Leave it out where that is not so, as when every event maps to one key. Policies then match the
// queue by its name.
func WithKind(kind schema.GroupVersionKind) Option {
	return func(s *settings) error {
		if kind.Version == "" || kind.Kind == "" {
			return fmt.Errorf("sluicequeue.WithKind: got %q; pass a version and a kind", kind)
		}
		s.kind = kind
		return nil
	}
}

// WithObjectName says which object a key names, so that policies can select objects and tenants
// can be namespaces. It is not needed for a cache.ObjectName, a types.NamespacedName, or a string
// of the form namespace/name. The function runs each time a key is queued, so it must be quick.
func WithObjectName[T comparable](nameOf func(key T) cache.ObjectName) Option {
	return func(s *settings) error {
		if nameOf == nil {
			return errors.New("sluicequeue.WithObjectName: got nil; pass a function, or leave the option out")
		}
		s.objectName = nameOf
		return nil
	}
}

// WithCeiling sets the most workers that the code can stand. No policy passes it, and the status of
// one that tries says Capped. Pass 1 for a controller that is not safe to run concurrently.
func WithCeiling(workers int) Option {
	return func(s *settings) error {
		if workers < 1 {
			return fmt.Errorf("sluicequeue.WithCeiling: got %d; pass 1 or more, or leave the option out", workers)
		}
		s.ceiling = int32(min(workers, math.MaxInt32))
		return nil
	}
}

// WithRateLimitedPolling is for a loop that calls AddRateLimited to look at a healthy object again.
// Without it, that call on a running key counts as a failure in reports and for autoConcurrency.
func WithRateLimitedPolling() Option {
	return func(s *settings) error {
		s.rateLimitedPolling = true
		return nil
	}
}

func settingsOf(options []Option) (settings, error) {
	var s settings
	var errs []error
	for _, option := range options {
		if option != nil {
			errs = append(errs, option(&s))
		}
	}
	return s, errors.Join(errs...)
}
