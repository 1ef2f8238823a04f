package agent

import "sync"

// callbacks are functions that wait for the agent to apply the policies.
type callbacks struct {
	mu      sync.Mutex
	waiting []func()
}

// take returns those that have been added since the last call.
func (c *callbacks) take() []func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.waiting
	c.waiting = nil
	return taken
}

// AfterApply is Refresh, and has the agent call done once the new limits are in force. That is
// never before the wait for policies is over, and never after the agent has stopped.
func (a *Agent) AfterApply(done func()) {
	a.afterApply.mu.Lock()
	a.afterApply.waiting = append(a.afterApply.waiting, done)
	a.afterApply.mu.Unlock()
	a.Refresh()
}

// apply is enforce, followed by the callbacks that were waiting when it began.
func (a *Agent) apply(policies policySet, waiting bool) {
	var due []func()
	if !waiting {
		due = a.afterApply.take()
	}
	a.enforce(policies, waiting)
	for _, done := range due {
		done()
	}
}

// HasPolicies reports whether the cluster had any usable policy when limits were last applied.
func (a *Agent) HasPolicies() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.applied.valid) > 0
}
