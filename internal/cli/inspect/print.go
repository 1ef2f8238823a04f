package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/cli/output"
)

// longTable is the number of rows past which idle controllers are left out of the table.
const longTable = 20

func printResult(out *output.Printer, r *result) error {
	shown := r.Controllers
	for len(shown) > longTable && shown[len(shown)-1].idle() {
		shown = shown[:len(shown)-1]
	}
	out.Table(table(r, shown))
	if hidden := len(r.Controllers) - len(shown); hidden > 0 {
		out.Line("... and %s. -o yaml lists all.", output.Count(hidden, "more that is idle", "more that are idle"))
	}
	out.Line("")

	troubled := 0
	for i := range r.Controllers {
		if c := &r.Controllers[i]; c.Diagnosis != "" {
			troubled++
			printAdvice(out, c)
		}
	}
	out.Line("%s", r.summary(troubled))
	return out.Document(r)
}

// idle is true if nothing waited, ran or ended between two readings.
func (c controller) idle() bool {
	return c.Done != nil && *c.Done == 0 && c.Diagnosis == "" && ptr.Deref(c.Waiting, 0) == 0 && ptr.Deref(c.Busy, 0) == 0 && ptr.Deref(c.Errors, 0) == 0
}

// hasRates is false if there is only one reading of each process.
func (r *result) hasRates() bool {
	return slices.ContainsFunc(r.Controllers, func(c controller) bool { return c.Span > 0 })
}

func (r *result) summary(troubled int) string {
	var text string
	switch {
	case troubled == 1:
		text = fmt.Sprintf("1 controller of %d needs attention.", len(r.Controllers))
	case troubled > 1:
		text = fmt.Sprintf("%d controllers of %d need attention.", troubled, len(r.Controllers))
	case !slices.ContainsFunc(r.Controllers, func(c controller) bool { return !c.Standby }):
		return "This is a standby, which does not hold the leader lease. Inspect the leader."
	case r.hasRates():
		text = "No controller is seen to be behind, to fail or to hang. Metrics do not show the keys that wait in backoff, so if an object is stuck, read the operator's log."
	}
	if !r.hasRates() {
		text += " One reading gives only totals since the start. For rates and causes, give two."
	}
	return strings.TrimSpace(text)
}

func table(r *result, shown []controller) [][]string {
	first := &r.Controllers[0]
	rates := r.hasRates()
	severalOperators := slices.ContainsFunc(r.Controllers, func(c controller) bool { return c.Namespace != first.Namespace || c.Operator != first.Operator })
	severalProcesses := severalOperators || slices.ContainsFunc(r.Controllers, func(c controller) bool { return c.Process != first.Process })
	row := func(namespace, operator, process string, others ...string) []string {
		switch {
		case severalOperators:
			return append([]string{namespace, operator, process}, others...)
		case severalProcesses:
			return append([]string{process}, others...)
		}
		return others
	}

	unit := ""
	if rates {
		unit = "/S"
	}
	rows := [][]string{row("NAMESPACE", "OPERATOR", "INSTANCE", "CONTROLLER", "WORKERS", "DONE"+unit, "ERRORS"+unit, "TIME", "WAITING", "LIMITED BY")}
	for _, c := range shown {
		work := [...]string{cell(c.Done), cell(c.Errors), cell(c.Mean)}
		if !rates {
			work = [...]string{number(c.SinceStart.Done), number(c.SinceStart.Errors), cell(c.SinceStart.Mean)}
		}
		rows = append(rows, row(cmp.Or(c.Namespace, output.Absent), cmp.Or(c.Operator, output.Absent), c.Process,
			c.Controller, c.workersCell(), work[0], work[1], work[2], number(c.Waiting), cmp.Or(c.LimitedBy, output.Absent)))
	}
	return rows
}

func cell[T fmt.Stringer](figure *T) string {
	if figure == nil {
		return output.Absent
	}
	return (*figure).String()
}

func number(figure *float64) string {
	if figure == nil {
		return output.Absent
	}
	return strconv.FormatFloat(*figure, 'f', 0, 64)
}

// workersCell shows how many are busy, of how many.
func (c controller) workersCell() string {
	if c.Busy == nil {
		return output.Absent + "/" + number(c.Workers)
	}
	return strings.TrimSuffix(strconv.FormatFloat(*c.Busy, 'f', 1, 64), ".0") + "/" + number(c.Workers)
}

func printAdvice(out *output.Printer, c *controller) {
	place := c.Process
	if c.Namespace != "" {
		place = c.Namespace + "/" + place
	}
	rows := [][]string{{"Controller:", fmt.Sprintf("%s, in %s", c.Controller, place)}}
	if c.Waiting != nil && c.WaitingBefore != nil {
		waiting := fmt.Sprintf("%s, and %s at the reading %s before", number(c.Waiting), number(c.WaitingBefore), c.Span)
		if c.MeanWait != nil && *c.Waiting > 0 {
			waiting += fmt.Sprintf("; those that started had waited %s", c.MeanWait)
		}
		rows = append(rows, []string{"Waiting:", waiting})
	}
	if ptr.Deref(c.Retries, 0) > 0 {
		rows = append(rows, []string{"Requeues:", fmt.Sprintf("%s/s, which may be polls or retries", c.Retries)})
	}
	if c.APIRequests != nil {
		rows = append(rows, []string{"API requests:", fmt.Sprintf("%s/s, from the whole process", c.APIRequests)})
	}
	rows = append(rows, []string{"Diagnosis:", c.Diagnosis})
	if c.Fix != "" {
		rows = append(rows, []string{"Fix:", c.Fix})
	}
	out.Table(rows)
	if c.Command != "" {
		out.Line("")
		out.Line("    %s", c.Command)
	}
	if c.Undo != "" {
		out.Line("")
		out.Line("To undo that: %s", c.Undo)
	}
	out.Line("")
}
