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

// watchWait is how long a running controller is given for its next call of Watch. On a running
// manager, a controller starts before its builder has added the watches.
const watchWait = time.Second

// Adopted governs a controller that was built without Sluice, and learns its kind from its sources.
type Adopted struct {
	*Controller[reconcile.Request]

	built *stock.Controller
	// listening is true while the controller has started, and a new source could change its kind.
	listening atomic.Bool

	// mu guards the fields below.
	mu       sync.Mutex
	evidence evidence
	// certainty is that of the kind in use.
	certainty certainty
	// announced is true if the controller had sources when its manager started.
	announced bool
	warned    bool
	// waiting is nil unless the choice of a kind waits for more sources.
	waiting *sourceWait
}

// sourceWait is one wait for more sources. No key starts meanwhile, because the policies for the
// right kind might hold it.
type sourceWait struct {
	timer *time.Timer
	// resume may be called twice.
	resume func()
}

// Adopt puts Sluice's queue and reconciler into a controller that has not started. The spec's
// options are those of built, and its kind is empty unless the operator has named one.
func Adopt(mgr manager.Manager, built *stock.Controller, spec Spec[reconcile.Request]) (*Adopted, error) {
	spec.Workers = spec.Options.MaxConcurrentReconciles
	spec.Assembled = true
	c, err := New(mgr, spec)
	if err != nil {
		return nil, err
	}
	logged, _ := stock.LoggedKind(spec.Options.LogConstructor(nil))
	a := &Adopted{Controller: c, built: built, evidence: evidence{name: built.Name, named: spec.Identity.Kind, logged: logged}}
	built.Replace(c, a.newQueue, a.logFor)
	return a, nil
}

// Announce shows the controller in reports before it starts, which on a standby replica is never.
func (a *Adopted) Announce() {
	sources := a.built.Sources()
	if len(sources) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.announced = true
	a.noteLocked(sources...)
	a.chooseKindLocked()
	a.Join(a.built.Name)
}

func (a *Adopted) newQueue(name string, rateLimiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.listening.Store(a.certainty < likely)
	a.noteLocked(a.built.SourcesLocked()...)
	settled := a.announced || a.needsNoWaitLocked()
	if settled {
		a.chooseKindLocked()
	}
	queue := a.NewQueue(name, rateLimiter)
	if !settled {
		a.waitForSourcesLocked()
	}
	return queue
}

// logFor is the controller's LogConstructor. A controller that runs keeps no list of its sources,
// but it logs each new one just before it starts it.
func (a *Adopted) logFor(request *reconcile.Request) logr.Logger {
	_, log := stock.LoggedKind(a.spec.Options.LogConstructor(request))
	if request != nil || !a.listening.Load() {
		return log
	}
	return logr.New(sourceListener{log: log.WithCallDepth(2), heard: a.noteLateSource})
}

func (a *Adopted) noteLateSource(src source.Source) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.noteLocked(src)
	_, how := a.evidence.choose()
	switch {
	case a.needsNoWaitLocked():
		a.endWaitLocked()
	case a.waiting != nil, how > a.certainty:
		a.waitForSourcesLocked()
	default:
		// The list of watched kinds may have grown.
		a.endWaitLocked()
	}
}

func (a *Adopted) noteLocked(sources ...source.Source) {
	for _, src := range sources {
		watch, ok := stock.WatchOf(src)
		if !ok {
			a.evidence.otherSources = true
			continue
		}
		// The controller itself reports a kind that is not in the scheme.
		if kind, err := apiutil.GVKForObject(watch.Object, a.mgr.GetScheme()); err == nil {
			a.evidence.add(kindSource{watch, kind})
		}
	}
}

// needsNoWaitLocked reports whether no further source could change the kind.
func (a *Adopted) needsNoWaitLocked() bool {
	_, how := a.evidence.choose()
	return how == stated || !a.evidence.named.Empty()
}

// waitForSourcesLocked starts a wait, or makes it longer.
func (a *Adopted) waitForSourcesLocked() {
	if a.waiting != nil {
		a.waiting.timer.Reset(watchWait)
		return
	}
	wait := &sourceWait{resume: sync.OnceFunc(a.queue.Load().Suspend())}
	wait.timer = time.AfterFunc(watchWait, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.waiting == wait {
			a.endWaitLocked()
		}
	})
	a.waiting = wait
	a.agent.AfterApply(func() {
		if !a.agent.HasPolicies() {
			// Nothing depends on the kind, so the controller starts as soon as a stock one.
			wait.resume()
		}
	})
}

// endWaitLocked chooses the kind of a controller that has started, whether or not it has waited.
func (a *Adopted) endWaitLocked() {
	if a.chooseKindLocked() {
		// Finding the informer can take a request to the API server, which Watch must not wait for.
		go a.sourcesStarted()
		a.applyAgain()
	}
	a.agent.Refresh()
	if wait := a.waiting; wait != nil {
		wait.timer.Stop()
		wait.resume()
		a.waiting = nil
	}
}

// chooseKindLocked reports whether the controller has a new kind, or a new source for it. It never
// takes a kind away, which would end its pauses.
func (a *Adopted) chooseKindLocked() bool {
	src, how := a.evidence.choose()
	if how > a.certainty && a.certainty < likely {
		a.certainty = how
		if how >= likely {
			a.listening.Store(false)
		}
		prototype, _ := src.Object.DeepCopyObject().(client.Object)
		a.setKind(src.kind, &Objects{Cache: src.Cache, Prototype: prototype, Watched: true, OwnKeys: src.OwnKeys})
		return true
	}
	if a.Kind().Empty() {
		watched := a.evidence.watchedKinds()
		a.watchedKinds.Store(&watched)
		if !a.warned {
			a.warned = true
			a.agent.Logger().Info("Cannot tell a controller's kind, so only policies for every kind apply to it",
				"controller", a.built.Name, "watches", watched, "fix", "Pass sluice.ForController(name, sluice.WithKind(object)) to NewManager.")
		}
	}
	return false
}
