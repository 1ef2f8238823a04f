package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/diagnosis"
)

func (a *app) adviseCommand() *cobra.Command {
	var sel selector
	command := &cobra.Command{
		Use:   "advise [KIND]",
		Short: "Say why a controller is behind, and what to do about it",
		Long: "Give each controller that is behind, fails or hangs a diagnosis, its figures and a command to paste.\n" +
			"Run it again after a change to see what that did. It changes nothing itself.\n\n" + kindHelp,
		Args: atMost(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := a.selectTarget(command.Context(), args, sel)
			if err != nil {
				return err
			}
			if len(s.controllers(s.target)) == 0 {
				return s.noController()
			}
			return a.advise(s)
		},
	}
	a.addSelector(command, &sel)
	return command
}

type adviseResult struct {
	// Controllers leaves out those of which there is nothing to say.
	Controllers []controllerAdvice `json:"controllers"`
}

type controllerAdvice struct {
	controllerLoad

	Diagnosis  string            `json:"diagnosis"`
	LastChange *diagnosis.Effect `json:"lastChange,omitempty"`
	Fix        string            `json:"cure,omitempty"` // Scripts know it by this name.
	Command    string            `json:"command,omitempty"`
}

func (a *app) advise(s *selection) error {
	result := adviseResult{Controllers: []controllerAdvice{}}
	shown := withoutIdleStandbys(s.controllers(s.target))
	commands, unwell := a.commandsFor(s), 0
	for _, g := range shown {
		advice := g.diagnosis().Advise()
		if advice == nil {
			continue
		}
		if advice.Fix != "" {
			unwell++
		}
		result.Controllers = append(result.Controllers, controllerAdvice{
			loadOf(g), advice.Diagnosis, advice.Effect, advice.Fix, commands.spell(g, advice.Change),
		})
	}
	slices.SortStableFunc(result.Controllers, func(a, b controllerAdvice) int { return mostWaitingFirst(a.controllerLoad, b.controllerLoad) })

	for i := range result.Controllers {
		a.printAdvice(&result.Controllers[i])
	}
	switch unwell {
	case 0:
		a.out.line("All is well: no controller is behind, and none mostly fails or hangs.")
	case 1:
		a.out.line("1 controller of %d needs attention.", len(shown))
	default:
		a.out.line("%d controllers of %d need attention.", unwell, len(shown))
	}
	for _, p := range s.processProblems() {
		a.out.warn("%s", p)
	}
	return a.out.document(result)
}

func (a *app) printAdvice(c *controllerAdvice) {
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
	a.out.table(rows)
	if c.Command != "" {
		a.out.line("")
		a.out.line("    %s", c.Command)
	}
	a.out.line("")
}

// workProblems finds, for doctor, the controllers whose work mostly fails or hangs.
func (s *state) workProblems() []problem {
	var problems []problem
	for _, g := range s.controllers(everything) {
		if trouble := g.diagnosis().Trouble(); trouble != "" {
			problems = append(problems, problem{what: fmt.Sprintf("%s: %s", g, trouble), fix: "run kubectl sluice advise", minor: true})
		}
	}
	return problems
}
