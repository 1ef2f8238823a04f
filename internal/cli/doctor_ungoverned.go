package cli

import "fmt"

// ungovernedProblems are warnings, because such a controller works as it would without Sluice.
func (s *state) ungovernedProblems() []problem {
	var problems []problem
	for _, process := range s.live {
		for _, controller := range process.Spec.Ungoverned {
			problems = appendNew(problems, problem{
				what:  fmt.Sprintf("%s/%s cannot be governed, and ignores policies", process.Spec.Operator, controller.Name),
				fix:   controller.Message,
				minor: true,
			})
		}
	}
	return problems
}
