package governed

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sluice/sluice/internal/host/stock"
)

// firstSourceWait is how long a controller that has started without a source waits to hear of one.
// It has no keys meanwhile, unless controller-runtime has changed and Sluice did not hear.
const firstSourceWait = time.Second

// Adopted governs a controller that was built without Sluice, and learns its kind from its sources.
type Adopted struct {
	*Controller[reconcile.Request]

	built *stock.Controller
	// listening is true while the controller has started and does not watch its kind yet.
	listening atomic.Bool

	// mu guards kindWatched.
	mu          sync.Mutex
	kindWatched bool
}

// Adopt puts Sluice's queue and reconciler into a controller that has not started. The spec's
// options are those of built, and its kind is empty unless the operator has named one.
func Adopt(mgr manager.Manager, built *stock.Controller, spec Spec[reconcile.Request]) (*Adopted, error) {
	spec.Workers, spec.Assembled = spec.Options.MaxConcurrentReconciles, true
	c, err := New(mgr, spec)
	if err != nil {
		return nil, err
	}
	a := &Adopted{Controller: c, built: built}
	built.Replace(c, a.newQueue, a.logFor)
	return a, nil
}

// Announce shows the controller in reports before it starts, which on a standby replica is never.
func (a *Adopted) Announce() {
	sources := a.built.Sources()
	for _, src := range sources {
		a.noteSource(src)
	}
	if len(sources) > 0 {
		a.Join(a.built.Name)
	}
}

func (a *Adopted) newQueue(name string, rateLimiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	sources, watched := a.built.SourcesLocked(), false
	for _, src := range sources {
		watched = a.noteSource(src)
	}
	a.listening.Store(!watched)
	if len(sources) == 0 {
		// On a running manager a controller starts before its builder has added the watches. Its first
		// keys must not start under the limits of a controller that has no kind.
		a.held.Store(true)
		time.AfterFunc(firstSourceWait, a.release)
	}
	return a.NewQueue(name, rateLimiter)
}

func (a *Adopted) release() {
	if a.held.Swap(false) {
		a.agent.Refresh()
	}
}

// noteSource takes the controller's kind from the first source that watches one, and reports
// whether there has been such a source.
func (a *Adopted) noteSource(src source.Source) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	object, from, ok := stock.Watched(src)
	if a.kindWatched || !ok {
		return a.kindWatched
	}
	kind, err := apiutil.GVKForObject(object, a.mgr.GetScheme())
	if named := a.spec.Identity.Kind; err != nil || (!named.Empty() && named != kind) {
		return false
	}
	prototype, _ := object.DeepCopyObject().(client.Object)
	a.watch(kind, &Objects{Cache: from, Prototype: prototype, Watched: true})
	a.kindWatched = true
	return true
}

// logFor is the controller's LogConstructor. A controller that runs keeps no list of its sources,
// but it logs each new one just before it starts it.
func (a *Adopted) logFor(request *reconcile.Request) logr.Logger {
	log := a.spec.Options.LogConstructor(request)
	if request != nil || !a.listening.Load() {
		return log
	}
	return logr.New(sourceListener{log: log.WithCallDepth(2), heard: a.noteLateSource})
}

func (a *Adopted) noteLateSource(src source.Source) {
	if !a.noteSource(src) {
		a.release()
		return
	}
	a.listening.Store(false)
	a.agent.Refresh()
	// Finding the informer can take a request to the API server, which Watch must not wait for. The
	// keys do wait, because their labels may decide whether they start.
	go func() {
		a.cachesSynced()
		a.release()
	}()
}

// sourceListener is a logr.LogSink that passes every line on, and tells of the sources in them.
type sourceListener struct {
	log   logr.Logger
	heard func(source.Source)
}

func (sourceListener) Init(logr.RuntimeInfo) {}

func (l sourceListener) Enabled(level int) bool { return level == 0 || l.log.V(level).Enabled() }

func (l sourceListener) Info(level int, message string, keysAndValues ...any) {
	for _, value := range keysAndValues {
		if src, ok := value.(source.Source); ok {
			l.heard(src)
		}
	}
	l.log.V(level).Info(message, keysAndValues...)
}

func (l sourceListener) Error(err error, message string, keysAndValues ...any) {
	l.log.Error(err, message, keysAndValues...)
}

func (l sourceListener) WithValues(keysAndValues ...any) logr.LogSink {
	return sourceListener{l.log.WithValues(keysAndValues...), l.heard}
}

func (l sourceListener) WithName(name string) logr.LogSink {
	return sourceListener{l.log.WithName(name), l.heard}
}
