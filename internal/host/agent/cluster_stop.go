package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// reconcileStopTimeout is as long as a manager waits for its controllers by default.
	reconcileStopTimeout = 30 * time.Second
	reconcileStopPoll    = 20 * time.Millisecond
)

// removeReport gives up the process's shares too, so it must not happen while work runs under them.
// The scheduler has stopped, so no more will start.
func (a *Agent) removeReport(ctx context.Context) {
	remove := func() {
		var reconciles, calls int
		// A timeout shows in the counts, so the error is not needed.
		_ = wait.PollUntilContextTimeout(ctx, reconcileStopPoll, reconcileStopTimeout, true, func(context.Context) (bool, error) {
			reconciles, calls = a.cluster.running()
			return reconciles == 0, nil
		})
		if reconciles+calls > 0 {
			a.log.Info("Leaving the report for the Sluice operator to remove, because work under a cluster budget has not ended")
			return
		}
		a.reporter.remove(ctx)
	}
	if reconciles, _ := a.cluster.running(); reconciles > 0 && isClosed(a.elected) && !isClosed(a.leaseEnded) {
		// The manager cancels those reconciles only after the agent has returned.
		a.lateRemoval <- remove
		return
	}
	remove()
}

// finishRemoval is called as the manager stops the controllers that need its lease.
func (a *Agent) finishRemoval() {
	select {
	case remove := <-a.lateRemoval:
		remove()
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
