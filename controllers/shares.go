package controllers

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/shares"
)

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports/status,verbs=patch

const (
	shareWriters = 8
	// shareRound bounds the writes of one plan. Those that it cuts off are planned again.
	shareRound = 5 * time.Second
	// shareErrorGap keeps a lasting failure from filling the log.
	shareErrorGap = time.Minute
)

// shareWriter writes each process's shares of the cluster budgets into its report's status.
type shareWriter struct {
	client    client.Client
	inventory *inventory.Inventory
	loggedAt  time.Time
}

// Start implements manager.Runnable.
func (w *shareWriter) Start(ctx context.Context) error {
	allocator := shares.NewAllocator(rand.String(16))
	changes := w.inventory.Subscribe()
	for {
		var reports []*v1alpha1.ConcurrencyReport
		if w.inventory.Synced() {
			reports = inventory.Objects(w.inventory.Reports())
		}
		w.writeAll(ctx, allocator.Plan(time.Now(), inventory.Valid(w.inventory.Policies()), reports))

		// The inventory tells of a new claim, but not of demand, and turns end by the clock.
		var again <-chan time.Time
		wake := changes
		if slices.ContainsFunc(reports, shares.Involved) {
			again = time.After(shares.PlanInterval)
			wake = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-again:
		}
	}
}

func (w *shareWriter) writeAll(ctx context.Context, writes []shares.Write) {
	round, cancel := context.WithTimeout(ctx, shareRound)
	defer cancel()
	errs := make([]error, len(writes))
	workqueue.ParallelizeUntil(round, shareWriters, len(writes), func(i int) { errs[i] = w.write(round, &writes[i]) })

	for i, err := range errs {
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil && time.Since(w.loggedAt) > shareErrorGap {
			w.loggedAt = time.Now()
			log.FromContext(ctx).WithName("shares").Error(err, "Could not write a process's shares, and will keep trying",
				"report", client.ObjectKeyFromObject(writes[i].Report))
		}
	}
}

func (w *shareWriter) write(ctx context.Context, write *shares.Write) error {
	before := &v1alpha1.ConcurrencyReport{
		ObjectMeta: metav1.ObjectMeta{Namespace: write.Report.Namespace, Name: write.Report.Name, ResourceVersion: write.Report.ResourceVersion},
		Status:     write.Report.Status,
	}
	after := before.DeepCopy()
	after.Status = *write.Status.DeepCopy()
	return w.client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
