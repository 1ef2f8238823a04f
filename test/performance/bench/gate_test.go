package bench

import (
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// bareGate shows what the controller costs by itself, and so the most that any queue can gain. It is
// a list behind one mutex: it merges no duplicates and has no delays, priorities, limits or metrics.
type bareGate struct {
	// PriorityQueue is nil. No benchmark calls what the gate leaves out.
	priorityqueue.PriorityQueue[reconcile.Request]

	changed  *sync.Cond
	keys     []reconcile.Request
	shutDown bool
}

var behindBareGate = stock(controller.Options{
	MaxConcurrentReconciles: 16,
	NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) queue {
		return &bareGate{changed: sync.NewCond(&sync.Mutex{})}
	},
})

func (g *bareGate) Add(key reconcile.Request) {
	g.changed.L.Lock()
	defer g.changed.L.Unlock()
	g.keys = append(g.keys, key)
	g.changed.Signal()
}

func (g *bareGate) GetWithPriority() (key reconcile.Request, priority int, shutdown bool) {
	g.changed.L.Lock()
	defer g.changed.L.Unlock()
	for len(g.keys) == 0 && !g.shutDown {
		g.changed.Wait()
	}
	if !g.shutDown {
		key = g.keys[0]
		g.keys = g.keys[1:]
	}
	return key, 0, g.shutDown
}

func (g *bareGate) ShutDown() {
	g.changed.L.Lock()
	defer g.changed.L.Unlock()
	g.shutDown = true
	g.changed.Broadcast()
}

func (*bareGate) Forget(reconcile.Request) {}
func (*bareGate) Done(reconcile.Request)   {}
