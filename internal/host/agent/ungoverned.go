package agent

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
)

// ungovernedController says why the controllers of one name cannot be governed.
type ungovernedController struct {
	reason string
	count  int
}

// NoteUngoverned puts a controller that cannot be governed in the log and the report.
func (a *Agent) NoteUngoverned(name string, reason error) {
	a.mu.Lock()
	c, known := a.ungoverned[name]
	if !known {
		c = &ungovernedController{reason: reason.Error()}
		a.ungoverned[name] = c
	}
	c.count++
	a.mu.Unlock()
	if !known {
		a.log.Info("A controller cannot be governed, and ignores policies", "controller", name, "reason", reason.Error())
		a.Refresh()
	}
}

// ForgetUngoverned undoes one call of NoteUngoverned, for a controller that has stopped.
func (a *Agent) ForgetUngoverned(name string) {
	defer a.Refresh()
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.ungoverned[name]
	c.count--
	if c.count == 0 {
		delete(a.ungoverned, name)
	}
}

func (a *Agent) ungovernedControllers() []v1alpha1.UngovernedController {
	a.mu.Lock()
	defer a.mu.Unlock()
	var controllers []v1alpha1.UngovernedController
	for _, name := range slices.Sorted(maps.Keys(a.ungoverned)) {
		controllers = append(controllers, v1alpha1.UngovernedController{Name: name, Message: a.ungoverned[name].reason})
	}
	return controllers
}
