package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// WorkProblems finds, for doctor, the controllers whose work mostly fails, hangs or is not ready.
func (s *State) WorkProblems() []Problem {
	var problems []Problem
	for _, g := range s.Controllers(Everything) {
		if trouble := g.Diagnosis().Trouble(); trouble != "" {
			problems = append(problems, Problem{What: fmt.Sprintf("%s: %s", g, trouble), Fix: "run kubectl sluice advise", Minor: true})
		}
	}
	return problems
}

// Problem is something amiss, and what to do about it.
type Problem struct {
	What, Fix string
	// Minor is true if every limit holds all the same.
	Minor bool
}

func (p Problem) String() string {
	return p.What + "; " + p.Fix
}

// ProcessProblems returns what keeps the reports from being whole and up to date.
func (s *State) ProcessProblems() []Problem {
	var problems []Problem
	for _, report := range s.unreadable {
		problems = append(problems, Problem{
			What:  fmt.Sprintf("%s cannot be read and is left out: %s", ProcessName(&report.ConcurrencyReport), report.Err),
			Fix:   fmt.Sprintf("upgrade the CRDs, which then refuse such a report, and run kubectl delete creport -n %s %s", report.Namespace, report.Name),
			Minor: true,
		})
	}
	for _, process := range s.silent {
		problems = append(problems, Problem{
			What:  fmt.Sprintf("%s has been silent for %s and is left out", ProcessName(process), s.SilenceOf(process)),
			Fix:   fmt.Sprintf("if its process is gone, run kubectl delete creport -n %s %s", process.Namespace, process.Name),
			Minor: true,
		})
	}
	for _, process := range s.Live {
		name := ProcessName(process)
		if watch := process.Spec.PolicyWatch; watch.State != v1alpha1.WatchWatching {
			problems = append(problems, Problem{
				What:  fmt.Sprintf("%s cannot read policies (%s)", name, watch.State),
				Fix:   cmp.Or(watch.Message, "read its log if this lasts"),
				Minor: watch.State == v1alpha1.WatchStarting,
			})
		}
		for _, skipped := range process.Spec.SkippedPolicies {
			// An older library skips every policy with a newer target, even those for other operators.
			if p := s.PolicyNamed(skipped.Name); p != nil && !slices.Contains(s.Processes(p.Spec.Target), process) {
				continue
			}
			problems = append(problems, Problem{What: fmt.Sprintf("%s skips policy %s", name, skipped.Name), Fix: skipped.Message})
		}
		for _, claim := range process.Spec.ClusterBudgets.Claims {
			if claim.State == v1alpha1.ClaimNoAnswer || claim.State == v1alpha1.ClaimDisconnected {
				problems = AppendNew(problems, Problem{
					What: fmt.Sprintf("%s has no share of %s (%s), and runs one at a time", name, SourceName(claim.Policy), claim.State),
					Fix:  "get the Sluice operator running, or remove the Cluster budget",
				})
			}
		}
		if process.Spec.Abridged {
			problems = append(problems, Problem{
				What:  name + " is abridged, so some limits or controllers are not shown",
				Fix:   "its metrics have them all",
				Minor: true,
			})
		}
	}
	return problems
}

// AppendNew appends an item unless the list has it.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
