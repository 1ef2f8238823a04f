package policy

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Windows that always overlap never close, so the search for a closing stops at either of these.
const (
	maxOverlaps = 2000
	horizon     = 366 * 24 * time.Hour
)

// timetable says when a policy's windows, taken together, open and close.
type timetable struct {
	windows []window
	// last is the latest answer. It serves every question until its period ends.
	last atomic.Pointer[period]
}

// period is a time in which the windows stay open, or stay closed.
type period struct {
	open bool
	// until is zero for windows that stay closed for good.
	from, until time.Time
	// opening and closing are the next of each. Either is zero if none is in sight.
	opening, closing time.Time
}

// newTimetable leaves out the windows that are invalid.
func newTimetable(specs v1alpha1.Windows) *timetable {
	return &timetable{windows: new(checker).windows(nil, specs)}
}

func (t *timetable) periodAt(now time.Time) *period {
	// Without its monotonic reading, so that comparisons follow a clock that has been set.
	now = now.Round(0)
	if p := t.last.Load(); p != nil && !now.Before(p.from) && (p.until.IsZero() || now.Before(p.until)) {
		return p
	}
	p := &period{from: now}
	end, closes := t.openUntil(now)
	p.open = end.After(now)
	switch {
	case p.open && closes:
		p.until = end
		p.closing = end
		p.opening = t.nextOpening(end)
	case p.open:
		p.until = end
	default:
		p.opening = t.nextOpening(now)
		p.until = p.opening
		if end, closes := t.openUntil(p.opening); closes && !p.opening.IsZero() {
			p.closing = end
		}
	}
	t.last.Store(p)
	return p
}

// openUntil follows windows that overlap or touch to their end. That is the time itself if all are closed then.
func (t *timetable) openUntil(at time.Time) (end time.Time, closes bool) {
	end = at
	for step := 0; step < maxOverlaps && end.Sub(at) < horizon; step++ {
		before := end
		for _, w := range t.windows {
			end = w.openUntil(end)
		}
		if end.Equal(before) {
			return end, true
		}
	}
	return end, false
}

func (t *timetable) nextOpening(after time.Time) (next time.Time) {
	for _, w := range t.windows {
		next = earlier(next, w.starts.Next(after))
	}
	return next
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// periodAt is open for good for a policy without windows.
func (p *Policy) periodAt(now time.Time) *period {
	switch {
	case p.Spec.Target.Windows == nil:
		return alwaysOpen
	case p.timetable == nil:
		return newTimetable(*p.Spec.Target.Windows).periodAt(now)
	default:
		return p.timetable.periodAt(now)
	}
}

var alwaysOpen = &period{open: true}

// Applies reports whether the policy has not expired, and is inside one of its windows if it has any.
func (p *Policy) Applies(now time.Time) bool {
	return !p.Expired(now) && p.periodAt(now).open
}

// NextWindow returns when the policy's windows next open and next close. Either is zero if it is not
// in sight. Nothing opens once the policy has expired, and its expiry closes what is open.
func (p *Policy) NextWindow(now time.Time) (opening, closing time.Time) {
	if p.Spec.Target.Windows == nil || p.Expired(now) {
		return time.Time{}, time.Time{}
	}
	current := p.periodAt(now)
	if !p.Expired(current.opening) {
		opening = current.opening
	}
	if !current.open && opening.IsZero() {
		return time.Time{}, time.Time{}
	}
	return opening, earlier(current.closing, p.expiry())
}

// expiry is zero for a policy that has none.
func (p *Policy) expiry() time.Time {
	if p.Spec.ExpiresAt == nil {
		return time.Time{}
	}
	return p.Spec.ExpiresAt.Time
}

// NextChange returns the first time after now at which one of the policies may expire, or open or close
// a window. It is zero if none will.
func NextChange(policies []*Policy, now time.Time) (next time.Time) {
	for _, p := range policies {
		if !p.Expired(now) {
			next = earlier(next, earlier(p.expiry(), p.periodAt(now).until))
		}
	}
	return next
}

// Timed reports whether the clock has a say in whether the policy applies.
func (p *Policy) Timed() bool {
	return p.Spec.ExpiresAt != nil || p.Spec.Target.Windows != nil
}

// SameWindows reports whether two targets list the same windows, however spelled, or neither has any.
func SameWindows(a, b v1alpha1.Target) bool {
	if a.Windows == nil || b.Windows == nil {
		return a.Windows == b.Windows
	}
	return slices.EqualFunc(newTimetable(*a.Windows).windows, newTimetable(*b.Windows).windows, window.equal)
}

// WithoutWindows returns a target as it counts for precedence and for budgets.
func WithoutWindows(target v1alpha1.Target) v1alpha1.Target {
	target.Windows = nil
	return target
}

// NextApplies returns when a policy that is outside its windows next applies. For any other, it returns now.
func (p *Policy) NextApplies(now time.Time) time.Time {
	if opening, _ := p.NextWindow(now); !opening.IsZero() && !p.Applies(now) {
		return opening
	}
	return now
}

// NeverApplies reports whether the policy has expired, or has no window left that will open.
func (p *Policy) NeverApplies(now time.Time) bool {
	return !p.Applies(p.NextApplies(now))
}
