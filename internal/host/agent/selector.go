package agent

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/limiter/slots"
	"github.com/sluice/sluice/internal/policy"
)

// capPrefix begins the ID of a cap on selected objects. The policy's name and its UID follow.
const capPrefix = "objects "

// Selector says what the policies with target.objects mean for each object. It applies the
// precedence rules only to those that select a key, so the others cost nothing. Controllers that
// have the same selectorKey share one.
type Selector struct {
	key    selectorKey
	groups []*group
	// controller and its report are those of any that has the key, and now is a time when it had.
	controller policy.Controller
	report     v1alpha1.ControllerReport
	now        time.Time
	// sources returns what all the policies decide, which only a report in full needs.
	sources func() []v1alpha1.LimitSource

	// inherited has the selections of the selector before, by their effect. A key that a change does
	// not concern thus stays in its group, and keeps its place.
	inherited map[string]*slots.Selection

	// mu guards selections, which has one for each combination of policies that has been seen,
	// because a queue groups keys by the pointer.
	mu         sync.Mutex
	selections map[string]*slots.Selection
}

// selectorKey is all that a Selector takes from its controller.
type selectorKey struct {
	// groups has the versions of the groups with objects.
	groups string
	// pause is the policy that decides paused for the whole controller, or nil.
	pause      *policy.Policy
	codePauses bool
	noLabels   bool
}

// selectorFor returns the selector for a controller's next plan, or nil if it can use no policy with objects.
func (c *catalog) selectorFor(m *member, next *plan) *Selector {
	if !next.needs.Objects || next.lacks(v1alpha1.SettingObjects) {
		return nil
	}
	groups := slices.DeleteFunc(slices.Clone(next.groups), func(g *group) bool { return !g.hasObjects() })
	key := selectorKeyOf(groups, &m.identity, next)
	last := m.plan.needs.Selector
	if last != nil && last.key == key {
		return last
	}
	s, made := c.selectors[key]
	if !made {
		s = newSelector(key, groups, m.identity, next.unsupported, c.now)
		if s != nil && last != nil {
			s.inherited = last.byEffect()
		}
		c.selectors[key] = s
	}
	return s
}

func selectorKeyOf(groups []*group, controller *policy.Controller, p *plan) selectorKey {
	var versions []byte
	for _, g := range groups {
		versions = binary.AppendUvarint(versions, g.version)
	}
	key := selectorKey{
		groups:     string(versions),
		codePauses: ptr.Deref(controller.Defaults.Paused, false),
		noLabels:   p.lacks(v1alpha1.SettingObjectSelector),
	}
	for _, decision := range p.resolution.Decisions {
		if decision.Setting == v1alpha1.SettingPaused {
			key.pause = decision.Winner
		}
	}
	return key
}

// newSelector returns nil if the controller ignores all of the policies.
func newSelector(key selectorKey, groups []*group, controller policy.Controller, unsupported []v1alpha1.UnsupportedSetting, now time.Time) *Selector {
	s := &Selector{
		key:        key,
		groups:     groups,
		controller: controller,
		report:     v1alpha1.ControllerReport{Unsupported: unsupported},
		now:        now,
		selections: map[string]*slots.Selection{},
	}
	if !slices.ContainsFunc(groups, func(g *group) bool { return slices.ContainsFunc(g.policies, s.usable) }) {
		return nil
	}
	s.sources = sync.OnceValue(func() []v1alpha1.LimitSource {
		var all []*policy.Policy
		for _, g := range groups {
			all = append(all, g.policies...)
		}
		return s.resolve(all).ObjectSources()
	})
	return s
}

func (s *Selector) usable(p *policy.Policy) bool {
	return enforcement.UnsupportedTarget(&s.report, p) == nil
}

// resolve applies the precedence rules to some of the policies. Those with the same target select
// the same objects, so the rivals of each are among those that select a key.
func (s *Selector) resolve(policies []*policy.Policy) *policy.Resolution {
	policies = slices.DeleteFunc(policies, func(p *policy.Policy) bool { return !s.usable(p) })
	if s.key.pause != nil {
		policies = append(policies, s.key.pause)
	}
	resolution := policy.Resolve(policies, &s.controller, s.now)
	return &resolution
}

// Select returns nil for an object for which no policy decides anything.
func (s *Selector) Select(object policy.Object) *slots.Selection {
	combination := make([]byte, 0, 32)
	found := make([]int, 0, 8)
	for i, g := range s.groups {
		found = g.index.Selecting(object, found)
		for _, position := range found {
			combination = binary.AppendUvarint(combination, uint64(i))
			combination = binary.AppendUvarint(combination, uint64(position))
			combination = strconv.AppendBool(combination, g.policies[position].InDoubt(object))
		}
	}
	if len(combination) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	selection, seen := s.selections[string(combination)]
	if !seen {
		selection = s.combine(object)
		s.selections[string(combination)] = selection
	}
	return selection
}

// combine applies the caps of all the policies that select an object, and the pause of the strongest that has one.
func (s *Selector) combine(object policy.Object) *slots.Selection {
	var selecting []*policy.Policy
	versions := map[*policy.Policy]uint64{}
	for _, g := range s.groups {
		for _, position := range g.index.Selecting(object, nil) {
			p := g.policies[position]
			selecting = append(selecting, p)
			versions[p] = g.version
		}
	}
	rules := s.resolve(selecting).ObjectRules
	if len(rules) == 0 {
		return nil
	}
	selection := &slots.Selection{}
	for _, rule := range slices.Backward(rules) {
		p := rule.Policy
		if capacity := capacityOf(&rule.Limits); capacity != (slots.Capacity{}) {
			selection.Caps = append(selection.Caps, slots.Cap{ID: capPrefix + p.Name + " " + string(p.UID), Capacity: capacity, Version: versions[p]})
		}
		switch paused := rule.Limits.Paused; {
		case paused == nil:
		case *paused:
			selection.PausedBy = p.Name
			selection.Resumed = false
		case !p.InDoubt(object):
			selection.PausedBy = ""
			selection.Resumed = true
		}
	}
	for _, rule := range rules {
		// The key waits until it is known whether the cap is over it. Work that runs stays under the cap.
		if selection.PausedBy == "" && rule.Policy.InDoubt(object) && capacityOf(&rule.Limits) != (slots.Capacity{}) {
			selection.PausedBy = rule.Policy.Name
			selection.Resumed = false
		}
	}
	return cmp.Or(s.inherited[effectOf(selection)], selection)
}

func (s *Selector) byEffect() map[string]*slots.Selection {
	s.mu.Lock()
	defer s.mu.Unlock()
	byEffect := map[string]*slots.Selection{}
	for _, selection := range s.selections {
		if selection != nil {
			byEffect[effectOf(selection)] = selection
		}
	}
	return byEffect
}

// effectOf is the same for selections that differ only in the versions of their caps.
func effectOf(selection *slots.Selection) string {
	effect := fmt.Appendln(nil, selection.PausedBy, selection.Resumed)
	for _, limit := range selection.Caps {
		effect = fmt.Appendln(effect, limit.ID, limit.Capacity)
	}
	return string(effect)
}

// capPolicy returns the name of the policy behind a cap on selected objects, or "" for another ID.
func capPolicy(id string) string {
	rest, isCap := strings.CutPrefix(id, capPrefix)
	if !isCap {
		return ""
	}
	name, _, _ := strings.Cut(rest, " ")
	return name
}
