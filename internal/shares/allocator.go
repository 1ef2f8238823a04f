package shares

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// PlanInterval is how often an Allocator should plan while there are claims.
	PlanInterval = 200 * time.Millisecond
	// resendAfter is how long a write has to show in the reports before it is planned anew.
	resendAfter = time.Second
	// firstClaimWait is how long a new sum waits for the matching processes to say what they are running.
	firstClaimWait = 5 * time.Second
)

// Allocator is the operator's side. All that a successor needs is in the reports.
type Allocator struct {
	name string
	// sent holds the writes that may have landed, or may yet, and that the reports do not show.
	sent map[types.UID]*unconfirmed
	// firstSeen says when each sum was first claimed.
	firstSeen map[v1alpha1.BudgetSum]time.Time
}

type unconfirmed struct {
	resourceVersion string
	at              time.Time
	amounts         map[v1alpha1.BudgetSum]int64
}

// Write is a status to store, on condition that the report still has the same resourceVersion.
type Write struct {
	Report *v1alpha1.ConcurrencyReport
	Status v1alpha1.ConcurrencyReportStatus
}

// NewAllocator takes a name that no other allocator has had.
func NewAllocator(name string) *Allocator {
	return &Allocator{name: name}
}

// Involved reports whether an Allocator has anything to do with the report.
func Involved(report *v1alpha1.ConcurrencyReport) bool {
	return len(report.Spec.ClusterBudgets.Claims) > 0 || len(report.Status.Shares) > 0
}

// Plan returns the writes to make now. They may be made in any order, late or never.
//
// The policies are those in force. The reports must be all that existed at one moment, in a steady
// order, as one watch gives them; that moment may be long past, but not before that of the last call.
func (al *Allocator) Plan(now time.Time, policies []*policy.Policy, reports []*v1alpha1.ConcurrencyReport) []Write {
	sent := map[types.UID]*unconfirmed{}
	for _, report := range reports {
		if u := al.sent[report.UID]; u != nil && u.resourceVersion == report.ResourceVersion {
			sent[report.UID] = u
		}
	}
	al.sent = sent

	pools := al.open(reports)
	policyOf := setLimits(pools, policies)
	firstSeen := make(map[v1alpha1.BudgetSum]time.Time, len(pools))
	next := map[*v1alpha1.ConcurrencyReport]map[v1alpha1.BudgetSum]v1alpha1.BudgetShare{}
	for sum, l := range pools {
		seen, known := al.firstSeen[sum]
		if !known {
			seen = now
		}
		firstSeen[sum] = seen
		l.uncertain = l.uncertain || (now.Sub(seen) < firstClaimWait && l.lacksClaims(policyOf[sum], reports))
		l.allocate(now)
		for _, e := range l.entries {
			if next[e.report] == nil {
				next[e.report] = map[v1alpha1.BudgetSum]v1alpha1.BudgetShare{}
			}
			next[e.report][sum] = l.nextShare(e, now)
		}
	}
	al.firstSeen = firstSeen

	var writes []Write
	for _, report := range reports {
		if u := sent[report.UID]; !Involved(report) || (u != nil && now.Sub(u.at) < resendAfter) {
			continue
		}
		if status, changed := al.answer(report, next[report]); changed {
			al.remember(report, &status, now)
			writes = append(writes, Write{report, status})
		}
	}
	return writes
}

// specIsStale reports whether a late write of the process has replaced a newer one.
func specIsStale(report *v1alpha1.ConcurrencyReport) bool {
	return report.Spec.ClusterBudgets.Request < report.Status.Request
}

// open returns a pool for each sum that a report claims or has a share of, with the lowest limit claimed.
func (al *Allocator) open(reports []*v1alpha1.ConcurrencyReport) map[v1alpha1.BudgetSum]*pool {
	pools := map[v1alpha1.BudgetSum]*pool{}
	enter := func(report *v1alpha1.ConcurrencyReport, sum v1alpha1.BudgetSum) {
		l := pools[sum]
		if l == nil {
			l = &pool{sum: sum, limit: maxAmount}
			pools[sum] = l
		} else if l.entries[len(l.entries)-1].report == report {
			return
		}
		spec, status := &report.Spec.ClusterBudgets, &report.Status
		e := &entry{report: report, counted: countedUse(sum, spec, status), readsStatus: spec.Acknowledged != ""}
		e.mayRise = e.readsStatus && status.Allocator == al.name && !specIsStale(report)
		e.share = shareOf(sum, status)
		var claimed bool
		if e.claim, claimed = claimOn(sum, spec); claimed {
			l.limit = min(l.limit, e.claim.Limit)
		}
		if u := al.sent[report.UID]; u != nil {
			e.counted = max(e.counted, u.amounts[sum])
		}
		l.entries = append(l.entries, e)
		l.uncertain = l.uncertain || (status.Allocator != "" && status.Allocator != al.name)
	}
	for _, report := range reports {
		for _, claim := range report.Spec.ClusterBudgets.Claims {
			enter(report, claim.BudgetSum)
		}
		for _, share := range report.Status.Shares {
			enter(report, share.BudgetSum)
		}
	}
	return pools
}

