package limiter

import "github.com/sluice/sluice/internal/limiter/slots"

// Facts are what a queue needs to know of the object behind a key.
type Facts struct {
	// Tenant is empty for the default tenant, which without tenancy has all keys.
	Tenant string
	// Revision changes with the object's spec and with its deletion. Zero means unknown.
	Revision uint32
}

// SetInspector has the queue ask for the Facts of each key that is added, and of those that it
// already holds. inspect is called without the lock. With nil, no key has any facts.
func (q *Queue[K]) SetInspector(inspect func(K) Facts) {
	q.scheduler.lock()
	defer q.unlock()
	q.inspector.Store(&inspect)
	q.beginUpdate()
	defer q.endUpdate()

	var batch []*entry[K]
	for e := range q.entries.Values() {
		if batch = append(batch, e); len(batch) == batchSize {
			q.reinspect(batch, inspect)
			batch = batch[:0]
		}
	}
	q.reinspect(batch, inspect)
}

// reinspect lets go of the lock while it calls inspect.
func (q *Queue[K]) reinspect(batch []*entry[K], inspect func(K) Facts) {
	facts := make([]Facts, len(batch))
	q.scheduler.unlock()
	for i := 0; inspect != nil && i < len(batch); i++ {
		facts[i] = inspect(batch[i].key)
	}
	q.scheduler.lock()
	for i, e := range batch {
		if e.phase == dropped {
			continue
		}
		if e.revision == 0 {
			e.revision = facts[i].Revision
		}
		q.moveToGroup(e, facts[i].Tenant)
		q.place(e)
	}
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

// regroup acts on the facts that come with an add.
func (q *Queue[K]) regroup(e *entry[K], facts Facts) {
	if facts.Tenant == e.group.Tenant || !e.holdsSlots() {
		q.moveToGroup(e, facts.Tenant)
		return
	}
	// Running work stays with the tenant that it was started for.
	next := facts.Tenant
	e.ensureTiming().nextTenant = &next
}

// moveToGroup gives the entry and its slots to another tenant. The caller places it afterwards.
func (q *Queue[K]) moveToGroup(e *entry[K], tenant string) {
	if e.timing != nil {
		e.timing.nextTenant = nil
	}
	from := e.group
	if from.Tenant == tenant {
		return
	}
	e.group = q.slots.Join(tenant)
	for r, held := range e.held() {
		from.Hold(slots.Resource(r), -held)
		e.group.Hold(slots.Resource(r), held)
	}
	e.item.Remove()
	if e.async != nil {
		e.async.item.Remove()
	}
	from.Leave()
}
