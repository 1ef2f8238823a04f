package enforcement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// maxListed is the schema's bound on status.controllers.
	maxListed = 10
	// maxNamed is how many other policies a message names.
	maxNamed = 3
)

// outcome is a set of things that happened to a policy. Outcomes are joined with |, over settings,
// replicas and controllers alike.
type outcome uint8

const (
	won outcome = 1 << iota
	lost
	capped
	pending
	unsupported
)

// reasonsByUrgency lists the reasons that an outcome can have, in the order of status.controllers.
var reasonsByUrgency = []string{
	v1alpha1.ReasonUnsupported, v1alpha1.ReasonPending, v1alpha1.ReasonCapped,
	v1alpha1.ReasonOverridden, v1alpha1.ReasonPartlyOverridden, v1alpha1.ReasonEnforced,
}

func (o outcome) reason() string {
	switch {
	case o&unsupported != 0:
		return v1alpha1.ReasonUnsupported
	case o&pending != 0:
		return v1alpha1.ReasonPending
	case o&capped != 0:
		return v1alpha1.ReasonCapped
	case o == lost:
		return v1alpha1.ReasonOverridden
	case o&lost != 0:
		return v1alpha1.ReasonPartlyOverridden
	default:
		return v1alpha1.ReasonEnforced
	}
}

func (o outcome) inForce() bool {
	return o&won != 0 && o&(pending|unsupported) == 0
}

// controllerID is what the replicas of a controller have in common.
type controllerID struct {
	operator, name, group, kind string
}

func (a *controllerID) compare(b *controllerID) int {
	return cmp.Or(strings.Compare(a.operator, b.operator), strings.Compare(a.name, b.name),
		strings.Compare(a.group, b.group), strings.Compare(a.kind, b.kind))
}

// listedController is an entry of status.controllers.
type listedController struct {
	*controllerID
	// urgency is an index into reasonsByUrgency.
	urgency int
}

// summary is the result of one policy in some controllers. Its size is bounded however many they are.
type summary struct {
	outcome     outcome
	controllers int32
	listed      []listedController
	// causes holds the first explanation given for each of capped, pending and unsupported.
	causes map[outcome]Cause
	lostTo otherPolicies
	beat   otherPolicies
	// foundNothing is true if a process says that the policy selects no object, and mayHaveFound if a leader does not.
	foundNothing, mayHaveFound bool
}

func (s *summary) noteSelection(p *policy.Policy, pr *process) {
	switch {
	case pr.hasApplied(p) && pr.applied[p.UID].SelectsNothing:
		s.foundNothing = true
	case pr.Spec.Role != v1alpha1.RoleStandby:
		s.mayHaveFound = true
	}
}

// explain records the cause of an outcome unless one is known, and returns the outcome.
func (s *summary) explain(o outcome, cause func() Cause) outcome {
	if s.causes == nil {
		s.causes = map[outcome]Cause{}
	}
	if s.causes[o].What == "" {
		s.causes[o] = cause()
	}
	return o
}

func (s *summary) add(id *controllerID, o outcome) {
	s.outcome |= o
	s.controllers++
	s.list(listedController{id, slices.Index(reasonsByUrgency, o.reason())})
}

// list keeps the controller if it is urgent enough.
func (s *summary) list(controller listedController) {
	compare := func(a, b listedController) int {
		if a.urgency != b.urgency {
			return a.urgency - b.urgency
		}
		return a.compare(b.controllerID)
	}
	if len(s.listed) == maxListed {
		if compare(controller, s.listed[maxListed-1]) > 0 {
			return
		}
		s.listed = s.listed[:maxListed-1]
	}
	place, _ := slices.BinarySearchFunc(s.listed, controller, compare)
	s.listed = slices.Insert(s.listed, place, controller)
}

// otherPolicy is another policy that sets some of the same things.
type otherPolicy struct {
	name     string
	settings []v1alpha1.Setting
	// advantage says why it wins, if it does.
	advantage string
}

// otherPolicies holds the first few by name: one more than a message names, to know that there are others.
type otherPolicies []otherPolicy

func (o *otherPolicies) add(name string, setting v1alpha1.Setting, advantage string) {
	place, known := slices.BinarySearchFunc(*o, name, func(a otherPolicy, name string) int { return strings.Compare(a.name, name) })
	if place > maxNamed {
		return
	}
	if !known {
		*o = slices.Insert((*o)[:min(len(*o), maxNamed)], place, otherPolicy{name: name, advantage: advantage})
	}
	settings := &(*o)[place].settings
	if i, known := slices.BinarySearch(*settings, setting); !known {
		*settings = slices.Insert(*settings, i, setting)
	}
}

func (o otherPolicies) String() string {
	var names []string
	for _, p := range o[:min(len(o), maxNamed)] {
		var settings []string
		for _, setting := range p.settings {
			settings = append(settings, string(setting))
		}
		name := fmt.Sprintf("%q (%s)", p.name, strings.Join(settings, ", "))
		if p.advantage != "" {
			name += ", which " + p.advantage
		}
		names = append(names, name)
	}
	if len(o) > maxNamed {
		names = append(names, "and others")
	}
	return strings.Join(names, "; ")
}
