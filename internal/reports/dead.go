package reports

import (
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// FieldManager is the name under which a process writes its report.
	FieldManager = "sluice-agent"

	// rounding allows for times that are stored in whole seconds.
	rounding = 2 * time.Second
)

// LastWrite returns when a report's process last wrote it, by the API server's clock. For a report
// that the library did not write, it returns the time that the report gives.
func LastWrite(report *v1alpha1.ConcurrencyReport) time.Time {
	for _, entry := range report.ManagedFields {
		if entry.Manager == FieldManager && entry.Time != nil {
			return entry.Time.Time
		}
	}
	return report.Spec.ReportedAt.Time
}

// Replaced maps the reports of dead processes to those of their successors. A process is dead if a
// later one has its lease or its container, and it has written nothing since. So a process that was
// wrongly taken for dead counts again with its next write.
//
// Only reports of one namespace are compared, because a process may write no others.
func Replaced(all []*v1alpha1.ConcurrencyReport) map[*v1alpha1.ConcurrencyReport]*v1alpha1.ConcurrencyReport {
	successors := map[*v1alpha1.ConcurrencyReport]*v1alpha1.ConcurrencyReport{}
	holders := map[place][]holder{}
	for _, report := range all {
		for _, tenure := range []v1alpha1.Tenure{report.Spec.Container, report.Spec.Lease} {
			if tenure.Name != "" {
				at := place{report.Namespace, tenure.Name}
				holders[at] = append(holders[at], holder{report, tenure.Since.Time})
			}
		}
	}
	for _, rivals := range holders {
		latest := rivals[0]
		for _, h := range rivals {
			if h.sinceOnServer().After(latest.sinceOnServer()) {
				latest = h
			}
		}
		for _, h := range rivals {
			if latest.replaces(h) {
				successors[h.report] = latest.report
			}
		}
	}
	return successors
}

// place is a lease or a container.
type place struct{ namespace, name string }

// holder is a process that says that it has a place.
type holder struct {
	report *v1alpha1.ConcurrencyReport
	// since is by the process's clock.
	since time.Time
}

// sinceOnServer goes by the API server's clock, because those of two nodes may differ.
func (h holder) sinceOnServer() time.Time {
	// A clock that was set back would put the start in the future, after that of any successor.
	held := max(h.report.Spec.ReportedAt.Sub(h.since), 0)
	return LastWrite(h.report).Add(-held)
}

func (h holder) replaces(other holder) bool {
	// The managers of one process have its container together.
	if h.since.Equal(other.since) {
		return false
	}
	return h.sinceOnServer().After(other.sinceOnServer()) && !LastWrite(other.report).After(h.sinceOnServer().Add(rounding))
}
