package workers

import (
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sluice/sluice/internal/limiter"
)

// AddOpts turns controller-runtime's options into the scheduler's, which cannot import them.
func AddOpts(options priorityqueue.AddOpts) limiter.AddOpts {
	return limiter.AddOpts{After: options.After, RateLimited: options.RateLimited, Priority: options.Priority}
}

// batchQueue is a batch's queue in the form of controller-runtime's priority queue.
type batchQueue[K comparable] struct{ *limiter.WorkerBatch[K] }

var _ priorityqueue.PriorityQueue[string] = batchQueue[string]{}

func (q batchQueue[K]) AddWithOpts(options priorityqueue.AddOpts, keys ...K) {
	q.WorkerBatch.AddWithOpts(AddOpts(options), keys...)
}
