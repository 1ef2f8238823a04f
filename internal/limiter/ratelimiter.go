package limiter

import (
	"reflect"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// codeLimiter is the code's rate limiter in two parts. A policy's backoff takes the place of the
// first, and its RetryRate that of the second.
type codeLimiter[K comparable] struct {
	perKey workqueue.TypedRateLimiter[K]
	// overall has the token buckets, which all keys share. It is nil if there is none.
	overall workqueue.TypedRateLimiter[K]
}

func splitRateLimiter[K comparable](whole workqueue.TypedRateLimiter[K]) codeLimiter[K] {
	perKey, overall := partsOf(whole)
	if len(overall) == 0 {
		return codeLimiter[K]{perKey: whole}
	}
	return codeLimiter[K]{
		perKey:  workqueue.NewTypedMaxOfRateLimiter(perKey...),
		overall: workqueue.NewTypedMaxOfRateLimiter(overall...),
	}
}

// partsOf looks inside client-go's own types. Any other limiter counts as one for each key.
func partsOf[K comparable](limiter workqueue.TypedRateLimiter[K]) (perKey, overall []workqueue.TypedRateLimiter[K]) {
	switch limiter.(type) {
	case *workqueue.TypedBucketRateLimiter[K]:
		return nil, append(overall, limiter)
	case *workqueue.TypedMaxOfRateLimiter[K]:
		if parts, found := privateField[[]workqueue.TypedRateLimiter[K]](limiter, "limiters"); found {
			for _, part := range parts {
				morePerKey, moreOverall := partsOf(part)
				perKey = append(perKey, morePerKey...)
				overall = append(overall, moreOverall...)
			}
			return perKey, overall
		}
	case *workqueue.TypedWithMaxWaitRateLimiter[K]:
		inner, foundInner := privateField[workqueue.TypedRateLimiter[K]](limiter, "limiter")
		maxWait, foundMaxWait := privateField[time.Duration](limiter, "maxDelay")
		if foundInner && foundMaxWait {
			perKey, overall = partsOf(inner)
			return withMaxWait(perKey, maxWait), withMaxWait(overall, maxWait)
		}
	}
	return append(perKey, limiter), nil
}

func withMaxWait[K comparable](parts []workqueue.TypedRateLimiter[K], maxWait time.Duration) (bounded []workqueue.TypedRateLimiter[K]) {
	for _, part := range parts {
		bounded = append(bounded, workqueue.NewTypedWithMaxWaitRateLimiter(part, maxWait))
	}
	return bounded
}

// privateField reads a field of the struct that is pointed to, if it has that name and type.
func privateField[T any](pointer any, name string) (value T, found bool) {
	field := reflect.ValueOf(pointer).Elem().FieldByName(name)
	if !field.IsValid() || field.Type() != reflect.TypeFor[T]() {
		return value, false
	}
	return *(*T)(field.Addr().UnsafePointer()), true
}
