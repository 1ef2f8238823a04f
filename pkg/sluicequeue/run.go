package sluicequeue

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
)

// Run starts the workers of a queue from [New], and more of them when a policy allows more and keys
// wait. It returns at once. Without a policy, that many keys are worked on at a time.
//
// Each worker calls process until it returns false, as under wait.UntilWithContext: it begins again a
// second later unless the context is done or the queue has shut down, and a panic goes to client-go's
// handlers and ends the program. process is to call Get once, and Done for its key.
//
// The result waits until every worker has ended.
func Run[T comparable](
	ctx context.Context, q workqueue.TypedRateLimitingInterface[T], workers int, process func(context.Context) bool,
) (wait func()) {
	var all sync.WaitGroup
	start := func(count int) {
		for range count {
			all.Go(func() { work(ctx, process, q.ShuttingDown) })
		}
	}
	if governed, ok := q.(*queue[T]); ok && workers > 0 {
		total := governed.member.addRun(ctx, workers)
		governed.keys.SetWorkers(total, start)
	}
	start(workers)
	return all.Wait
}

func work(ctx context.Context, process func(context.Context) bool, shuttingDown func() bool) {
	life, end := context.WithCancel(ctx)
	defer end()
	wait.UntilWithContext(life, func(context.Context) {
		for process(ctx) {
			// The work is in the condition.
		}
		if shuttingDown() {
			end()
		}
	}, time.Second)
}
