// Package peers compares autoConcurrency with other ways to choose a limit, on a simulated clock.
// It is a module of its own so that the library does not depend on failsafe-go.
package peers

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/sluice/sluice/internal/testrig/simservice"
)

var seeds = flag.Uint64("seeds", 5, "How many seeds to play each service with.")

// score sums runs, each as a share of the best fixed limit's figure.
type score struct {
	successes, limit float64
	runs             int
	// missed counts the runs with under 90% of the successes, or twice the limit or more.
	missed int
}

func (s *score) add(got, best simservice.Result) {
	successes, limit := got.Successes/best.Successes, got.Limit/best.Limit
	s.successes = s.successes + successes
	s.limit = s.limit + limit
	s.runs = s.runs + 1
	if successes < 0.9 || limit >= 2 {
		s.missed++
	}
}

func (s score) String() string {
	return fmt.Sprintf("%.0f%% at %.1f×, %d/%d missed", 100*s.successes/float64(s.runs), s.limit/float64(s.runs), s.missed, s.runs)
}

// scoreOf plays a scenario from each of a contender's starts. Each phase counts as a run.
func scoreOf(t *testing.T, c contender, scenario simservice.Scenario, best []simservice.Result) (s score) {
	starts := []int{1, scenario.Max}
	if c.hasOneStart {
		starts = starts[1:]
	}
	for _, start := range starts {
		for seed := range *seeds {
			for phase, got := range play(t, scenario.Start(seed), c, start) {
				s.add(got, best[phase])
			}
		}
	}
	return s
}

// compare prints a table, and fails unless the first contender has the most successes on the mean over the scenarios.
func compare(t *testing.T, scenarios []simservice.Scenario) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	printRow := func(name string, cell func(i int) string) {
		row := []string{name}
		for i := range contenders {
			row = append(row, cell(i))
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	printRow("SERVICE", func(i int) string { return contenders[i].name })
	means := make([]simservice.Result, len(contenders))
	for _, scenario := range scenarios {
		best := scenario.Best()
		printRow(scenario.Name, func(i int) string {
			s := scoreOf(t, contenders[i], scenario, best)
			means[i].Successes += s.successes / float64(s.runs*len(scenarios))
			means[i].Limit += s.limit / float64(s.runs*len(scenarios))
			return s.String()
		})
	}
	printRow("mean", func(i int) string { return fmt.Sprintf("%.0f%% at %.1f×", 100*means[i].Successes, means[i].Limit) })
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	for i, mean := range means[1:] {
		if mean.Successes >= means[0].Successes {
			t.Errorf("%s is ahead of %s", contenders[i+1].name, contenders[0].name)
		}
	}
}

func TestStandardServices(t *testing.T) { compare(t, simservice.Standard) }
func TestUnseenServices(t *testing.T)   { compare(t, simservice.Unseen) }