// setLimits gives each pool the limit of its strongest policy, so that a dead process's old claim
// cannot hold up an edit. A sum without one is that of a policy's last usable generation.
func setLimits(pools map[v1alpha1.BudgetSum]*pool, policies []*policy.Policy) map[v1alpha1.BudgetSum]*policy.Policy {
	policyOf := map[v1alpha1.BudgetSum]*policy.Policy{}
	for _, p := range policies {
		for _, limit := range LimitsOf(p) {
			if l, rival := pools[limit.BudgetSum], policyOf[limit.BudgetSum]; l != nil && (rival == nil || policy.Compare(p, rival) < 0) {
				l.limit, policyOf[limit.BudgetSum] = limit.Amount, p
			}
		}
	}
	return policyOf
}

// lacksClaims reports whether a sum that has not been handed out yet may have more claims to come.
func (l *pool) lacksClaims(p *policy.Policy, reports []*v1alpha1.ConcurrencyReport) bool {
	if slices.ContainsFunc(l.entries, func(e *entry) bool { return e.share.Amount > 0 }) {
		return false
	}
	return p == nil || slices.ContainsFunc(reports, func(report *v1alpha1.ConcurrencyReport) bool {
		_, claimed := claimOn(l.sum, &report.Spec.ClusterBudgets)
		return !claimed && slices.ContainsFunc(report.Spec.Controllers, func(c v1alpha1.ControllerReport) bool {
			controller := policy.ControllerOf(report, &c)
			return policy.Matches(&p.Spec.Target, &controller)
		})
	})
}

func (l *pool) nextShare(e *entry, now time.Time) v1alpha1.BudgetShare {
	share := v1alpha1.BudgetShare{BudgetSum: l.sum, Amount: e.next, Limit: l.limit, Since: e.share.Since}
	if e.counted > e.next {
		share.Reserved = e.counted
	}
	if e.next != e.share.Amount || share.Since.IsZero() {
		share.Since = metav1.NewTime(now.Truncate(time.Second))
	}
	return share
}

// answer returns the status that the report should have, and whether that is worth a write.
func (al *Allocator) answer(
	report *v1alpha1.ConcurrencyReport, next map[v1alpha1.BudgetSum]v1alpha1.BudgetShare,
) (status v1alpha1.ConcurrencyReportStatus, changed bool) {
	old := &report.Status
	status = *old
	status.Allocator = al.name
	if specIsStale(report) {
		return status, old.Allocator != al.name
	}

	status.Request = report.Spec.ClusterBudgets.Request
	var shares []v1alpha1.BudgetShare
	for _, claim := range report.Spec.ClusterBudgets.Claims {
		shares = append(shares, next[claim.BudgetSum])
	}
	if !slices.EqualFunc(shares, old.Shares, func(a, b v1alpha1.BudgetShare) bool {
		return a.BudgetSum == b.BudgetSum && a.Amount == b.Amount && a.Limit == b.Limit
	}) {
		// Only one write can follow a resourceVersion, so no two revisions are the same.
		status.Shares, status.Revision = shares, report.ResourceVersion
	}
	return status, status.Allocator != old.Allocator || status.Request != old.Request || status.Revision != old.Revision
}

func (al *Allocator) remember(report *v1alpha1.ConcurrencyReport, status *v1alpha1.ConcurrencyReportStatus, now time.Time) {
	u := al.sent[report.UID]
	if u == nil {
		u = &unconfirmed{resourceVersion: report.ResourceVersion, amounts: map[v1alpha1.BudgetSum]int64{}}
		al.sent[report.UID] = u
	}
	u.at = now
	for _, share := range status.Shares {
		u.amounts[share.BudgetSum] = max(u.amounts[share.BudgetSum], share.Amount)
	}
}
