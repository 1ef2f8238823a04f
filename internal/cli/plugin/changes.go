package plugin

import (
	"fmt"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

// PrintChanges prints the limits that an edit changes.
func (a *App) PrintChanges(changes []cluster.Change) {
	if len(changes) == 0 {
		a.Out.Line("No limit changes.")
		return
	}
	rows := [][]string{{"OPERATOR", "CONTROLLER", "SETTING", "BEFORE", "AFTER"}}
	for _, c := range changes {
		rows = append(rows, []string{c.Operator, c.Controller, c.Setting, c.Before.String(), c.After.String()})
	}
	a.Out.Table(rows)
}

// WarnOfShortfalls warns of each way in which a policy would not be in force.
func (a *App) WarnOfShortfalls(p *policy.Policy, prediction *enforcement.Prediction) {
	for _, loss := range prediction.Lost {
		a.Out.Warn("%s", cluster.DescribeLoss(p, &loss))
	}
	var capped, serial, lower []string
	for _, c := range prediction.Capped {
		capped = cluster.AppendNew(capped, fmt.Sprintf("%s at %d", cluster.ControllerName(c), c.Ceiling))
	}
	for _, c := range prediction.Serial {
		serial = cluster.AppendNew(serial, cluster.ControllerName(c))
	}
	for _, c := range prediction.Unreachable {
		lower = cluster.AppendNew(lower, cluster.ControllerName(c))
	}
	setting, _ := policy.Concurrency(&p.Spec.Limits)
	if len(capped) > 0 {
		a.Out.Warn("a ceiling in the code caps %s for %s", setting, output.SomeOf(capped))
	}
	if len(serial) > 0 {
		a.Out.Warn("%s does not raise %s, whose code has one worker; name the controller or its kind if that is safe", setting, output.SomeOf(serial))
	}
	if len(lower) > 0 {
		a.Out.Warn("%s for some objects never raises a controller's own, which is lower for %s; raise that for the whole kind", setting, output.SomeOf(lower))
	}
}
