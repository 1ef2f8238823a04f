package limiter

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/limiter/slots"
)

// labels is the number of values that a key's one label can have.
const labels = 3

// modelRule is a policy that selects objects.
type modelRule struct {
	selects [labels]bool
	limit   slots.Cap
	// paused, if not nil, decides for the selected keys unless an earlier rule does.
	paused *bool
}

func (m *model) chooseRules(c *modelController) {
	c.rules = nil
	m.rulesVersion++
	for i := range m.oneOf(0, 0, 1, 2) {
		rule := modelRule{
			limit:  slots.Cap{ID: fmt.Sprint(c.name, " rule ", i), Version: m.rulesVersion, Capacity: m.capacity()},
			paused: []*bool{nil, nil, ptr.To(true), ptr.To(false)}[m.random.IntN(4)],
		}
		for label := range rule.selects {
			rule.selects[label] = m.random.IntN(2) == 0
		}
		c.rules = append(c.rules, rule)
	}
	c.setSelections()
}

func (c *modelController) setSelections() {
	for label := range c.selections {
		var selection *slots.Selection
		for _, rule := range c.rules {
			if !rule.selects[label] {
				continue
			}
			if selection == nil {
				selection = &slots.Selection{}
			}
			selection.Caps = append(selection.Caps, rule.limit)
			if rule.paused != nil && selection.PausedBy == "" && !selection.Resumed {
				selection.Resumed = !*rule.paused
				if *rule.paused {
					selection.PausedBy = rule.limit.ID
				}
			}
		}
		c.selections[label] = selection
	}
	c.SetInspector(c.inspect)
}

func (c *modelController) inspect(key string) Facts {
	return Facts{Tenant: byPrefix(key).Tenant, Selection: c.selections[c.labels[key]], Revision: 1}
}

func (c *modelController) paused(key string) bool {
	for _, rule := range c.rules {
		if rule.selects[c.labels[key]] && rule.paused != nil {
			return *rule.paused
		}
	}
	return c.limits.Paused
}
