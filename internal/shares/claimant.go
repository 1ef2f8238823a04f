package shares

import (
	"slices"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// StepInterval is how often a Claimant should step while it has claims.
	StepInterval = 250 * time.Millisecond
	// fallbackAfter is how long a process waits for the API server or the Sluice operator before it
	// runs one at a time. It must be well below the time after which a silent report is removed.
	fallbackAfter = time.Minute
	// askInterval is how often a process with work and no share checks that the Sluice operator runs.
	askInterval = 20 * time.Second
	// minReleaseInterval is the least time between writes that only give up demand.
	minReleaseInterval = 2 * time.Second
)

// Allowance is what a process may use of one sum.
type Allowance struct {
	Amount int64
	// Fallback is true if the process has given up waiting for a share, and runs one at a time.
	Fallback bool
}

// Host is the process that a Claimant claims shares for.
type Host interface {
	// Enforce returns once no work can start beyond the allowances.
	Enforce(map[v1alpha1.BudgetSum]Allowance)
	// Measure is called after Enforce.
	Measure(v1alpha1.BudgetSum) Usage
}

// Claimant is a process's side of the protocol. Its zero value is ready to use. It is not safe for
// concurrent use.
type Claimant struct {
	claims  []*claim
	request int64

	status     v1alpha1.ConcurrencyReportStatus
	answeredAt time.Time
	// writtenAt is when the last write that is known to have landed was sent.
	writtenAt    time.Time
	disconnected bool

	// sent is the last value that was written, or that Step returned as urgent.
	sent   v1alpha1.ClusterBudgets
	sentAt time.Time
}

type claim struct {
	Limit

	// firstRequest is the earliest request whose answer counts. A share in an older answer may have
	// gone to another process since.
	firstRequest int64
	demand       demand
	// starvedAt is since when it has had work and no share, or zero.
	starvedAt time.Time
	// unanswered stays true until the Sluice operator answers, so that sporadic work waits only once.
	unanswered bool
}

// SetLimits replaces the sums that the process is under. A new one has no share.
func (c *Claimant) SetLimits(now time.Time, limits []Limit) {
	if len(c.claims) == 0 {
		c.writtenAt = now
		c.disconnected = false
	}
	old := c.claims
	c.claims = nil
	changed := len(limits) != len(old)
	for _, limit := range limits {
		next := &claim{firstRequest: c.request + 1}
		if i := slices.IndexFunc(old, func(o *claim) bool { return o.BudgetSum == limit.BudgetSum }); i >= 0 {
			next = old[i]
		} else {
			changed = true
		}
		next.Limit = limit
		c.claims = append(c.claims, next)
	}
	if changed {
		c.request++
	}
}

// Observe takes the status of the process's report, in the order of its versions.
func (c *Claimant) Observe(now time.Time, status v1alpha1.ConcurrencyReportStatus) {
	if status.Request > c.status.Request {
		c.answeredAt = now
		for _, cl := range c.claims {
			cl.unanswered = cl.unanswered && status.Request < cl.firstRequest
		}
	}
	c.status = status
}

// ObserveDeletion gives up every share, because the Sluice operator now takes the process to be dead.
func (c *Claimant) ObserveDeletion() {
	c.status = v1alpha1.ConcurrencyReportStatus{}
	c.startOver()
}

func (c *Claimant) startOver() {
	c.request++
	for _, cl := range c.claims {
		cl.firstRequest = c.request
	}
}

// Wrote notes that a report with these claims, sent at sentAt, was stored.
func (c *Claimant) Wrote(now, sentAt time.Time, budgets v1alpha1.ClusterBudgets) {
	// A process that was suspended may come here before its next step.
	c.checkConnection(now)
	c.sent = budgets
	if sentAt.After(c.writtenAt) {
		c.writtenAt = sentAt
	}
	if c.disconnected && now.Sub(c.writtenAt) < fallbackAfter {
		c.disconnected = false
		c.startOver()
	}
}

func (c *Claimant) checkConnection(now time.Time) {
	if len(c.claims) == 0 || c.disconnected || now.Sub(c.writtenAt) < fallbackAfter {
		return
	}
	c.disconnected = true
	c.startOver()
	for _, cl := range c.claims {
		cl.unanswered = true
	}
}

