package diagnosis

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice/sluice/api/v1alpha1"
)

// These keep a handful of running or waiting keys from counting as a crowd.
const (
	fewestCrowding = 3
	fewestFlooding = 10
)

// crowder returns the namespace that holds two thirds of the workers or of the queue. There is none
// where nothing suggests that the controller serves other namespaces.
func (d *Diagnosis) crowder() (v1alpha1.NamespaceLoad, bool) {
	namespaces := d.evidence.Namespaces
	tenantsWait := isForTenants(d.budget)
	if !tenantsWait && (len(namespaces) < 2 || !slices.Contains(d.ready, d.most)) {
		return v1alpha1.NamespaceLoad{}, false
	}
	var listed int64
	for _, n := range namespaces {
		listed += int64(n.Waiting)
	}
	queue := max(listed, d.ready.count())
	holdsWorkers := func(n v1alpha1.NamespaceLoad) bool {
		return !tenantsWait && n.Running >= fewestCrowding && 3*int64(n.Running) >= 2*int64(d.reconciles.running) && d.isMoreThanChance(n, queue)
	}
	holdsQueue := func(n v1alpha1.NamespaceLoad) bool {
		return (tenantsWait || n.Waiting >= fewestFlooding) && 3*int64(n.Waiting) >= 2*queue
	}
	for _, holds := range []func(v1alpha1.NamespaceLoad) bool{holdsWorkers, holdsQueue} {
		if i := slices.IndexFunc(namespaces, holds); i >= 0 {
			return namespaces[i], true
		}
	}
	return v1alpha1.NamespaceLoad{}, false
}

// isMoreThanChance is false for a namespace whose quick keys just happen to be next in the queue.
func (d *Diagnosis) isMoreThanChance(n v1alpha1.NamespaceLoad, queue int64) bool {
	return d.reconciles.longest.Age >= behindAfter || d.retriesCrowdOut() || 2*int64(n.Waiting) > queue
}

func (d *Diagnosis) describeCrowder(n v1alpha1.NamespaceLoad) string {
	return fmt.Sprintf("Namespace %s has %d of the %d running reconciles, and %d of the %d waiting keys.",
		n.Name, n.Running, d.reconciles.running, n.Waiting, max(d.Waiting(), int64(n.Waiting)))
}

// adviseOnTenantBudget never raises one, since it is there to protect the other tenants.
func (d *Diagnosis) adviseOnTenantBudget() *Advice {
	if !isForTenants(d.budget) || !d.Behind() {
		return nil
	}
	hasRoom := d.reconciles.running < d.reconciles.limit
	effect := "and every worker is busy"
	if hasRoom {
		effect = "which leaves room for the other tenants"
	}
	advice := &Advice{
		Diagnosis: fmt.Sprintf("The tenant budget (%s) holds %d keys back, %s.", SourceName(d.budget.Policy), d.most.Count, effect),
		Fix:       "Leave the budget. If that work is healthy and must go faster, raise the budget and the workers together.",
	}
	if crowder, found := d.crowder(); found {
		advice.Diagnosis = d.describeCrowder(crowder) + " " + advice.Diagnosis
		advice.Fix = fmt.Sprintf("Leave the budget, and look at the objects in %s.", crowder.Name)
		if !hasRoom {
			advice.Fix += " If other tenants stay behind, raise the budget and the workers together."
		}
	}
	if trouble := d.Trouble(); trouble != "" {
		advice.Diagnosis += " " + trouble + "."
	}
	return advice
}

// adviseOnCrowder holds a namespace to the workers that it has, and adds some for the others. That
// takes nothing from it, in case its work is healthy, and need not wait for that work to end.
func (d *Diagnosis) adviseOnCrowder() *Advice {
	crowder, found := d.crowder()
	// An outage fails every namespace alike, and the largest is not to blame for it.
	if d.failsAlike() && 2*int64(crowder.Waiting) > d.ready.count() {
		return nil
	}
	hasBudget := slices.ContainsFunc(d.settings.Budgets, func(b v1alpha1.BudgetReport) bool { return isForTenants(&b) && b.Running >= d.reconciles.running })
	if !found || hasBudget || d.most.Reason != v1alpha1.WaitConcurrency || (!d.Behind() && d.Trouble() == "") || d.pool.limit == 0 {
		return nil
	}
	described := d.describeCrowder(crowder)
	if trouble := d.Trouble(); trouble != "" {
		described += " " + trouble + "."
	} else if advice := d.adviseOnHealthyCrowder(); advice != nil {
		advice.Diagnosis = described + " " + advice.Diagnosis
		return advice
	}

	limit := d.pool.limit
	others := int32(min(max(d.ready.count()-int64(crowder.Waiting), 1), int64(limit)))
	raised := min(limit+max(others, limit/4), d.mostAllowed())
	advice := &Advice{Diagnosis: described + " Other namespaces wait behind it."}
	look := fmt.Sprintf("Look at the objects in %s.", crowder.Name)
	switch {
	case raised > limit:
		advice.Fix = fmt.Sprintf("%s Meanwhile, give each tenant a budget of %d, and add workers for the others, %s.", look, limit, ifSafe)
		advice.Changes = []Change{tenantBudget(limit)}
		return d.withLimit(raised, advice)
	case d.Trouble() != "" && limit > 1:
		advice.Fix = look + " Meanwhile, give each tenant a budget that leaves workers for the others."
		advice.Changes = []Change{tenantBudget(limit - max(limit/4, 1))}
	case d.settings.Limits.Tenancy == nil:
		advice.Fix = look + " Meanwhile, let namespaces take turns. A tenant budget would also keep workers free, but would slow that one down."
		advice.Changes = []Change{{Setting: v1alpha1.SettingTenancy, Value: string(v1alpha1.TenantByNamespace)}}
	default:
		advice.Fix = look + " A tenant budget would keep workers free for the others, but would slow that one down."
	}
	return advice
}

// adviseOnHealthyCrowder returns the usual advice if that will serve every namespace, and otherwise nil.
func (d *Diagnosis) adviseOnHealthyCrowder() *Advice {
	if d.Cause == ClientQPS || d.Cause == APIRateLimit {
		return d.adviseOnBacklog()
	}
	p := &d.pool
	n := d.need()
	if d.Cause != Workers || p.ended.Rate == 0 || p.hung > 0 || d.adviseOnLastStep() != nil {
		return nil
	}
	workers := float64(d.nextStep(mostWorkers))
	backlogSeconds := float64(d.ready.count()) * float64(p.ended.Mean)
	if float64(n.steady()) > workers || backlogSeconds > (workers-n.arriving)*float64(slowClearing) {
		return nil
	}
	return d.adviseOnBacklog()
}

func tenantBudget(reconciles int32) Change {
	return Change{
		Setting:   v1alpha1.SettingMaxConcurrentReconciles,
		Value:     strconv.Itoa(int(reconciles)),
		Budget:    &v1alpha1.BudgetReport{Scope: v1alpha1.ScopeTenant},
		NewBudget: true,
	}
}
