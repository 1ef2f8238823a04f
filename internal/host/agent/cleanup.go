package agent

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"
)

const (
	// abandonedAfter is the silence after which a report is taken for a dead process's. It is longer
	// than the Sluice operator's default, so that where one runs, it removes them first.
	abandonedAfter  = 5 * time.Minute
	cleanupInterval = 10 * time.Minute
)

// cleanUpReports removes the reports that dead processes have left in this process's namespace, at
// once and then at intervals. Without a Sluice operator, each crash would leave one for ever.
func (a *Agent) cleanUpReports(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		removed, err := removeAbandoned(ctx, a.clients.reportMetadata)
		if removed > 0 {
			a.log.Info("Removed the reports of processes that have died", "count", removed)
		}
		if err != nil {
			// The reporter logs the same causes, with their fixes.
			a.log.V(1).Info("Cannot remove the reports of processes that have died", "cause", err.Error())
		}
	}, cleanupInterval)
}

// removeAbandoned measures silence from the newest write in the namespace, by the API server's
// clock. So neither a wrong local clock nor an outage makes all the reports look old.
func removeAbandoned(ctx context.Context, client metadata.ResourceInterface) (removed int, err error) {
	type report struct {
		name, resourceVersion string
		writtenAt             time.Time
	}
	var candidates []report
	var newest time.Time
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		writtenAt, hasStatus := lastWrite(object)
		if writtenAt.After(newest) {
			newest = writtenAt
		}
		// A report with a status may hold shares of a cluster budget. Only the Sluice operator frees those.
		if !writtenAt.IsZero() && !hasStatus {
			candidates = append(candidates, report{object.Name, object.ResourceVersion, writtenAt})
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	for _, r := range candidates {
		if newest.Sub(r.writtenAt) < abandonedAfter {
			continue
		}
		// The precondition spares a report that has been written since the list.
		switch err := client.Delete(ctx, r.name, *metav1.NewRVDeletionPrecondition(r.resourceVersion)); {
		case err == nil:
			removed++
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			return removed, err
		}
	}
	return removed, nil
}

// lastWrite returns when the library last wrote a report, or zero if it never has.
func lastWrite(report *metav1.PartialObjectMetadata) (at time.Time, hasStatus bool) {
	for _, entry := range report.ManagedFields {
		if entry.Manager == fieldManager && entry.Time != nil {
			at = entry.Time.Time
		}
		hasStatus = hasStatus || entry.Subresource == "status"
	}
	return at, hasStatus
}