// Step puts the shares in force and returns the process's claims. If they are urgent the caller
// writes them at once, and otherwise with the next report.
func (c *Claimant) Step(now time.Time, host Host) (budgets v1alpha1.ClusterBudgets, urgent bool) {
	c.checkConnection(now)
	allowances := make(map[v1alpha1.BudgetSum]Allowance, len(c.claims))
	states := make([]v1alpha1.ClaimState, len(c.claims))
	for i, cl := range c.claims {
		allowances[cl.BudgetSum], states[i] = c.allow(cl, now)
	}
	host.Enforce(allowances)

	for i, cl := range c.claims {
		allowed := allowances[cl.BudgetSum].Amount
		usage := host.Measure(cl.BudgetSum)
		entry := v1alpha1.BudgetClaim{
			BudgetSum: cl.BudgetSum, Policy: cl.Policy, State: states[i], Limit: cl.Amount,
			Wanted: cl.demand.update(now, cl.Limit, usage), Held: allowed,
		}
		if cl.Resource != v1alpha1.ResourceRate {
			entry.Held = max(allowed, usage.Running)
		}
		c.trackStarvation(cl, now, allowed == 0 && entry.Wanted > 0)
		if i < maxClaims {
			budgets.Claims = append(budgets.Claims, entry)
		}
	}
	budgets.Request = c.request
	if len(c.claims) > 0 {
		budgets.Acknowledged = c.status.Revision
	}

	urgent = c.isUrgent(now, &budgets, allowances)
	if urgent {
		c.sent = budgets
		c.sentAt = now
	}
	return budgets, urgent
}

func (c *Claimant) allow(cl *claim, now time.Time) (Allowance, v1alpha1.ClaimState) {
	if !cl.starvedAt.IsZero() && now.Sub(cl.starvedAt) >= fallbackAfter && now.Sub(c.answeredAt) >= fallbackAfter {
		cl.unanswered = true
	}
	var share v1alpha1.BudgetShare
	if c.status.Request >= cl.firstRequest {
		share = shareOf(cl.BudgetSum, &c.status)
	}
	cl.unanswered = cl.unanswered && share.Amount == 0

	fallback := Allowance{Amount: fallbackAmount(cl.Resource, cl.Amount), Fallback: true}
	switch {
	case c.disconnected:
		return fallback, v1alpha1.ClaimDisconnected
	case cl.unanswered:
		return fallback, v1alpha1.ClaimNoAnswer
	case share.Amount > 0 && share.Limit > cl.Amount:
		return Allowance{Amount: min(share.Amount, cl.Amount)}, v1alpha1.ClaimShrinking
	default:
		return Allowance{Amount: share.Amount}, v1alpha1.ClaimShared
	}
}

func (c *Claimant) trackStarvation(cl *claim, now time.Time, starved bool) {
	if !starved {
		cl.starvedAt = time.Time{}
		return
	}
	if cl.starvedAt.IsZero() {
		cl.starvedAt = now
	}
	if c.status.Request == c.request && now.Sub(c.answeredAt) >= askInterval {
		c.request++
	}
}

// isUrgent reports whether the Sluice operator would act on the change since the last write.
func (c *Claimant) isUrgent(now time.Time, budgets *v1alpha1.ClusterBudgets, allowances map[v1alpha1.BudgetSum]Allowance) bool {
	firstAck := c.sent.Acknowledged == "" && budgets.Acknowledged != ""
	return firstAck || budgets.Request != c.sent.Request || slices.ContainsFunc(budgets.Claims, func(claim v1alpha1.BudgetClaim) bool {
		sent, _ := claimOn(claim.BudgetSum, &c.sent)
		allowed := allowances[claim.BudgetSum].Amount
		frees := countedUse(claim.BudgetSum, budgets, &c.status) < countedUse(claim.BudgetSum, &c.sent, &c.status)
		// A process that already asks for more than it has gains nothing by asking again.
		needsMore := claim.Wanted > allowed && sent.Wanted <= allowed
		needsLess := 10*claim.Wanted < 9*min(sent.Wanted, max(allowed, 1)) && now.Sub(c.sentAt) >= minReleaseInterval
		// It gets no share until it has shown that it reads its status.
		awaitsShare := claim.Wanted > 0 && claim.Held == 0 && budgets.Acknowledged != c.sent.Acknowledged
		return frees || awaitsShare || needsMore || needsLess || claim.State != sent.State
	})
}
