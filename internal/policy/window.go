package policy

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for images that have no zone files

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	shortestWindow = time.Minute
	longestWindow  = 744 * time.Hour

	scheduleFix = "write five fields, for the minute, hour, day, month and weekday, such as '0 18 * * FRI'"
	valuesFix   = "write minutes from 0 to 59, hours from 0 to 23, and weekdays from SUN (0) to SAT (6), as in '0 18 * * FRI,SAT,SUN'"
)

var (
	// These are the schema's patterns. The parsers also take what would differ between processes,
	// such as "@every 1h" and the zone "Local".
	scheduleSpelling = regexp.MustCompile(`^(@[a-z]+|\s*[^\s=@]+(\s+\S+){4}\s*)$`)
	zoneSpelling     = regexp.MustCompile(`^[A-Z][-+_A-Za-z0-9]*(/[A-Z][-+_A-Za-z0-9]*)*$`)
	lengthSpelling   = regexp.MustCompile(`^(\d{1,7}(\.\d+)?[smh])+$`)

	// leapYear begins a year that has every date. A schedule that does not fire in it never does.
	leapYear = time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// window is a v1alpha1.Window that has been read.
type window struct {
	// starts gives the zero time once there are no more.
	starts cron.Schedule
	length time.Duration
}

// once is the schedule of a window with a start.
type once struct{ start time.Time }

func (o once) Next(after time.Time) time.Time {
	if o.start.After(after) {
		return o.start
	}
	return time.Time{}
}

func (w window) equal(other window) bool {
	return w.length == other.length && describeStarts(w.starts) == describeStarts(other.starts)
}

// describeStarts gives the same text for all spellings of a schedule.
func describeStarts(starts cron.Schedule) string {
	if s, recurs := starts.(*cron.SpecSchedule); recurs {
		return fmt.Sprint(s.Minute, s.Hour, s.Dom, s.Month, s.Dow, s.Location)
	}
	return starts.Next(time.Time{}).UTC().String()
}

// startsIn reports whether the window opens after one time, and no later than another.
func (w window) startsIn(after, until time.Time) bool {
	start := w.starts.Next(after)
	return !start.IsZero() && !start.After(until)
}

// openUntil returns when the window's latest opening ends, or the time itself if it is closed then.
func (w window) openUntil(at time.Time) time.Time {
	low := at.Add(-w.length)
	if !w.startsIn(low, at) {
		return at
	}
	// A parser looks only forward, and a month can hold 44,640 openings. They are whole minutes apart.
	for high := at; high.Sub(low) > time.Minute && w.startsIn(w.starts.Next(low), at); {
		if middle := low.Add(high.Sub(low) / 2); w.startsIn(middle, at) {
			low = middle
		} else {
			high = middle
		}
	}
	return w.starts.Next(low).Add(w.length)
}

// ValidateWindow returns what makes a window unusable.
func ValidateWindow(w *v1alpha1.Window) field.ErrorList {
	var c checker
	c.window(nil, w)
	return c.errs
}

// windows returns those that are valid.
func (c *checker) windows(path *field.Path, specs v1alpha1.Windows) []window {
	c.require(len(specs) > 0, path, "", "list a window, or remove windows to apply at all times")
	var windows []window
	for i := range specs {
		before := len(c.errs)
		if w := c.window(path.Index(i), &specs[i]); len(c.errs) == before {
			windows = append(windows, w)
		}
	}
	return windows
}

func (c *checker) window(path *field.Path, spec *v1alpha1.Window) window {
	length, err := time.ParseDuration(spec.Duration)
	c.require(err == nil && lengthSpelling.MatchString(spec.Duration) && length >= shortestWindow && length <= longestWindow,
		path.Child("duration"), spec.Duration, "write a duration from 1m to 744h, such as 30m or 62h; there is no unit for days")
	// A report gives times in whole seconds, so windows open and close on those.
	length = length.Truncate(time.Second)

	switch {
	case (spec.Schedule == "") == (spec.Start == nil):
		c.require(false, path.Child("schedule"), spec.Schedule, "give either schedule, for a window that recurs, or start, for one that comes once")
		return window{}
	case spec.Start != nil:
		c.require(spec.TimeZone == "", path.Child("timeZone"), spec.TimeZone,
			"timeZone goes with schedule; give start an offset instead, as in 2027-12-20T00:00:00+01:00")
		return window{once{spec.Start.Truncate(time.Second)}, length}
	default:
		zone := c.zone(path.Child("timeZone"), spec.TimeZone)
		return window{c.schedule(path.Child("schedule"), spec.Schedule, zone), length}
	}
}

// zone returns UTC for a name that is empty or wrong.
func (c *checker) zone(path *field.Path, name string) *time.Location {
	if name == "" {
		return time.UTC
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || !zoneSpelling.MatchString(name) {
		c.require(false, path, name, "write a zone of the IANA database, such as Europe/Berlin or UTC")
		return time.UTC
	}
	return zone
}

// schedule returns nil for one that does not parse.
func (c *checker) schedule(path *field.Path, text string, zone *time.Location) cron.Schedule {
	if !scheduleSpelling.MatchString(text) {
		c.require(false, path, text, scheduleFix+"; a zone goes in timeZone")
		return nil
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(text))
	if err != nil {
		c.require(false, path, text, err.Error()+"; "+valuesFix)
		return nil
	}
	// Only "@every" has another type, and the pattern has refused that.
	schedule := parsed.(*cron.SpecSchedule)
	schedule.Location = zone
	c.require(!schedule.Next(leapYear).IsZero(), path, text, "it never fires; choose a day that the month has")
	return schedule
}
