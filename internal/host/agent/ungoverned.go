package agent

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// NoteUngoverned puts a controller that cannot be governed in the log and the report.
func (a *Agent) NoteUngoverned(name string, reason error) {
	a.mu.Lock()
	_, known := a.ungoverned[name]
	a.ungoverned[name] = reason.Error()
	a.mu.Unlock()
	if !known {
		a.log.Info("A controller cannot be governed, and ignores policies", "controller", name, "reason", reason.Error())
		a.Refresh()
	}
}

func (a *Agent) ungovernedControllers() []v1alpha1.UngovernedController {
	a.mu.Lock()
	defer a.mu.Unlock()
	var controllers []v1alpha1.UngovernedController
	for _, name := range slices.Sorted(maps.Keys(a.ungoverned)) {
		controllers = append(controllers, v1alpha1.UngovernedController{Name: name, Message: a.ungoverned[name]})
	}
	return controllers
}
