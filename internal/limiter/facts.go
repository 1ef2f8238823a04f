package limiter

import "github.com/sluice/sluice/internal/limiter/slots"

// Facts are what a queue needs to know of the object behind a key.
type Facts struct {
	// Tenant is empty for the default tenant, which without tenancy has all keys.
	Tenant string
	// Selection is nil unless policies single the object out.
	Selection *slots.Selection
	// Revision changes with the object's spec and with its deletion. Zero means unknown.
	Revision uint32
}

// SetInspector has the queue ask for the Facts of each key that is added, and of those that it
// already holds. inspect is called without the lock. With nil, no key has any facts.
func (q *Queue[K]) SetInspector(inspect func(K) Facts) {
	q.scheduler.lock()
	q.inspector.Store(&inspect)
	q.beginUpdate()
	entries := q.entriesInOrder()
	q.unlock()

	facts := make([]Facts, len(entries))
	if inspect != nil {
		for i, e := range entries {
			facts[i] = inspect(e.key)
		}
	}

	q.scheduler.lock()
	defer q.unlock()
	for i, e := range entries {
		if e.phase != dropped {
			q.replaceFacts(e, facts[i])
		}
	}
	q.endUpdate()
}

// replaceFacts regroups a key together with its running work.
func (q *Queue[K]) replaceFacts(e *entry[K], facts Facts) {
	if e.revision == 0 {
		e.revision = facts.Revision
	}
	if e.timing != nil {
		e.timing.nextTenant = nil
	}
	q.moveToGroup(e, facts.groupKey())
	q.place(e)
}

// Reinspect asks for a key's Facts again, if the queue has it. It must not overlap with SetInspector.
func (q *Queue[K]) Reinspect(key K) {
	// An add that has read the old facts, and has yet to take the lock, then reads them again.
	inspect := *q.inspector.Load()
	q.inspector.Store(&inspect)
	if !q.lockAndHas(key) {
		// The inspector learns from the keys that it is shown what the controller queues.
		return
	}

	facts := q.inspectAndLock(key)
	defer q.unlock()
	if e := q.entries.Get(key); e != nil {
		q.noteFacts(e, facts)
		q.place(e)
	}
}

func (q *Queue[K]) lockAndHas(key K) bool {
	q.scheduler.lock()
	defer q.scheduler.unlock()
	return q.entries.Get(key) != nil
}

// inspectAndLock returns facts from the inspector that is current once the lock is held.
func (q *Queue[K]) inspectAndLock(key K) Facts {
	for {
		var facts Facts
		inspect := q.inspector.Load()
		if *inspect != nil {
			facts = (*inspect)(key)
		}
		q.scheduler.lock()
		if q.inspector.Load() == inspect {
			return facts
		}
		q.scheduler.unlock()
	}
}

func (f Facts) groupKey() slots.GroupKey {
	return slots.GroupKey{Tenant: f.Tenant, Selection: f.Selection}
}

// noteFacts regroups a key, except that running work stays with the tenant that it was started for.
func (q *Queue[K]) noteFacts(e *entry[K], facts Facts) {
	key := e.group.GroupKey
	key.Selection = facts.Selection
	q.moveToGroup(e, key)
	if next := facts.Tenant; next != key.Tenant {
		e.ensureTiming().nextTenant = &next
	} else if e.timing != nil {
		e.timing.nextTenant = nil
	}
}

// regroup is the part of place that chooses the group.
func (q *Queue[K]) regroup(e *entry[K]) {
	key := e.group.GroupKey
	if t := e.timing; t != nil && t.nextTenant != nil && !e.holdsSlots() {
		key.Tenant = *t.nextTenant
		t.nextTenant = nil
	}
	key.Retry = q.limits.RetryRate.Burst > 0 && q.isRetry(e)
	q.moveToGroup(e, key)
}

// isRetry reports whether a retry is the only reason for the key to start. Under SpecChangeOnly, an
// event that may not end a backoff is no reason.
func (q *Queue[K]) isRetry(e *entry[K]) bool {
	return e.worker == nil && !e.hasUndelivered() && (e.request == retryIsDue || q.waitsForSpecChange(e))
}

// moveToGroup gives the entry and its slots to another group. The caller places it afterwards.
func (q *Queue[K]) moveToGroup(e *entry[K], key slots.GroupKey) {
	from := e.group
	if from.GroupKey == key {
		return
	}
	e.group = q.slots.Join(key)
	for r, held := range e.held() {
		from.AddHeld(slots.Resource(r), -held)
		e.group.AddHeld(slots.Resource(r), held)
	}
	e.item.Remove()
	if e.async != nil {
		e.async.item.Remove()
	}
	from.Leave()
}
