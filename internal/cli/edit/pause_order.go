package edit

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// Among the plugin's own pauses and resumes, the later command wins. A resume ends with what it overrides.

// opponents returns the policies that say the opposite of paused, and may cover some of the same objects.
func opponents(s *cluster.State, p *policy.Policy, policies []*policy.Policy) []*policy.Policy {
	controllers := s.Controllers(p.Spec.Target)
	return slices.DeleteFunc(slices.Clone(policies), func(other *policy.Policy) bool {
		opposes := other.Spec.Paused != nil && *other.Spec.Paused != *p.Spec.Paused
		return !opposes || other.Name == p.Name || other.Expired(s.Now) || !mayOverlap(p, controllers, other)
	})
}

// mayOverlap reports whether two policies may cover the same object, at whatever times.
// ofA are the live controllers that a matches.
func mayOverlap(a *policy.Policy, ofA []*cluster.Controller, b *policy.Policy) bool {
	first := &a.Spec.Target
	second := &b.Spec.Target
	shareController := policy.Matches(first, policy.ControllerLike(*second)) || policy.Matches(second, policy.ControllerLike(*first)) ||
		slices.ContainsFunc(ofA, func(g *cluster.Controller) bool { return policy.Matches(second, &g.Controller) })
	return shareController && plugin.MayOverlap(first.Objects, second.Objects)
}

// outrankable returns the plugin's own policies for which a higher priority exists.
func outrankable(s *cluster.State) (policies []*policy.Policy) {
	for _, o := range s.Overrides() {
		if o.Spec.Priority < math.MaxInt32 {
			policies = append(policies, o.Policy)
		}
	}
	return policies
}

// outrankResumes lets a pause beat the plugin's own resumes among the policies.
func outrankResumes(s *cluster.State, pause *policy.Policy, policies []*policy.Policy) {
	for _, resume := range opponents(s, pause, outrankable(s)) {
		if slices.Contains(policies, resume) && policy.Compare(resume, pause) < 0 {
			pause.Spec.Priority = resume.Spec.Priority + 1
		}
	}
}

// outrankPauses lets a resume beat the plugin's own pauses that are in force as it begins. One that
// selects its objects more narrowly, and has no windows, stays: it needs a resume of its own.
func outrankPauses(s *cluster.State, resume *policy.Policy) {
	for _, pause := range opponents(s, resume, outrankable(s)) {
		if !pause.Applies(resume.NextApplies(s.Now)) || policy.Compare(resume, pause) < 0 {
			continue
		}
		resume.Spec.Priority = pause.Spec.Priority
		wider := pause.Spec.Target.Objects == nil || pause.Spec.Target.Windows != nil
		if wider && policy.Compare(pause, resume) < 0 {
			resume.Spec.Priority++
		}
	}
}

// endOfResume returns when a resume must expire so that it cancels no later pause, or the zero time.
func endOfResume(s *cluster.State, resume *policy.Policy) time.Time {
	overridden := slices.DeleteFunc(opponents(s, resume, s.Policies), func(pause *policy.Policy) bool { return policy.Compare(pause, resume) < 0 })
	sharesWindows := func(pause *policy.Policy) bool { return policy.SameWindows(pause.Spec.Target, resume.Spec.Target) }
	if resume.Spec.Target.Windows != nil && !slices.ContainsFunc(overridden, sharesWindows) {
		// It has been given times of its own.
		return time.Time{}
	}
	var ends []time.Time
	for _, pause := range overridden {
		opening, _ := pause.NextWindow(s.Now)
		ends = append(ends, opening)
	}
	if resume.Spec.ExpiresAt != nil {
		ends = append(ends, resume.Spec.ExpiresAt.Time)
	} else {
		ends = append(ends, endOfPauses(overridden, s.Now))
	}
	ends = slices.DeleteFunc(ends, time.Time.IsZero)
	if len(ends) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// endOfPauses returns the last end of those that are in force. It is zero if one has no end, unless
// another has an open window, which is then taken to be what a resume is for.
func endOfPauses(pauses []*policy.Policy, now time.Time) time.Time {
	var ends []time.Time
	var standing, inWindow bool
	for _, pause := range pauses {
		switch _, closing := pause.NextWindow(now); {
		case !pause.Applies(now):
		case !closing.IsZero():
			inWindow = true
			ends = append(ends, closing)
		case pause.Spec.ExpiresAt != nil:
			ends = append(ends, pause.Spec.ExpiresAt.Time)
		default:
			standing = true
		}
	}
	if len(ends) == 0 || (standing && !inWindow) {
		return time.Time{}
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

// keepFromLaterPauses gives a resume its expiry, unless --for 0 has asked for none.
func (o *editOptions) keepFromLaterPauses(s *cluster.State, resume *policy.Policy) {
	if o.lifetime != nil && *o.lifetime == 0 {
		return
	}
	if end := endOfResume(s, resume); !end.IsZero() {
		resume.Spec.ExpiresAt = &metav1.Time{Time: end}
	}
}
