package promises

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
)

// These are client-go's defaults.
const (
	codeBaseDelay  = 5 * time.Millisecond
	codeMaxDelay   = 1000 * time.Second
	codeRetryRate  = 10
	codeRetryBurst = 100
)

var errService = errors.New("the service is down")

// workload is one controller of the simulated operator, after a kind of reconciler that real operators have.
type workload struct {
	kind             schema.GroupVersionKind
	workers, objects int
	// oneKey is true if every event maps to the same key.
	oneKey bool
	// overallRate is true for client-go's default rate limiter, which limits all retries together.
	overallRate bool
	reconcile   func(attempt) outcome
}

// attempt is all that decides how a reconcile goes.
type attempt struct {
	random *rand.Rand
	// number counts the key's reconciles.
	number      int
	serviceDown bool
	// longWork is how long the slow workloads take at present. With zero, they have nothing more to do.
	longWork time.Duration
}

// outcome is how a reconcile goes, unless its context ends first.
type outcome struct {
	takes        time.Duration
	err          error
	throttledFor time.Duration
	requeueAfter time.Duration
	// isPoll is true if requeueAfter is the usual time between two looks at a healthy object.
	isPoll bool
	// notReady is true if the reconcile wrote a failure to status, and returned no error.
	notReady        bool
	leavesGoroutine bool
}

// The groups and versions overlap, so that two budgets can share one controller and no other.
var (
	// secrets has more keys than the scheduler handles in one batch.
	secrets = &workload{kind: kindOf("a", "v2", "Secret"), workers: 4, objects: 1100, overallRate: true, reconcile: reconcileSecret}
	// releases returns its errors as RequeueAfter, as Flux does.
	releases = &workload{kind: kindOf("a", "v1", "Release"), workers: 4, objects: 18, reconcile: reconcileRelease}
	// builds and backups take minutes, and always have more to do. Only builds is safe to run in parallel.
	builds  = &workload{kind: kindOf("a", "v2", "Build"), workers: 4, objects: 12, reconcile: reconcileSlowly}
	backups = &workload{kind: kindOf("b", "v1", "Backup"), workers: 1, objects: 4, reconcile: reconcileSlowly}
	// routes has one key for everything.
	routes = &workload{kind: kindOf("c", "v3", "Route"), workers: 1, objects: 6, oneKey: true, reconcile: reconcileRoutes}
	// certificates has deadlines, leaves goroutines on its context, hangs now and then, and is throttled.
	certificates = &workload{kind: kindOf("c", "v3", "Certificate"), workers: 4, objects: 18, reconcile: reconcileCertificate}

	workloads = []*workload{secrets, releases, builds, backups, routes, certificates}
)

func kindOf(group, version, kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group + ".example.com", Version: version, Kind: kind}
}

// name is that of the controller, and of its resource.
func (w *workload) name() string { return strings.ToLower(w.kind.Kind) + "s" }

func rateLimiterOf[K comparable](w *workload) workqueue.TypedRateLimiter[K] {
	if w.overallRate {
		return workqueue.DefaultTypedControllerRateLimiter[K]()
	}
	return workqueue.NewTypedItemExponentialFailureRateLimiter[K](codeBaseDelay, codeMaxDelay)
}

func reconcileSecret(a attempt) outcome {
	result := outcome{takes: between(a.random, 5*time.Millisecond, 50*time.Millisecond)}
	if a.serviceDown {
		result.err = errService
	}
	return result
}

func reconcileRelease(a attempt) outcome {
	takes := between(a.random, time.Second, 4*time.Second)
	if a.serviceDown {
		return outcome{takes: takes, notReady: true, requeueAfter: 30 * time.Second}
	}
	return outcome{takes: takes, isPoll: true, requeueAfter: 5 * time.Minute}
}

func reconcileSlowly(a attempt) outcome {
	if a.longWork == 0 {
		return outcome{takes: between(a.random, 0, time.Second)}
	}
	return outcome{takes: between(a.random, a.longWork, a.longWork+time.Second), requeueAfter: time.Second}
}

func reconcileRoutes(a attempt) outcome {
	return outcome{takes: between(a.random, time.Second, 3*time.Second)}
}

func reconcileCertificate(a attempt) outcome {
	takes := between(a.random, 100*time.Millisecond, 2*time.Second)
	switch {
	case a.serviceDown:
		return outcome{takes: takes, err: errService, throttledFor: 24 * time.Hour}
	case a.random.IntN(15) == 0:
		return outcome{takes: takes + 3*time.Minute, err: errService}
	default:
		deadlines := []time.Duration{time.Minute, 4 * time.Minute, 16 * time.Minute}
		return outcome{takes: takes, requeueAfter: deadlines[a.number%len(deadlines)], leavesGoroutine: true}
	}
}

// between is exact to the nanosecond, so that unrelated things never happen at the same instant.
func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
