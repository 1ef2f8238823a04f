package shares

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// turn is how long a process keeps its slot while another has none, and how long a cut may take
	// before the others share out what is left without it.
	turn = 10 * time.Second
	// rateSteps is how finely a rate is divided. Any finer, and every change of demand would change
	// every share.
	rateSteps = 1000
)

// entry is one process's standing in one sum.
type entry struct {
	report  *v1alpha1.ConcurrencyReport
	claim   v1alpha1.BudgetClaim
	share   v1alpha1.BudgetShare
	counted int64
	// readsStatus is true once the process has acknowledged anything. One that cannot read its report
	// could never give a share back.
	readsStatus bool
	// mayRise is true if it hears, its report bears this allocator's name, and its claim is current.
	mayRise bool
	// rank is its place in the rotation, before the age of its share.
	rank rank
	// next is the outcome: the share that it is to have now.
	next int64
}

type rank int

const (
	inTurn rank = iota
	waiting
	pastTurn
	draining
)

// pool is the state of one sum.
type pool struct {
	sum     v1alpha1.BudgetSum
	limit   int64
	entries []*entry
	// uncertain is true if the entries may not tell all that is in use, so that none may rise.
	uncertain bool
}

// allocate sets each entry's next share: a cut at once, a raise as far as the sum has room.
func (p *pool) allocate(now time.Time) {
	free := p.limit
	for _, e := range p.entries {
		e.rank = p.rankOf(e, now)
		free -= e.counted
	}
	slices.SortStableFunc(p.entries, func(a, b *entry) int {
		byAge := a.share.Since.Compare(b.share.Since.Time)
		if a.rank != waiting {
			byAge = -byAge
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), byAge)
	})
	p.setTargets(p.limit, p.entries)
	p.skipSlowReleases(now, free < 0)

	floors, ceilings := make([]int64, len(p.entries)), make([]int64, len(p.entries))
	for i, e := range p.entries {
		if !e.mayRise || p.uncertain || free < 0 {
			e.next = min(e.next, e.share.Amount)
		}
		floors[i], ceilings[i] = min(e.next, e.counted), e.next
	}
	for i, amount := range fillEvenly(max(free, 0), floors, ceilings) {
		p.entries[i].next = amount
	}
}

// setTargets sets next to what the entries would have of the total if all of it were free.
func (p *pool) setTargets(total int64, entries []*entry) {
	unit := int64(1)
	if p.sum.Resource == v1alpha1.ResourceRate {
		steps := int64(rateSteps)
		for steps < 4*int64(len(p.entries)) {
			steps *= 2
		}
		unit = max(p.limit/steps, 1)
	}
	needs := make([]need, len(entries))
	for i, e := range entries {
		needs[i] = need{
			wanted:  (e.claim.Wanted + unit - 1) / unit,
			current: e.share.Amount / unit,
			standby: e.report.Spec.Role == v1alpha1.RoleStandby || e.claim.Limit == 0 || !e.readsStatus,
		}
		if !e.readsStatus && e.claim.State == v1alpha1.ClaimNoAnswer {
			// Leave room for what it runs all the same, and no more.
			needs[i].wanted = (e.claim.Held + unit - 1) / unit
		}
	}
	for i, units := range divide(max(total, 0)/unit, needs) {
		entries[i].next = units * unit
	}
}

// skipSlowReleases divides the sum again without what a dead process or long calls tie up. Else
// those who wait for just that part would wait while others are served. If the sum is overdrawn,
// as when it is new or lowered, whoever has too much starts nothing until it no longer is.
func (p *pool) skipSlowReleases(now time.Time, overdrawn bool) {
	rest := p.limit
	var others []*entry
	for _, e := range p.entries {
		cutLongAgo := e.share.Amount <= e.next && !within(turn, e.share.Since.Time, now)
		if e.counted <= e.next || (!overdrawn && !cutLongAgo) {
			others = append(others, e)
			continue
		}
		rest -= e.counted
		if overdrawn {
			e.next = 0
		}
	}
	if len(others) < len(p.entries) {
		p.setTargets(rest, others)
	}
}

func (p *pool) rankOf(e *entry, now time.Time) rank {
	switch {
	case e.share.Amount == 0 && e.counted > 0:
		return draining
	case e.share.Amount == 0:
		return waiting
	case within(turn, e.share.Since.Time, now), p.sum.Resource == v1alpha1.ResourceAsyncCalls && awaitsReconcile(e.report, now):
		return inTurn
	default:
		return pastTurn
	}
}

// awaitsReconcile reports whether the process waits for a turn at reconciling, or has only just got
// it. An async slot is of no use before then, and the two turns might otherwise never meet.
func awaitsReconcile(report *v1alpha1.ConcurrencyReport, now time.Time) bool {
	return slices.ContainsFunc(report.Spec.ClusterBudgets.Claims, func(claim v1alpha1.BudgetClaim) bool {
		if claim.Resource != v1alpha1.ResourceReconciles || claim.Wanted == 0 {
			return false
		}
		share := shareOf(claim.BudgetSum, &report.Status)
		return share.Amount == 0 || (share.Amount == 1 && within(turn/2, share.Since.Time, now))
	})
}

// within takes a time far ahead for an old one, since another leader's clock may have set it.
func within(period time.Duration, since, now time.Time) bool {
	return now.Sub(since).Abs() < period
}
