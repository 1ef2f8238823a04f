// Package advise is the command that says why a governed controller is behind, and what to do about it.
package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/plugin"
)

// Command returns kubectl sluice advise.
func Command(a *plugin.App) *cobra.Command {
	var sel plugin.Selector
	command := &cobra.Command{
		Use:   "advise [KIND]",
		Short: "Say why a controller is behind, and what to do about it",
		Long: "Give each controller that is behind, fails or hangs a diagnosis, its figures and a command to paste.\n" +
			"The command changes only that controller, for an hour, and has its undo beside it.\n" +
			"Run it again after a change to see what that did. It changes nothing itself.\n\n" + plugin.KindHelp,
		Args: plugin.AtMost(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := a.SelectTarget(command.Context(), args, sel)
			if err != nil {
				return err
			}
			if len(s.Controllers(s.Target)) == 0 {
				return s.NoController()
			}
			return advise(a, s)
		},
	}
	a.AddSelector(command, &sel)
	return command
}

// adviseResult is what --output prints.
type adviseResult struct {
	// Controllers leaves out those of which there is nothing to say.
	Controllers []controllerAdvice `json:"controllers"`
}

// controllerAdvice is the advice for one controller in one process.
type controllerAdvice struct {
	cluster.ControllerLoad

	Diagnosis  string            `json:"diagnosis"`
	LastChange *diagnosis.Effect `json:"lastChange,omitempty"`
	Fix        string            `json:"cure,omitempty"` // Scripts know it by this name.
	Notes      []diagnosis.Note  `json:"notes,omitempty"`
	// Command and Undo are each a line for a shell.
	Command string `json:"command,omitempty"`
	Undo    string `json:"undo,omitempty"`
}

func advise(a *plugin.App, s *plugin.Selection) error {
	result := adviseResult{Controllers: []controllerAdvice{}}
	shown := cluster.WithoutIdleStandbys(s.Controllers(s.Target))
	unwell := 0
	for _, g := range shown {
		advice := g.Diagnosis().Advise()
		if advice == nil {
			continue
		}
		if advice.Fix != "" || len(advice.Notes) > 0 {
			unwell++
		}
		commands := commandsFor(s.State, g, advice.Changes)
		result.Controllers = append(result.Controllers, controllerAdvice{
			ControllerLoad: cluster.LoadOf(g),
			Diagnosis:      advice.Diagnosis,
			LastChange:     advice.Effect,
			Fix:            advice.Fix + commands.instead,
			Notes:          advice.Notes,
			Command:        shellLine(commands.do, a.ClusterFlags()),
			Undo:           shellLine(commands.undo, a.ClusterFlags()),
		})
	}
	slices.SortStableFunc(result.Controllers, func(a, b controllerAdvice) int { return cluster.MostWaitingFirst(a.ControllerLoad, b.ControllerLoad) })

	for i := range result.Controllers {
		printAdvice(a, &result.Controllers[i])
	}
	switch unwell {
	case 0:
		a.Out.Line("All is well: no controller is behind, and none mostly fails or hangs.")
	case 1:
		a.Out.Line("1 controller of %d needs attention.", len(shown))
	default:
		a.Out.Line("%d controllers of %d need attention.", unwell, len(shown))
	}
	for _, p := range s.ProcessProblems() {
		a.Out.Warn("%s", p)
	}
	return a.Out.Document(result)
}

func printAdvice(a *plugin.App, c *controllerAdvice) {
	rows := [][]string{
		{"Controller:", fmt.Sprintf("%s (%s), in %s", c.Controller, c.Kind, c.Report)},
		{"Waiting:", strconv.FormatInt(c.Waiting, 10)},
		{"Limited by:", cmp.Or(c.LimitedBy, "nothing")},
	}
	rows = append(rows, c.Rows()...)
	if c.LastChange != nil {
		rows = append(rows, []string{"Last change:", c.LastChange.Text})
	}
	rows = append(rows, []string{"Diagnosis:", c.Diagnosis})
	if c.Fix != "" {
		rows = append(rows, []string{"Fix:", c.Fix})
	}
	for _, note := range c.Notes {
		rows = append(rows, []string{"Note:", string(note)})
	}
	a.Out.Table(rows)
	if c.Command != "" {
		a.Out.Line("")
		a.Out.Line("    %s", c.Command)
		a.Out.Line("")
		a.Out.Line("To undo that: %s", c.Undo)
	}
	a.Out.Line("")
}
