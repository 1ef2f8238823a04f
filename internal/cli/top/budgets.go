package top

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/policy"
)

// budgetLoad is one budget's use, in one process or summed over the cluster.
type budgetLoad struct {
	// Policy is empty for the code's budget, and Report for a cluster's, which is summed.
	Policy     string               `json:"policy,omitempty"`
	Scope      v1alpha1.BudgetScope `json:"scope"`
	Report     string               `json:"report,omitempty"`
	Reconciles cluster.Usage        `json:"reconciles"`
	Async      cluster.Usage        `json:"async"`
	RateLimit  string               `json:"rateLimit,omitempty"`
	Waiting    int32                `json:"waiting"`
	// Exceptions is how many tenants have other limits.
	Exceptions int `json:"exceptions,omitempty"`
}

func budgetLoads(s *cluster.State, shown []*cluster.Controller) []budgetLoad {
	processes := map[*v1alpha1.ConcurrencyReport]bool{}
	for _, g := range shown {
		processes[g.Process] = true
	}
	loads := []budgetLoad{}
	for _, process := range s.Live {
		if !processes[process] {
			continue
		}
		for _, budget := range process.Spec.Budgets {
			load := budgetLoad{
				Policy:     budget.Policy,
				Scope:      budget.Scope,
				Reconciles: cluster.Usage{Limit: cluster.ValueOf(budget.Limits.MaxConcurrentReconciles)},
				Async:      cluster.Usage{Limit: cluster.ValueOf(budget.Limits.MaxInFlightAsync)},
				RateLimit:  cluster.TextOf(&budget.Limits.Limits, v1alpha1.SettingRateLimit),
			}
			if p := s.PolicyNamed(budget.Policy); p != nil && p.Spec.Budget != nil {
				load.Exceptions = len(policy.ExceptionsOf(p.Spec.Budget))
			}
			if budget.Scope == v1alpha1.ScopeCluster && budget.Policy != "" {
				load.addUp(s.Live)
				loads = cluster.AppendNew(loads, load)
				continue
			}
			// The code may set several that look the same, and each gets a row.
			load.Report = cluster.ProcessName(process)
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
		show := bar
		if load.Scope == v1alpha1.ScopeTenant {
			show = perTenant
		}
		scope := string(load.Scope)
		if load.Exceptions > 0 {
			scope += " (" + output.Count(load.Exceptions, "exception", "exceptions") + ")"
		}
		rows = append(rows, []string{
			cluster.SourceName(load.Policy), scope, cmp.Or(load.Report, "all"),
			show(load.Reconciles), show(load.Async), cmp.Or(load.RateLimit, output.Absent), strconv.Itoa(int(load.Waiting)),
		})
	}
	return rows
}

// perTenant has no bar: the count is over all tenants, and the limit is each one's.
func perTenant(u cluster.Usage) string {
	if u.Limit <= 0 {
		return bar(u)
	}
	return fmt.Sprintf("%d (%d a tenant)", u.Running, u.Limit)
}
