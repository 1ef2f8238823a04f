package limiter

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/limiter/clock"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// keysAtOnce bounds how long a count keeps the lock. It comes every few seconds, for as long as keys wait.
const keysAtOnce = 1024

// NamespaceLoad is the keys of one namespace that run, or are ready to.
type NamespaceLoad struct {
	Name             string
	Running, Waiting int
	LongestWait      time.Duration
}

// Namespaces returns those with the largest shares of the running and the waiting keys, the largest
// first. It looks at the keys only when it is asked, so that a start costs nothing for it.
func (q *Queue[K]) Namespaces(most int) []NamespaceLoad {
	if q.config.NamespaceOf == nil {
		return nil
	}
	var loads []NamespaceLoad
	var running, waiting int
	for name, load := range q.countNamespaces() {
		running += load.Running
		waiting += load.Waiting
		if name != "" {
			loads = append(loads, *load)
		}
	}
	share := func(load NamespaceLoad) float64 {
		return float64(load.Running)/float64(max(running, 1)) + float64(load.Waiting)/float64(max(waiting, 1))
	}
	slices.SortFunc(loads, func(a, b NamespaceLoad) int {
		return cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(a.Name, b.Name))
	})
	return slices.Clone(loads[:min(len(loads), most)])
}

// countNamespaces is called without the lock, because NamespaceOf may be the user's code.
func (q *Queue[K]) countNamespaces() map[string]*NamespaceLoad {
	loads := map[string]*NamespaceLoad{}
	loadOf := func(e *entry[K]) *NamespaceLoad {
		name := q.config.NamespaceOf(e.key)
		if loads[name] == nil {
			loads[name] = &NamespaceLoad{Name: name}
		}
		return loads[name]
	}
	running, waiting := q.lockAndListKeys()
	for _, e := range running {
		loadOf(e).Running++
	}
	for _, key := range waiting {
		load := loadOf(key.entry)
		load.Waiting++
		load.LongestWait = max(load.LongestWait, key.waited)
	}
	return loads
}

// waitingKey is a key that waits for a slot, and how long it has.
type waitingKey[K comparable] struct {
	entry  *entry[K]
	waited time.Duration
}

func (q *Queue[K]) lockAndListKeys() (running []*entry[K], waiting []waitingKey[K]) {
	s := q.scheduler
	s.lock()
	defer s.unlock()
	for w := range q.workers.busy.All() {
		running = append(running, w.entry)
	}
	most := q.slots.Len(slots.Reconciles) + q.slots.Len(slots.Calls)
	if most == 0 {
		return running, nil
	}
	waiting = make([]waitingKey[K], 0, most)
	var seen int
	for e := range q.entries.Values() {
		seen++
		if seen%keysAtOnce == 0 {
			s.unlock()
			s.lock()
		}
		if since, waits := e.waitsSince(); waits {
			waiting = append(waiting, waitingKey[K]{e, s.now.Sub(since)})
		}
	}
	return running, waiting
}

// waitsSince returns when the key began to wait for a slot. One that is singled out for a pause wants none.
func (e *entry[K]) waitsSince() (clock.Instant, bool) {
	switch selection := e.group.Selection; {
	case selection != nil && selection.PausedBy != "":
		return 0, false
	case e.async != nil && e.async.item.Waits():
		return e.async.parkedAt, true
	default:
		return e.dueSince, e.item.Waits()
	}
}
