package shares

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// rateSteps is how finely a rate is divided. Any finer, and every change of demand would change
// every share.
const rateSteps = 1000

// pool is one sum and the processes under it, for the length of one plan.
type pool struct {
	sum   v1alpha1.BudgetSum
	limit int64
	// policy sets the limit. It is nil if no valid policy does.
	policy  *policy.Policy
	entries []*entry
	// uncertain is true if the entries may not show all that is in use, so that no share may rise.
	uncertain bool
}

// entry is one process's part in one pool.
type entry struct {
	pool   *pool
	report *v1alpha1.ConcurrencyReport
	claim  v1alpha1.BudgetClaim
	share  v1alpha1.BudgetShare

	// granted is the largest share under which the process may still be running work.
	granted int64
	// counted is how much of the sum is kept from the other processes.
	counted int64
	// ungranted is true once the process has held more than granted for too long.
	ungranted bool
	// readsStatus is true if the process is known to read its report's status. One that does not
	// could never give a share back.
	readsStatus bool
	// mayRise is true if it also has a current claim, in a report with this allocator's name.
	mayRise bool

	// wanted is the claim's, corrected by what the process's other claims show.
	wanted int64
	// requires are the process's other entries without which it cannot use this one.
	requires []*entry
	// reserved is true if a unit is kept for the process, even while it lacks the others that it needs.
	reserved bool

	// admitted is true if it is to have a share now, and need not wait for its turn.
	admitted bool
	// slow is true if it is slow to release what it has, so that the others go on without that part.
	slow bool
	// next is the result: the share that it is to have now.
	next int64
}

// newPools returns a pool for each sum that has an entry, in a fixed order. Each gets the limit of
// its strongest policy, so that a dead process's old claim cannot hold up an edit. A sum that no
// policy sets is from a policy's last usable generation, and gets the lowest limit claimed.
func newPools(entries []*entry, policies []*policy.Policy) []*pool {
	pools := map[v1alpha1.BudgetSum]*pool{}
	for _, e := range entries {
		sum := e.share.BudgetSum
		if pools[sum] == nil {
			pools[sum] = &pool{sum: sum, limit: maxAmount}
		}
		e.pool = pools[sum]
		e.pool.entries = append(e.pool.entries, e)
		if e.claim.BudgetSum == sum {
			e.pool.limit = min(e.pool.limit, e.claim.Limit)
		}
	}
	for _, candidate := range policies {
		for _, limit := range LimitsOf(candidate) {
			if p := pools[limit.BudgetSum]; p != nil && (p.policy == nil || policy.Compare(candidate, p.policy) < 0) {
				p.limit = limit.Amount
				p.policy = candidate
			}
		}
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b *pool) int {
		return cmp.Or(cmp.Compare(a.sum.Budget, b.sum.Budget), cmp.Compare(a.sum.Resource, b.sum.Resource))
	})
}

// lacksClaims reports whether a sum that has not been handed out yet may have more claims to come.
func (p *pool) lacksClaims(reports []*v1alpha1.ConcurrencyReport) bool {
	if slices.ContainsFunc(p.entries, func(e *entry) bool { return e.share.Amount > 0 }) {
		return false
	}
	return p.policy == nil || slices.ContainsFunc(reports, func(report *v1alpha1.ConcurrencyReport) bool {
		_, claimed := claimOn(p.sum, &report.Spec.ClusterBudgets)
		skips := slices.ContainsFunc(report.Spec.SkippedPolicies, func(s v1alpha1.SkippedPolicy) bool {
			return s.PolicyVersion == p.policy.PolicyVersion
		})
		return !claimed && !skips && slices.ContainsFunc(report.Spec.Controllers, func(c v1alpha1.ControllerReport) bool {
			return p.covers(report, &c)
		})
	})
}

func (p *pool) covers(report *v1alpha1.ConcurrencyReport, c *v1alpha1.ControllerReport) bool {
	controller := policy.ControllerOf(report, c)
	return p.policy != nil && policy.Matches(&p.policy.Spec.Target, &controller)
}

// unit is the smallest share.
func (p *pool) unit() int64 {
	if p.sum.Resource != v1alpha1.ResourceRate {
		return 1
	}
	steps := int64(rateSteps)
	for steps < 4*int64(len(p.entries)) {
		steps *= 2
	}
	return max(p.limit/steps, 1)
}

// free is what nobody is counted for. It is negative when more is in use than the limit allows, as
// when the budget is new or has been lowered.
func (p *pool) free() int64 {
	free := p.limit
	for _, e := range p.entries {
		free -= e.counted
	}
	return free
}

// takesSpare reports whether the process may be given what nobody wants.
func (e *entry) takesSpare() bool {
	return e.readsStatus && e.claim.Limit > 0 && e.report.Spec.Role != v1alpha1.RoleStandby
}

func (e *entry) nextShare(now time.Time) v1alpha1.BudgetShare {
	share := v1alpha1.BudgetShare{BudgetSum: e.pool.sum, Amount: e.next, Limit: e.pool.limit, Since: e.share.Since, Ungranted: e.ungranted}
	if reserved := min(e.counted, e.granted); reserved > e.next {
		share.Reserved = reserved
	}
	if e.next != e.share.Amount || share.Since.IsZero() {
		share.Since = metav1.NewTime(now.Truncate(time.Second))
	}
	return share
}
