package shares

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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

// Allocator is the Sluice operator's side of the protocol. All that a successor needs to keep the
// sums is in the reports.
type Allocator struct {
	name string
	// sent holds the writes that may have been stored, or may yet be, and that the reports do not show.
	sent map[types.UID]*unconfirmed
	// readers are the reports whose process has been seen to read its status.
	readers sets.Set[types.UID]
	// firstSeen says when each sum was first claimed.
	firstSeen map[v1alpha1.BudgetSum]time.Time
	// ungrantedSince says since when some of a sum has been held without a grant. It is kept for the
	// sum, so that a new report does not start it again.
	ungrantedSince map[v1alpha1.BudgetSum]time.Time
	// stalledSince says when each stall was first seen.
	stalledSince map[stall]time.Time
	// overdue holds the processes that have not acknowledged their shares.
	overdue map[types.UID]overdue
}

// unconfirmed is the most that was sent for each sum, on one version of a report.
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
// The policies are the valid ones. The reports must be all that existed at one moment, in a steady
// order, as one watch gives them; that moment may be long past, but not before that of the last call.
func (al *Allocator) Plan(now time.Time, policies []*policy.Policy, reports []*v1alpha1.ConcurrencyReport) []Write {
	al.observe(reports)
	al.noteOverdue(now, reports)
	entries := make([][]*entry, len(reports))
	for i, report := range reports {
		entries[i] = al.entriesOf(report)
	}
	applying := slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return !p.Applies(now) })
	pools := newPools(slices.Concat(entries...), applying)
	for _, ofOneProcess := range entries {
		linkOverlaps(ofOneProcess)
	}
	al.applyDeadlines(now, pools, reports)
	al.reserveForStalled(now, entries)
	allocate(now, pools)

	var writes []Write
	for i, report := range reports {
		if u := al.sent[report.UID]; !Involved(report) || (u != nil && now.Sub(u.at) < resendAfter) {
			continue
		}
		if status, changed := al.answer(now, report, entries[i]); changed {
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

// observe forgets the writes that the reports show or rule out, and notes who reads their status.
func (al *Allocator) observe(reports []*v1alpha1.ConcurrencyReport) {
	sent := map[types.UID]*unconfirmed{}
	readers := sets.New[types.UID]()
	for _, report := range reports {
		if u := al.sent[report.UID]; u != nil && u.resourceVersion == report.ResourceVersion {
			sent[report.UID] = u
		}
		acknowledges := report.Status.Revision != "" && report.Status.Revision == report.Spec.ClusterBudgets.Acknowledged
		hasShare := slices.ContainsFunc(report.Status.Shares, func(share v1alpha1.BudgetShare) bool { return share.Amount > 0 })
		if acknowledges || hasShare || al.readers.Has(report.UID) {
			readers.Insert(report.UID)
		}
	}
	al.sent = sent
	al.readers = readers
}

// entriesOf returns an entry for each sum that the report claims or has a share of.
func (al *Allocator) entriesOf(report *v1alpha1.ConcurrencyReport) []*entry {
	spec := &report.Spec.ClusterBudgets
	status := &report.Status
	var entries []*entry
	add := func(sum v1alpha1.BudgetSum) {
		if slices.ContainsFunc(entries, func(e *entry) bool { return e.share.BudgetSum == sum }) {
			return
		}
		e := &entry{report: report, share: shareOf(sum, status), readsStatus: al.readers.Has(report.UID)}
		e.claim, _ = claimOn(sum, spec)
		e.mayRise = e.readsStatus && status.Allocator == al.name && !specIsStale(report)
		e.counted = countedUse(sum, spec, status)
		e.granted = max(e.share.Amount, e.share.Reserved)
		if u := al.sent[report.UID]; u != nil {
			e.counted = max(e.counted, u.amounts[sum])
			e.granted = max(e.granted, u.amounts[sum])
		}
		e.wanted = e.claim.Wanted
		if !e.readsStatus && e.claim.State == v1alpha1.ClaimNoAnswer {
			// Leave room for what it runs all the same, and no more.
			e.wanted = e.claim.Held
		}
		entries = append(entries, e)
	}
	for _, claim := range spec.Claims {
		add(claim.BudgetSum)
	}
	for _, share := range status.Shares {
		add(share.BudgetSum)
	}
	return entries
}

// applyDeadlines holds a new sum back until its claims are in, and stops counting in full what has
// been held without a grant for too long.
func (al *Allocator) applyDeadlines(now time.Time, pools []*pool, reports []*v1alpha1.ConcurrencyReport) {
	firstSeen := map[v1alpha1.BudgetSum]time.Time{}
	ungrantedSince := map[v1alpha1.BudgetSum]time.Time{}
	for _, p := range pools {
		firstSeen[p.sum] = cmp.Or(al.firstSeen[p.sum], now)
		otherAllocator := slices.ContainsFunc(p.entries, func(e *entry) bool {
			return e.report.Status.Allocator != "" && e.report.Status.Allocator != al.name
		})
		p.uncertain = otherAllocator || (now.Sub(firstSeen[p.sum]) < firstClaimWait && p.lacksClaims(reports))

		if slices.ContainsFunc(p.entries, (*entry).holdsUngranted) {
			ungrantedSince[p.sum] = cmp.Or(al.ungrantedSince[p.sum], now)
			// The mark in a status carries an earlier leader's finding over.
			marked := slices.ContainsFunc(p.entries, func(e *entry) bool { return e.holdsUngranted() && e.share.Ungranted })
			if marked || now.Sub(ungrantedSince[p.sum]) >= ungrantedGrace {
				p.discountUngranted()
			}
		}
	}
	al.firstSeen = firstSeen
	al.ungrantedSince = ungrantedSince
}

// answer returns the status that the report should have, and whether that is worth a write.
func (al *Allocator) answer(
	now time.Time, report *v1alpha1.ConcurrencyReport, entries []*entry,
) (status v1alpha1.ConcurrencyReportStatus, changed bool) {
	old := &report.Status
	status = *old
	status.Allocator = al.name
	if specIsStale(report) {
		return status, old.Allocator != al.name
	}

	status.Request = report.Spec.ClusterBudgets.Request
	status.Unresponsive = al.isUnresponsive(now, report, entries)
	var shares []v1alpha1.BudgetShare
	for _, e := range entries {
		if e.claim.BudgetSum == e.pool.sum {
			shares = append(shares, e.nextShare(now))
		}
	}
	if !slices.EqualFunc(shares, old.Shares, func(a, b v1alpha1.BudgetShare) bool {
		return a.BudgetSum == b.BudgetSum && a.Amount == b.Amount && a.Limit == b.Limit && a.Ungranted == b.Ungranted
	}) {
		// Only one write can follow a resourceVersion, so no two revisions are the same.
		status.Shares = shares
		status.Revision = report.ResourceVersion
	}
	changed = status.Allocator != old.Allocator || status.Request != old.Request ||
		status.Revision != old.Revision || status.Unresponsive != old.Unresponsive
	return status, changed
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
