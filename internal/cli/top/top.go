// Package top is the command that shows each governed controller's limits and load.
package top

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/reports"
)

// Command returns kubectl sluice top.
func Command(a *plugin.App) *cobra.Command {
	var (
		sel                plugin.Selector
		watch, byNamespace bool
	)
	command := &cobra.Command{
		Use:   "top [KIND]",
		Short: "Show what runs, how fast, what waits and what holds it back",
		Long:  "Show each governed controller, those with the most waiting keys first.\n\n" + plugin.KindHelp,
		Args:  plugin.AtMost(1),
		RunE: func(command *cobra.Command, args []string) error {
			show := printTop
			if byNamespace {
				show = printNamespaces
			}
			s, err := a.SelectTarget(command.Context(), args, sel)
			switch {
			case err != nil:
				return err
			case watch:
				return watchTop(command.Context(), a, s, show)
			case s.Target != cluster.Everything && len(s.Controllers(s.Target)) == 0:
				return s.NoController()
			}
			return show(a, s.State, s.Target)
		},
	}
	a.AddSelector(command, &sel)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again whenever a report changes")
	command.Flags().BoolVar(&byNamespace, "by-namespace", false, "Show the namespaces whose objects hold the most workers and waiting keys")
	return command
}

// view prints the controllers that a target selects.
type view func(*plugin.App, *cluster.State, v1alpha1.Target) error

func watchTop(ctx context.Context, a *plugin.App, s *plugin.Selection, show view) error {
	var separator string
	switch {
	case a.Out.Format == output.FormatYAML:
		separator = "---\n"
	case a.Out.Format == output.FormatJSON:
	case printers.IsTerminal(a.Out.Out):
		separator = "\x1b[H\x1b[2J" // Clears the screen.
		a.Out.Write(separator)
	default:
		separator = "\n"
	}
	var before string
	err := s.Cluster.WatchReports(ctx, func(all []*reports.Stored) (bool, error) {
		a.Out.Write(before)
		before = separator
		s.SetReports(all, s.Cluster.ByServerClock(a.Clock.Now()), s.Cluster.ServerNow())
		return false, cmp.Or(show(a, s.State, s.Target), a.Out.Err)
	})
	if ctx.Err() != nil {
		return nil // An interrupt is how a watch ends.
	}
	return err
}

// topResult is what --output prints.
type topResult struct {
	Controllers []cluster.ControllerLoad `json:"controllers"`
	Budgets     []budgetLoad             `json:"budgets"`
}

func printTop(a *plugin.App, s *cluster.State, target v1alpha1.Target) error {
	shown := cluster.WithoutIdleStandbys(s.Controllers(target))
	result := topResult{Controllers: []cluster.ControllerLoad{}, Budgets: budgetLoads(s, shown)}
	for _, g := range shown {
		result.Controllers = append(result.Controllers, cluster.LoadOf(g))
	}
	slices.SortStableFunc(result.Controllers, cluster.MostWaitingFirst)

	if len(shown) == 0 {
		a.Out.Line("No process reports a governed controller. Run kubectl sluice doctor.")
	} else {
		a.Out.Table(controllerTable(result.Controllers))
	}
	if len(result.Budgets) > 0 {
		a.Out.Line("")
		a.Out.Table(budgetTable(result.Budgets))
	}
	err := a.Out.Document(result)
	for _, g := range shown {
		if note := g.Diagnosis().UnreachedNote(); note != "" {
			a.Out.Warn("%s: %s", g, note)
		}
	}
	for _, p := range s.ProcessProblems() {
		a.Out.Warn("%s", p)
	}
	return err
}

func controllerTable(loads []cluster.ControllerLoad) [][]string {
	rows := [][]string{{
		"NAMESPACE", "OPERATOR", "INSTANCE", "CONTROLLER", "KIND", "RECONCILES", "ASYNC",
		"DONE/S", "ERRORS/S", "TIME", "WAITING", "OLDEST", "LIMITED BY",
	}}
	reportOf, replicated := map[[2]string]string{}, false
	for _, load := range loads {
		async := bar(load.Async)
		if load.AsyncOverdue > 0 {
			async += fmt.Sprintf(", %d overdue", load.AsyncOverdue)
		}
		done, failed, mean := rateCells(&load.Figures)
		rows = append(rows, []string{
			load.Namespace, load.Operator, cmp.Or(load.Instance, load.Report), load.Controller, load.Kind, bar(load.Reconciles), async,
			done, failed, mean, strconv.FormatInt(load.Waiting, 10), oldestCell(&load.Figures), cmp.Or(load.LimitedBy, output.Absent),
		})
		installation := [2]string{load.Namespace, load.Operator}
		reportOf[installation] = cmp.Or(reportOf[installation], load.Report)
		replicated = replicated || reportOf[installation] != load.Report
	}
	if instance := slices.Index(rows[0], "INSTANCE"); !replicated {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], instance, instance+1)
		}
	}
	return rows
}

func rateCells(f *diagnosis.Figures) (done, failed, mean string) {
	switch work := f.Reconciles; {
	case !f.Measured():
		return output.Absent, output.Absent, output.Absent
	case work == diagnosis.Work{}:
		return "0", "0", output.Absent
	default:
		return work.Done.String(), work.Errors.String(), work.Mean.String()
	}
}

// oldestCell shows the longest wait, or a reconcile that is older still and hangs.
func oldestCell(f *diagnosis.Figures) string {
	switch {
	case f.Hung > 0 && f.LongestRunning.Age >= f.LongestWaiting.Age:
		return f.LongestRunning.Age.String() + " (running)"
	case f.LongestWaiting != diagnosis.Key{}:
		return f.LongestWaiting.Age.String()
	}
	return output.Absent
}

// bar is empty only when nothing runs, and full only at the limit.
func bar(u cluster.Usage) string {
	const width = 10
	if u.Limit <= 0 {
		return strconv.Itoa(int(u.Running))
	}
	filled := 0
	if u.Running > 0 {
		filled = int(min(max(1, int64(u.Running)*width/int64(u.Limit)), width))
	}
	bar := fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat(".", width-filled), u.Running, u.Limit)
	if u.Auto {
		bar += " (auto)"
	}
	return bar
}
