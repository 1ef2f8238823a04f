package controllers

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/reports"
)

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports,verbs=delete

// liveReports is the part of the inventory that knows which processes are alive.
type liveReports interface {
	Reports() []*inventory.Report
	Silence(*inventory.Report) time.Duration
	RestartSilence()
	Subscribe() <-chan struct{}
}

// reportExpirer removes the reports of processes that ended without removing their own.
type reportExpirer struct {
	client  client.Writer
	reports liveReports
	expiry  time.Duration
}

// Start implements manager.Runnable.
func (e *reportExpirer) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("report-expiry"))
	// A watch stays open while etcd refuses writes. Holding the lease shows that writes work.
	e.reports.RestartSilence()
	changes := e.reports.Subscribe()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		case <-time.After(e.sweep(ctx)):
		}
	}
}

// sweep removes what has expired or been replaced, and returns how soon the next report could expire.
func (e *reportExpirer) sweep(ctx context.Context) time.Duration {
	next := e.expiry
	all := e.reports.Reports()
	successors := reports.Replaced(inventory.Objects(all))
	for _, report := range all {
		successor := successors[report.ConcurrencyReport]
		if left := e.expiry - e.reports.Silence(report); left > 0 && successor == nil {
			next = min(next, left)
			continue
		}
		logger := log.FromContext(ctx).WithValues("report", client.ObjectKeyFromObject(report), "operator", report.Spec.Operator)
		// The precondition spares a report whose latest write the watch has not delivered.
		err := e.client.Delete(ctx, report.DeepCopy(), client.Preconditions{ResourceVersion: &report.ResourceVersion})
		switch {
		case err == nil && successor != nil:
			logger.Info("Removed the report of a process that another has replaced", "successor", successor.Name)
		case err == nil:
			logger.Info("Removed a silent report")
		case apierrors.IsConflict(err):
			next = min(next, time.Second)
		case !apierrors.IsNotFound(err) && ctx.Err() == nil:
			logger.Error(err, "Could not remove the report of a dead process")
			// Whatever stops this write may be what silenced the processes.
			e.reports.RestartSilence()
		}
	}
	return next
}
