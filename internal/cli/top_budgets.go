package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/api/v1alpha1"
)

type budgetLoad struct {
	// Policy is empty for the code's budget, and Report for a cluster's, which is summed.
	Policy     string               `json:"policy,omitempty"`
	Scope      v1alpha1.BudgetScope `json:"scope"`
	Report     string               `json:"report,omitempty"`
	Reconciles usage                `json:"reconciles"`
	Async      usage                `json:"async"`
	RateLimit  string               `json:"rateLimit,omitempty"`
	Waiting    int32                `json:"waiting"`
}

func budgetLoads(s *state, shown []*governed) []budgetLoad {
	processes := map[*v1alpha1.ConcurrencyReport]bool{}
	for _, g := range shown {
		processes[g.process] = true
	}
	loads := []budgetLoad{}
	for _, process := range s.live {
		if !processes[process] {
			continue
		}
		for _, budget := range process.Spec.Budgets {
			load := budgetLoad{
				Policy:     budget.Policy,
				Scope:      budget.Scope,
				Reconciles: usage{Limit: valueOf(budget.Limits.MaxConcurrentReconciles)},
				Async:      usage{Limit: valueOf(budget.Limits.MaxInFlightAsync)},
				RateLimit:  textOf(&budget.Limits.Limits, v1alpha1.SettingRateLimit),
			}
			if budget.Scope == v1alpha1.ScopeCluster && budget.Policy != "" {
				load.addUp(s.live)
				loads = appendNew(loads, load)
				continue
			}
			// The code may set several that look the same, and each gets a row.
			load.Report = processName(process)
			load.add(&budget)
			loads = append(loads, load)
		}
	}
	return loads
}

func (l *budgetLoad) addUp(processes []*v1alpha1.ConcurrencyReport) {
	for _, process := range processes {
		for _, budget := range process.Spec.Budgets {
			if budget.Policy == l.Policy && budget.Scope == l.Scope {
				l.add(&budget)
			}
		}
	}
}

func (l *budgetLoad) add(budget *v1alpha1.BudgetReport) {
	l.Reconciles.Running += budget.Running
	l.Async.Running += budget.AsyncInFlight
	l.Waiting += budget.Waiting
}

func budgetTable(loads []budgetLoad) [][]string {
	rows := [][]string{{"BUDGET", "SCOPE", "PROCESS", "RECONCILES", "ASYNC", "RATE", "WAITING"}}
	for _, load := range loads {
		show := usage.bar
		if load.Scope == v1alpha1.ScopeTenant {
			show = usage.perTenant
		}
		rows = append(rows, []string{
			sourceName(load.Policy), string(load.Scope), cmp.Or(load.Report, "all"),
			show(load.Reconciles), show(load.Async), cmp.Or(load.RateLimit, absent), strconv.Itoa(int(load.Waiting)),
		})
	}
	return rows
}

// perTenant has no bar: the count is over all tenants, and the limit is each one's.
func (u usage) perTenant() string {
	if u.Limit <= 0 {
		return u.bar()
	}
	return fmt.Sprintf("%d (%d a tenant)", u.Running, u.Limit)
}
