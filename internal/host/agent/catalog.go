package agent

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// catalog holds the unexpired policies, grouped by the controllers that they target. A controller is
// matched with groups and not with policies, and keeps its plan while its groups stay the same. So
// the cost of a change grows with the controllers plus the policies, and not with their product.
//
// Only the goroutine that applies policies uses it. The zero value is empty.
type catalog struct {
	// now is the time of the last update, and changedAt of the last that changed a group.
	now, changedAt time.Time
	// version rises with each group that comes, goes or changes.
	version uint64
	groups  map[groupKey]*group
	// byKind lists the groups under their target's kind, the oldest first.
	byKind map[string][]*group
	// selectors are those made since the last change, for controllers to share.
	selectors map[selectorKey]*Selector
	// used has the groups with objects that matched a controller when limits were last applied.
	used map[*group]bool
}

// groupKey is a target, less which objects it selects.
type groupKey struct {
	controllers policy.TargetKey
	hasObjects  bool
}

// group is the policies that have one groupKey. It never changes.
type group struct {
	// policies are sorted by name.
	policies []*policy.Policy
	// applying are those of them that are inside their windows, or have none.
	applying []*policy.Policy
	// hasWindows is true if one of them has windows.
	hasWindows bool
	// version is the catalog's when the group was made, and so is its own.
	version uint64

	// The rest is only for policies with objects.
	index *policy.ObjectIndex
	// byLabels is true if one of them has a label selector, and byDeleting if one has deleting.
	byLabels, byDeleting bool
	// capsCalls is true if one of them sets maxInFlightAsync.
	capsCalls bool
	// overridden is policy.OverriddenForObjects, which only a report needs.
	overridden func() map[*policy.Policy][]v1alpha1.Setting
	// pauses returns the positions of those that pause, unless one with the same target overrides that.
	pauses func() []int
}

func newGroup(policies, applying []*policy.Policy, version uint64) *group {
	g := &group{policies: policies, applying: applying, version: version}
	g.hasWindows = slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Spec.Target.Windows != nil })
	if g.hasObjects() {
		g.index = policy.NewObjectIndex(policies)
		g.byLabels = slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Spec.Target.Objects.Selector != nil })
		g.byDeleting = slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Spec.Target.Objects.Deleting != nil })
		g.pauses = sync.OnceValue(g.findPauses)
		g.capsCalls = slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Spec.MaxInFlightAsync != nil })
		g.overridden = sync.OnceValue(func() map[*policy.Policy][]v1alpha1.Setting { return policy.OverriddenForObjects(applying) })
	}
	return g
}

func (g *group) findPauses() (positions []int) {
	applying := sets.New(g.applying...)
	for i, p := range g.policies {
		if applying.Has(p) && ptr.Deref(p.Spec.Paused, false) && !slices.Contains(g.overridden()[p], v1alpha1.SettingPaused) {
			positions = append(positions, i)
		}
	}
	return positions
}

// target matches the controllers that each of the group's policies matches.
func (g *group) target() *v1alpha1.Target { return &g.policies[0].Spec.Target }

func (g *group) hasObjects() bool { return g.target().Objects != nil }

// update replaces the groups whose policies have changed, or have opened or closed a window.
func (c *catalog) update(policies []*policy.Policy, now time.Time) {
	c.now = now
	before := c.version
	groups := map[groupKey]*group{}
	for key, members := range groupPolicies(policies, now) {
		g := c.groups[key]
		applying := slices.DeleteFunc(slices.Clone(members), func(p *policy.Policy) bool { return !p.Applies(now) })
		if g == nil || !slices.Equal(g.policies, members) || !slices.Equal(g.applying, applying) {
			c.version++
			g = newGroup(members, applying, c.version)
		}
		groups[key] = g
	}
	if c.version == before && len(groups) == len(c.groups) {
		return
	}
	c.version++
	c.changedAt = now
	c.groups = groups
	c.selectors = map[selectorKey]*Selector{}
	c.byKind = map[string][]*group{}
	for _, g := range groups {
		c.byKind[g.target().Kind] = append(c.byKind[g.target().Kind], g)
	}
	for _, ofKind := range c.byKind {
		slices.SortFunc(ofKind, func(a, b *group) int { return cmp.Compare(a.version, b.version) })
	}
}

// groupPolicies keeps those that are outside their windows, so that the report acknowledges them.
func groupPolicies(policies []*policy.Policy, now time.Time) map[groupKey][]*policy.Policy {
	grouped := map[groupKey][]*policy.Policy{}
	for _, p := range policies {
		if p.Expired(now) {
			continue
		}
		controllers := p.Spec.Target
		controllers.Objects = nil
		key := groupKey{policy.KeyOf(controllers), p.Spec.Target.Objects != nil}
		grouped[key] = append(grouped[key], p)
	}
	for _, members := range grouped {
		slices.SortFunc(members, func(a, b *policy.Policy) int { return cmp.Compare(a.Name, b.Name) })
	}
	return grouped
}

// matching returns the groups that match a controller, in an order that lasts as long as they do.
func (c *catalog) matching(controller *policy.Controller) []*group {
	var matching []*group
	for _, kind := range []string{policy.Wildcard, controller.Kind.Kind} {
		for _, g := range c.byKind[kind] {
			if policy.Matches(g.target(), controller) {
				matching = append(matching, g)
			}
		}
	}
	return matching
}

// planFor returns a controller's plan, without what it cannot support. That is its present plan if
// nothing has changed that concerns it.
func (c *catalog) planFor(m *member) *plan {
	groups := c.matching(&m.identity)
	last := m.plan
	if last.kind == m.identity.Kind && slices.Equal(last.groups, groups) &&
		slices.Equal(last.refused, m.controller.Unsupported(last.needs)) && m.stillRefusesTenancy() {
		return last
	}

	var whole []*policy.Policy
	for _, g := range groups {
		if !g.hasObjects() {
			whole = append(whole, g.applying...)
		}
	}
	next, ignored := planWithUsableTenancy(m, whole)
	next.groups = groups
	next.needs.Objects = slices.ContainsFunc(groups, (*group).hasObjects)
	next.needs.Labels = slices.ContainsFunc(groups, func(g *group) bool { return g.byLabels || g.byDeleting })
	next.needs.Settings = settingsOf(next)
	next.drop(m.controller.Unsupported(next.needs))
	next.unsupported = append(next.unsupported, ignored...)
	next.needs.Selector = c.selectorFor(m, next)
	if next.needs.Selector != nil {
		next.limits.FairPriorities = true
	}
	return next
}
