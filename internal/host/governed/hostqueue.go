package governed

import (
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sluice/sluice/internal/host/workers"
	"github.com/sluice/sluice/internal/limiter"
)

// hostQueue is the queue as the controller itself and its event handlers see it.
type hostQueue[K comparable] struct {
	*limiter.Queue[K]

	controller  *Controller[K]
	name        string
	start, stop sync.Once
}

var _ priorityqueue.PriorityQueue[string] = (*hostQueue[string])(nil)

func (q *hostQueue[K]) AddWithOpts(options priorityqueue.AddOpts, keys ...K) {
	q.Queue.AddWithOpts(workers.AddOpts(options), keys...)
}

// GetWithPriority holds the controller's own workers until the extra ones have finished, because
// its own are all that the controller, and so the manager, waits for.
func (q *hostQueue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	// A controller starts its workers when its caches have synced.
	q.start.Do(q.controller.sourcesStarted)
	key, priority, shutdown = q.Queue.GetWithPriority()
	if shutdown {
		<-q.controller.stopped
	}
	return key, priority, shutdown
}

func (q *hostQueue[K]) Done(key K) {
	if !q.controller.reconciled.Load() {
		q.controller.agent.Fail(fmt.Errorf("controller %q: %w", q.name, errReconcilerUnused))
	}
	q.Queue.Done(key)
}

func (q *hostQueue[K]) ShutDown() {
	q.Queue.ShutDown()
	q.stop.Do(func() {
		go func() {
			defer close(q.controller.stopped)
			q.controller.stopOrder.wait()
			q.controller.pool.Stop()
			q.Queue.ShutDownWithDrain()
			q.controller.objects.Load().close()
			q.controller.agent.Leave(q.controller)
			q.controller.Release()
		}()
	})
}

func (q *hostQueue[K]) ShutDownWithDrain() {
	q.ShutDown()
	<-q.controller.stopped
}
