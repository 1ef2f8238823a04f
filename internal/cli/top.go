package cli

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
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/reports"
)

func (a *app) topCommand() *cobra.Command {
	var (
		sel   selector
		watch bool
	)
	command := &cobra.Command{
		Use:   "top [KIND]",
		Short: "Show what runs, how fast, what waits and what holds it back",
		Long:  "Show each governed controller, those with the most waiting keys first.\n\n" + kindHelp,
		Args:  atMost(1),
		RunE: func(command *cobra.Command, args []string) error {
			s, err := a.selectTarget(command.Context(), args, sel)
			switch {
			case err != nil:
				return err
			case watch:
				return a.watchTop(command.Context(), s)
			case s.target != everything && len(s.controllers(s.target)) == 0:
				return s.noController()
			}
			return a.printTop(s.state, s.target)
		},
	}
	a.addSelector(command, &sel)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again whenever a report changes")
	return command
}

func (a *app) watchTop(ctx context.Context, s *selection) error {
	var separator string
	switch {
	case a.out.format == formatYAML:
		separator = "---\n"
	case a.out.format == formatJSON:
	case printers.IsTerminal(a.out.Out):
		separator = "\x1b[H\x1b[2J" // Clears the screen.
		a.out.write(separator)
	default:
		separator = "\n"
	}
	var before string
	err := s.cluster.watchReports(ctx, func(all []*reports.Stored) (bool, error) {
		a.out.write(before)
		before = separator
		s.setReports(all, a.clock.Now())
		return false, cmp.Or(a.printTop(s.state, s.target), a.out.err)
	})
	if ctx.Err() != nil {
		return nil // An interrupt is how a watch ends.
	}
	return err
}

type topResult struct {
	Controllers []controllerLoad `json:"controllers"`
	Budgets     []budgetLoad     `json:"budgets"`
}

// usage is work that runs, against its limit. A limit of zero is none.
type usage struct {
	Running int32 `json:"running"`
	Limit   int32 `json:"limit,omitempty"`
	// Auto is true if autoConcurrency has chosen the limit.
	Auto bool `json:"auto,omitempty"`
}

type controllerLoad struct {
	Namespace    string                 `json:"namespace"`
	Operator     string                 `json:"operator"`
	Instance     string                 `json:"instance,omitempty"`
	Report       string                 `json:"report"`
	Role         v1alpha1.Role          `json:"role"`
	Controller   string                 `json:"controller"`
	Kind         string                 `json:"kind"`
	Reconciles   usage                  `json:"reconciles"`
	Async        usage                  `json:"async"`
	AsyncOverdue int32                  `json:"asyncOverdue,omitempty"`
	Waiting      int64                  `json:"waiting"`
	WaitingFor   []v1alpha1.WaitingKeys `json:"waitingFor,omitempty"`
	LimitedBy    string                 `json:"limitedBy,omitempty"`
	diagnosis.Figures
}

func (a *app) printTop(s *state, target v1alpha1.Target) error {
	shown := withoutIdleStandbys(s.controllers(target))
	result := topResult{Controllers: []controllerLoad{}, Budgets: budgetLoads(s, shown)}
	for _, g := range shown {
		result.Controllers = append(result.Controllers, loadOf(g))
	}
	slices.SortStableFunc(result.Controllers, mostWaitingFirst)

	if len(shown) == 0 {
		a.out.line("No process reports a governed controller. Run kubectl sluice doctor.")
	} else {
		a.out.table(controllerTable(result.Controllers))
	}
	if len(result.Budgets) > 0 {
		a.out.line("")
		a.out.table(budgetTable(result.Budgets))
	}
	err := a.out.document(result)
	for _, p := range s.processProblems() {
		a.out.warn("%s", p)
	}
	return err
}

// withoutIdleStandbys keeps a standby only if it works, or if its operator has no leader to show.
func withoutIdleStandbys(controllers []*governed) []*governed {
	led := map[string]bool{}
	for _, g := range controllers {
		led[g.Operator] = led[g.Operator] || g.process.Spec.Role == v1alpha1.RoleLeader
	}
	return slices.DeleteFunc(controllers, func(g *governed) bool {
		return g.process.Spec.Role == v1alpha1.RoleStandby && led[g.Operator] && g.report.Load.Running+g.report.Load.AsyncInFlight == 0
	})
}

func mostWaitingFirst(a, b controllerLoad) int {
	return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Operator, b.Operator), cmp.Compare(a.Controller, b.Controller))
}

func loadOf(g *governed) controllerLoad {
	load, d := &g.report.Load, g.diagnosis()
	return controllerLoad{
		Namespace:    g.process.Namespace,
		Operator:     g.Operator,
		Instance:     g.process.Spec.Instance,
		Report:       processName(g.process),
		Role:         g.process.Spec.Role,
		Controller:   g.Name,
		Kind:         kindName(g.Kind.Group, g.Kind.Kind),
		Reconciles:   usage{load.Running, diagnosis.ReconcileLimit(g.report), g.report.Limits.AutoConcurrency != nil},
		Async:        usage{Running: load.AsyncInFlight, Limit: diagnosis.AsyncLimit(g.report)},
		AsyncOverdue: load.AsyncOverdue,
		Waiting:      d.Waiting(),
		WaitingFor:   load.Waiting,
		LimitedBy:    limitedBy(g, d),
		Figures:      d.Figures,
	}
}

func controllerTable(loads []controllerLoad) [][]string {
	rows := [][]string{{
		"NAMESPACE", "OPERATOR", "INSTANCE", "CONTROLLER", "KIND", "RECONCILES", "ASYNC",
		"DONE/S", "ERRORS/S", "TIME", "WAITING", "OLDEST", "LIMITED BY",
	}}
	reportOf, replicated := map[[2]string]string{}, false
	for _, load := range loads {
		async := load.Async.bar()
		if load.AsyncOverdue > 0 {
			async += fmt.Sprintf(", %d overdue", load.AsyncOverdue)
		}
		done, failed, mean := rateCells(&load.Figures)
		rows = append(rows, []string{
			load.Namespace, load.Operator, cmp.Or(load.Instance, load.Report), load.Controller, load.Kind, load.Reconciles.bar(), async,
			done, failed, mean, strconv.FormatInt(load.Waiting, 10), oldestCell(&load.Figures), cmp.Or(load.LimitedBy, absent),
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
		return absent, absent, absent
	case work == diagnosis.Work{}:
		return "0", "0", absent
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
	return absent
}

// bar is empty only when nothing runs, and full only at the limit.
func (u usage) bar() string {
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

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// textOf spells one limit, or returns "" if it is not set.
func textOf(limits *v1alpha1.Limits, setting v1alpha1.Setting) string {
	if setting == v1alpha1.SettingMaxConcurrentReconciles && limits.AutoConcurrency != nil {
		return "" // It is only where autoConcurrency starts.
	}
	for _, value := range policy.Values(limits) {
		if value.Setting == setting {
			return value.Text
		}
	}
	return ""
}

// sourceName names a policy as KIND can, or else the code.
func sourceName(policyName string) string {
	if policyName == "" {
		return "code"
	}
	return "cpolicy/" + policyName
}
