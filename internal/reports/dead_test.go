package reports

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
)

// life is one process. Its times are seconds on the API server's clock, and its own is ahead by skew.
type life struct {
	namespace, container, lease string
	since, lastWrite, skew      int64
}

func (l life) report() *v1alpha1.ConcurrencyReport {
	report := &v1alpha1.ConcurrencyReport{}
	report.Namespace = l.namespace
	report.ManagedFields = []metav1.ManagedFieldsEntry{
		{Manager: "manager", Subresource: "status", Time: &metav1.Time{Time: time.Unix(9999, 0)}},
		{Manager: FieldManager, Time: &metav1.Time{Time: time.Unix(l.lastWrite, 0)}},
	}
	report.Spec.ReportedAt = metav1.Unix(l.lastWrite+l.skew, 0)
	report.Spec.Container = v1alpha1.Tenure{Name: l.container, Since: metav1.Unix(l.since+l.skew, 0)}
	report.Spec.Lease = v1alpha1.Tenure{Name: l.lease, Since: metav1.Unix(l.since+l.skew, 0)}
	return report
}

func TestAProcessIsDeadOnceALaterOneHasItsLeaseOrItsContainer(t *testing.T) {
	for name, c := range map[string]struct {
		first, second life
		firstIsDead   bool
	}{
		"a new leader":                {life{lease: "a/b", lastWrite: 50}, life{lease: "a/b", since: 65, lastWrite: 65}, true},
		"a restart within a second":   {life{container: "c", lastWrite: 50}, life{container: "c", since: 50, lastWrite: 51}, true},
		"an old clock that is ahead":  {life{lease: "a/b", lastWrite: 50, skew: 3600}, life{lease: "a/b", since: 65, lastWrite: 70}, true},
		"a new clock that is ahead":   {life{lease: "a/b", lastWrite: 50}, life{lease: "a/b", since: 65, lastWrite: 70, skew: 3600}, true},
		"shards with their own lease": {life{lease: "a/b", lastWrite: 50}, life{lease: "a/c", since: 65, lastWrite: 65}, false},
		"libraries that say nothing":  {life{lastWrite: 50}, life{since: 65, lastWrite: 65}, false},
		"two managers of one process": {life{container: "c"}, life{container: "c", since: 1, lastWrite: 9, skew: -1}, false},
		"one that has written since":  {life{container: "c", lastWrite: 90}, life{container: "c", since: 65, lastWrite: 65}, false},
		"another namespace":           {life{lease: "a/b", lastWrite: 50}, life{namespace: "x", lease: "a/b", since: 65, lastWrite: 65}, false},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := c.first.report(), c.second.report()
			want := map[*v1alpha1.ConcurrencyReport]*v1alpha1.ConcurrencyReport{}
			if c.firstIsDead {
				want[first] = second
			}
			NewWithT(t).Expect(Replaced([]*v1alpha1.ConcurrencyReport{first, second})).To(Equal(want))
			NewWithT(t).Expect(Replaced([]*v1alpha1.ConcurrencyReport{second, first})).To(Equal(want))
		})
	}
}

func TestAClockThatWasSetBackDoesNotLetADeadProcessReplaceItsSuccessor(t *testing.T) {
	dead := life{lease: "a/b", lastWrite: 50}.report()
	dead.Spec.ReportedAt = metav1.NewTime(dead.Spec.ReportedAt.Add(-time.Hour))
	live := life{lease: "a/b", since: 65, lastWrite: 90}.report()

	successors := Replaced([]*v1alpha1.ConcurrencyReport{dead, live})

	g := NewWithT(t)
	g.Expect(successors[live]).To(BeNil())
	g.Expect(successors[dead]).To(BeIdenticalTo(live))
}
