// Package source gets readings of operators' metrics: from saved pages, a URL, pods or Prometheus.
package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

// Process is the readings of one process of an operator.
type Process struct {
	reading.Interval

	// Name tells the user which process it is. Namespace and Operator are empty if they are unknown.
	Namespace, Operator, Name string
	// Cluster is empty unless the source may hold several, and so others than the kubeconfig's.
	Cluster string
	// Pod is nil unless the readings came through a port-forward.
	Pod *corev1.Pod
}

// Observer is how a source keeps its user informed.
type Observer interface {
	// Wait lets the time between two readings pass.
	Wait(ctx context.Context, duration time.Duration) error
	// Warn tells of a process that is left out.
	Warn(format string, args ...any)
}

var (
	errStandby = errors.New("it is a standby, which runs no controller until it holds the leader lease; inspect the leader, or give deploy/NAME to have it found")

	errNoQueues = errors.New("it has no workqueue_* or controller_runtime_* series; " +
		"check that it is the operator's own metrics page and that its controllers have started (some operators rename these series, or serve none)")
)

// usable says why a reading has nothing to diagnose, or returns nil.
func usable(r *reading.Reading) error {
	switch {
	case len(r.Controllers()) > 0:
		return nil
	case r.Standby():
		return errStandby
	}
	return errNoQueues
}

// timed is a reading of a live process, and when it was taken.
type timed struct {
	*reading.Reading

	at time.Time
}

// setReadings takes two readings of a live process, if they can be compared.
func (p *Process) setReadings(before, after timed) error {
	if err := after.Follows(before.Reading); err != nil {
		return fmt.Errorf("%w; run inspect again", err)
	}
	p.Before = before.Reading
	p.After = after.Reading
	p.Span = after.at.Sub(before.at)
	return usable(p.After)
}
