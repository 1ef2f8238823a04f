package enforcement

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// noteWindows is for a policy with windows that every process has taken up.
func (v *Verdict) noteWindows(p *policy.Policy, now time.Time) {
	windows := Cause{What: DescribeWindows(p, now)}
	if p.Applies(now) {
		v.add(windows)
		return
	}
	v.Reason = v1alpha1.ReasonScheduled
	v.Cause = windows
	for i := range v.Controllers {
		v.Controllers[i].Reason = v1alpha1.ReasonScheduled
	}
}

// DescribeWindows says when a policy's windows next open and close, in a sentence that lacks its full stop.
func DescribeWindows(p *policy.Policy, now time.Time) string {
	opening, closing := p.NextWindow(now)
	at := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch open := p.Applies(now); {
	case open && closing.IsZero():
		return "It is inside its windows, which have no end in sight"
	case open && opening.IsZero():
		return "It is inside its last window, which closes at " + at(closing)
	case open:
		return fmt.Sprintf("It is inside a window, which closes at %s; the next opens at %s", at(closing), at(opening))
	case opening.IsZero():
		return "It has no window left, so it does nothing"
	case closing.IsZero():
		return "It is outside its windows; the next opens at " + at(opening)
	default:
		return fmt.Sprintf("It is outside its windows; the next opens at %s and closes at %s", at(opening), at(closing))
	}
}
