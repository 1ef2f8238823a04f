package agent

import (
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// agents holds the agent of each manager that has not stopped. The key is the manager's Elected
// channel, which unlike the interface value is the same through any wrapper, and always comparable.
var agents = struct {
	sync.Mutex
	byManager map[<-chan struct{}]*Agent
}{byManager: map[<-chan struct{}]*Agent{}}

// Setup gives a manager an agent with these options.
func Setup(mgr manager.Manager, options Options) error {
	_, created, err := attach(mgr, options)
	if err == nil && !created {
		return errors.New("this manager is already set up: call sluice.Setup once, before the first governed controller is built")
	}
	return err
}

// For returns the manager's agent, and gives it one with the default options if it has none.
func For(mgr manager.Manager) (*Agent, error) {
	a, _, err := attach(mgr, Options{})
	return a, err
}

// Lookup returns the manager's agent, or nil.
func Lookup(mgr manager.Manager) *Agent {
	agents.Lock()
	defer agents.Unlock()
	return agents.byManager[mgr.Elected()]
}

func attach(mgr manager.Manager, options Options) (a *Agent, created bool, err error) {
	agents.Lock()
	if a = agents.byManager[mgr.Elected()]; a == nil {
		if a, err = newAgent(mgr, options); err == nil {
			agents.byManager[a.elected], created = a, true
		}
	}
	agents.Unlock()

	// Outside the lock, because Add waits while a manager is starting.
	if created {
		if err := a.addTo(mgr); err != nil {
			a.unregister()
			return nil, false, fmt.Errorf("adding Sluice to the manager: %w", err)
		}
	}
	return a, created, err
}

// unregister releases everything that would outlive the manager.
func (a *Agent) unregister() {
	agents.Lock()
	delete(agents.byManager, a.elected)
	agents.Unlock()

	for _, m := range a.currentMembers() {
		if m.controller.Queue() == nil {
			// It never started, so it will not stop and leave by itself.
			a.Leave(m.controller)
		}
	}
}
