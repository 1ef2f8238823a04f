package governed

import (
	"context"
	"sync/atomic"
)

// stopOrder is a runnable that learns when the manager stops a controller with EnableWarmup. The
// manager shuts that controller's queue down first of all, and cancels its reconciles only later,
// with the other runnables that need the lease.
type stopOrder struct {
	warmup, leading atomic.Pointer[context.Context]
}

// Warmup gets the context that ends the controller's queue.
func (s *stopOrder) Warmup(ctx context.Context) error {
	s.warmup.Store(&ctx)
	return nil
}

// Start gets the context of the controller's own workers.
func (s *stopOrder) Start(ctx context.Context) error {
	s.leading.Store(&ctx)
	return nil
}

// wait returns when the controller's own workers are cancelled. Its queue has been shut down.
func (s *stopOrder) wait() {
	warmup := s.warmup.Load()
	leading := s.leading.Load()
	// An unmanaged controller can be stopped while the manager runs on.
	if warmup != nil && (*warmup).Err() != nil && leading != nil {
		<-(*leading).Done()
	}
}
