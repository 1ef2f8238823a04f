package promises

import (
	"context"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// policyWait is how long work waits for the first list of policies, and forbiddenWait how long if it is forbidden.
	policyWait    = 2 * time.Minute
	forbiddenWait = 10 * time.Second
	// startTime is how long a process may take to start its workers.
	startTime = 10 * time.Second
	// deletionWait is how long Sluice waits to hear of a deletion.
	deletionWait = 3 * time.Second
)

// process is one run of the operator, and what the oracle knows of it. The world's lock guards it.
type process struct {
	*world

	startedAt time.Time
	// listTime is how long a list of objects takes.
	listTime time.Duration
	stop     context.CancelFunc
	dead     bool
	// activeAt is when anything last happened.
	activeAt time.Time

	// received has the last valid version of each policy that the API server has sent.
	received map[string]*policy
	// views has all that the process has had to enforce, the present last.
	views []*view
	// mayGiveUpAt is when it may start work without having read the policies.
	mayGiveUpAt time.Time

	keys map[keyID]*key
	// pending has the keys that are to run again, and running those that run.
	pending, running map[*key]bool
	buckets          map[string]*bucket
	lastStarts       map[string]time.Time
	oldest           map[class]*waiter
	// These are by controller.
	throttledAt, failedAt map[*workload]time.Time
	retries               retryCount

	reportedAt, reportCheckedAt, scrapedAt time.Time
}

func (w *world) start(listTime time.Duration) {
	now := time.Now()
	p := &process{
		world: w, startedAt: now, listTime: listTime, mayGiveUpAt: now.Add(policyWait), received: map[string]*policy{},
		keys: map[keyID]*key{}, pending: map[*key]bool{}, running: map[*key]bool{},
		buckets: map[string]*bucket{}, lastStarts: map[string]time.Time{}, oldest: map[class]*waiter{},
		throttledAt: map[*workload]time.Time{}, failedAt: map[*workload]time.Time{},
	}
	p.views = []*view{newView(now, nil)}
	p.views[0].known = w.host.stock
	w.process = p

	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	go func() {
		err := w.host.run(ctx, p)
		p.locked(func() { p.fail(stopped, "the operator stopped by itself: %v", err) })
	}()
}

// kill cuts the process off from the API server at once.
func (w *world) kill() {
	w.process.dead = true
	w.process.stop()
	w.process = nil
}

// locked calls do under the world's lock, unless the process is dead.
func (p *process) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.dead {
		p.activeAt = time.Now()
		do()
	}
}

// reconcile is the reconciler of every controller.
func (p *process) reconcile(ctx context.Context, id keyID) outcome {
	var result outcome
	p.locked(func() {
		result = p.outcomeOf(id)
		p.noteStart(p.keys[id])
		if o := p.objects[id]; o != nil && o.notReady != result.notReady {
			p.changeObject(id, func(o *object) { o.notReady = result.notReady })
		}
	})
	cleanUp := 1 + result.takes%time.Microsecond
	cancelled := !sleep(ctx, result.takes)
	if cancelled {
		result = outcome{err: ctx.Err()}
	}
	p.locked(func() {
		p.noteEnd(p.keys[id], result, cancelled)
		if cancelled {
			p.activeAt = p.activeAt.Add(cleanUp)
		}
	})
	if cancelled {
		// Reconciles that are cancelled together then return in a fixed order. It also spares the stock
		// priority queue a Get just as it shuts down, which can deadlock it.
		time.Sleep(cleanUp)
	}
	if result.leavesGoroutine {
		go func() {
			if !sleep(ctx, 30*time.Minute) {
				p.locked(func() { p.fail(cancelledWork, "a goroutine that %s left on its context was cancelled", id) })
			}
		}()
	}
	return result
}

// outcomeOf does not depend on the order in which keys start.
func (p *process) outcomeOf(id keyID) outcome {
	number := len(p.starts[id])
	p.starts[id] = append(p.starts[id], time.Since(p.began))
	hash := fnv.New64()
	hash.Write([]byte(id.String()))
	random := rand.New(rand.NewPCG(p.seed<<32+uint64(number), hash.Sum64()))
	if o := p.objects[id]; o != nil && o.deleted {
		return outcome{takes: between(random, time.Millisecond, time.Second)}
	}
	return id.workload.reconcile(attempt{random: random, number: number, serviceDown: p.serviceDown[id.workload], longWork: p.longWork})
}

// The methods below need the lock.

func (p *process) sawForbidden() {
	p.mayGiveUpAt = earlier(p.mayGiveUpAt, time.Now().Add(forbiddenWait))
}

func (p *process) learnOfList(items map[string]change) {
	p.view()
	maps.DeleteFunc(p.received, func(name string, old *policy) bool {
		listed := items[name].policy
		return listed == nil || listed.UID != old.UID
	})
	for name, item := range items {
		if !item.policy.invalid {
			p.received[name] = item.policy
		}
	}
	p.addView(time.Now())
}

func (p *process) learnOfChange(c change) {
	p.view()
	if c.Type == "DELETED" {
		delete(p.received, c.policy.Name)
	} else if !c.policy.invalid {
		p.received[c.policy.Name] = c.policy
	}
	p.addView(time.Now())
}

func (p *process) addView(since time.Time) {
	p.views = append(p.views, newView(since, slices.Collect(maps.Values(p.received))))
	p.activeAt = later(p.activeAt, since)
}

// view returns what is in force now, after letting policies expire.
func (p *process) view() *view {
	for {
		current, expiry := p.views[len(p.views)-1], never
		for _, stored := range current.policies {
			if stored.Spec.ExpiresAt != nil {
				expiry = earlier(expiry, stored.Spec.ExpiresAt.Time)
			}
		}
		if expiry.After(time.Now()) {
			return current
		}
		p.addView(expiry)
	}
}

// viewsSince returns all that were in force at any time from that instant on.
func (p *process) viewsSince(t time.Time) []*view {
	p.view()
	i := len(p.views) - 1
	for i > 0 && !p.views[i].since.Before(t) {
		i--
	}
	return p.views[i:]
}

// always reports whether something has been true of a controller's settings from that instant on.
func (p *process) always(w *workload, since time.Time, holds func(*settings) bool) bool {
	return !slices.ContainsFunc(p.viewsSince(since), func(v *view) bool { return !holds(v.settingsOf(p.host, w)) })
}

// mayAwaitDeletion reports whether Sluice may still take a controller's one key for that of a deleted object.
func (p *process) mayAwaitDeletion(w *workload) bool {
	return w.oneKey && p.host.readsObjects && !p.host.stock &&
		time.Since(later(p.view().since, p.startedAt.Add(startTime))) <= deletionWait
}

func (p *process) settingsOf(w *workload) *settings { return p.view().settingsOf(p.host, w) }

func (p *process) rulesOf(c class) *rules { return p.view().rulesOf(p.host, c) }

var never = time.Unix(1<<40, 0)

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
