package upjet

import (
	"context"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/pkg/sluice"
)

// A call is a Terraform call from just before its start to the end of its callback. Upjet's
// callback carries only a name, so a name has one call at a time, even across recreated objects.
type call struct {
	uid    types.UID
	change change
	permit *sluice.Permit
	cli    bool
	// recorder is nil for a delete.
	recorder *recorder
	// values has those of the reconcile that started the call, and never ends. With them, a write
	// counts towards the controller's apiRateLimit, and does not wait for it.
	values context.Context
	// launched is closed when the reconcile that started the call has written all it has to write.
	launched chan struct{}
}

// delaysDeleteOf tells whether the resource has been deleted while another kind of call runs.
func (c *call) delaysDeleteOf(mg resource.Managed) bool {
	return meta.WasDeleted(mg) && c.change != changeDelete
}

// An outcome is the end of a call that a reconcile still has to know of: a failure, or a success
// that the callback could not write.
type outcome struct {
	uid types.UID
	err error
}

// ledger holds a kind's calls and outcomes. Its zero value is empty.
type ledger struct {
	mu       sync.Mutex
	calls    map[types.NamespacedName]*call
	outcomes map[types.NamespacedName]*outcome
}

// lookUp returns the name's running call and its last outcome, either of which may be nil.
func (l *ledger) lookUp(name types.NamespacedName) (*call, *outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls[name], l.outcomes[name]
}

func (l *ledger) lastOutcome(name types.NamespacedName) *outcome {
	_, last := l.lookUp(name)
	return last
}

func (l *ledger) begin(name types.NamespacedName, c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls == nil {
		l.calls = map[types.NamespacedName]*call{}
	}
	l.calls[name] = c
}

// end frees the name for its next call.
func (l *ledger) end(name types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.calls, name)
}

func (l *ledger) record(name types.NamespacedName, o *outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outcomes == nil {
		l.outcomes = map[types.NamespacedName]*outcome{}
	}
	l.outcomes[name] = o
}

// forget drops an outcome, unless a newer one has taken its place.
func (l *ledger) forget(name types.NamespacedName, o *outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outcomes[name] == o {
		delete(l.outcomes, name)
	}
}
