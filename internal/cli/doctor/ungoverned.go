package doctor

import (
	"fmt"

	"github.com/sluice/sluice/internal/cli/cluster"
)

// ungovernedProblems are warnings, because such a controller works as it would without Sluice.
func ungovernedProblems(s *cluster.State) []cluster.Problem {
	var problems []cluster.Problem
	for _, process := range s.Live {
		for _, controller := range process.Spec.Ungoverned {
			problems = cluster.AppendNew(problems, cluster.Problem{
				What:  fmt.Sprintf("%s/%s cannot be governed, and ignores policies", process.Spec.Operator, controller.Name),
				Fix:   controller.Message,
				Minor: true,
			})
		}
	}
	return problems
}
