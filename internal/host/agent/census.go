package agent

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/policy"
)

// censusInterval is how long a census serves while no policy or controller changes.
const censusInterval = 10 * time.Second

// ObjectLister is a Controller that may be able to read the objects of its kind.
type ObjectLister interface {
	// ListObjects returns false if they cannot be read now. It makes no request.
	ListObjects() (iter.Seq[policy.Object], bool)
}

// finding says whether a policy with objects selects any in this process.
type finding uint8

// When controllers differ, the highest value holds.
const (
	selectsNothing finding = iota + 1
	selectsUnknown
	selectsSomething
)

// findings has one for each group's policies, in their order.
type findings map[*group][]finding

// of returns zero for a group that the census has not seen.
func (f findings) of(g *group, position int) finding {
	if f[g] == nil {
		return 0
	}
	return f[g][position]
}

// census finds the policies that select no object, such as one with a misspelled namespace.
type census struct {
	// last is replaced, never modified.
	last atomic.Pointer[findings]

	// mu guards the fields below, and is held while a census is taken.
	mu      sync.Mutex
	plans   []*plan
	takenAt time.Time
}

// latest returns the last findings, and never waits.
func (c *census) latest() findings {
	if last := c.last.Load(); last != nil {
		return *last
	}
	return nil
}

// current returns findings for the members' plans.
func (c *census) current(members []member) findings {
	plans := make([]*plan, len(members))
	for i := range members {
		plans[i] = members[i].plan
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(plans, c.plans) || time.Since(c.takenAt) >= censusInterval {
		found := takeCensus(members)
		c.last.Store(&found)
		c.plans = plans
		c.takenAt = time.Now()
	}
	return c.latest()
}

func takeCensus(members []member) findings {
	controllers := map[*group][]Controller{}
	for i := range members {
		for _, g := range members[i].plan.groups {
			if g.hasObjects() {
				controllers[g] = append(controllers[g], members[i].controller)
			}
		}
	}
	found := findings{}
	for g := range controllers {
		found[g] = g.search(controllers[g])
	}
	return found
}

// search reads the objects of the controllers until each of the group's policies has selected one.
func (g *group) search(controllers []Controller) []finding {
	found := make([]finding, len(g.policies))
	missing := len(found)
	rest := selectsNothing
	var positions []int
	for _, controller := range controllers {
		objects, readable := objectsOf(controller)
		if !readable {
			rest = selectsUnknown
			continue
		}
		for object := range objects {
			// Most of the time nothing is being deleted, and that is no mistake in a policy.
			for _, deleting := range []bool{false, true} {
				object.Deleting = deleting
				positions = g.index.Selecting(object, positions)
				for _, i := range positions {
					if found[i] == 0 {
						found[i] = selectsSomething
						missing--
					}
				}
			}
			if missing == 0 {
				return found
			}
		}
	}
	for i := range found {
		found[i] = max(found[i], rest)
	}
	return found
}

func objectsOf(controller Controller) (iter.Seq[policy.Object], bool) {
	if lister, ok := controller.(ObjectLister); ok {
		return lister.ListObjects()
	}
	return nil, false
}
