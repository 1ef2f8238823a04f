package policy

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

const weekend = `{schedule: "0 18 * * FRI", duration: 62h, timeZone: Europe/Berlin}`

// instant reads a time in UTC, to the minute. It is zero for "".
func instant(text string) time.Time {
	parsed, _ := time.Parse("2006-01-02 15:04", text)
	return parsed
}

// withWindows is a policy for Pods, from the inside of its list of windows and the rest of its spec.
func withWindows(name, windows, rest string) *Policy {
	target := "kind: Pod"
	if windows != "" {
		target += ", windows: [" + windows + "]"
	}
	object := &v1alpha1.ConcurrencyPolicy{}
	object.Name = name
	if err := yaml.UnmarshalStrict([]byte("{target: {"+target+"}, "+rest+"}"), &object.Spec); err != nil {
		panic(err)
	}
	return FromObject(object)
}

// changesOf follows NextChange, as a process does, and spells the instants at which the policy starts or stops applying.
func changesOf(g Gomega, p *Policy, from, to string) (changes []string) {
	for now := instant(from); ; {
		applied := p.Applies(now)
		next := NextChange([]*Policy{p}, now)
		if next.IsZero() || next.After(instant(to)) {
			return changes
		}
		g.Expect(p.Applies(next.Add(-time.Nanosecond))).To(Equal(applied))
		if p.Applies(next) != applied {
			changes = append(changes, map[bool]string{false: "open ", true: "shut "}[applied]+next.UTC().Format("2006-01-02 15:04"))
		}
		now = next
	}
}

func TestWindowsOpenAndCloseAtExactInstants(t *testing.T) {
	for name, c := range map[string]struct {
		windows, expiry, from, to string
		want                      []string
	}{
		"the weekend on which daylight saving time begins": {weekend, "", "2027-03-25 00:00", "2027-04-03 00:00",
			[]string{"open 2027-03-26 17:00", "shut 2027-03-29 07:00", "open 2027-04-02 16:00"}},
		"the weekend on which it ends": {weekend, "", "2027-10-28 00:00", "2027-11-06 00:00",
			[]string{"open 2027-10-29 16:00", "shut 2027-11-01 06:00", "open 2027-11-05 17:00"}},
		"a time that is skipped, as in a CronJob": {`{schedule: "30 2 * * *", duration: 10m, timeZone: Europe/Berlin}`, "", "2027-03-27 12:00", "2027-03-29 12:00",
			[]string{"open 2027-03-29 00:30", "shut 2027-03-29 00:40"}},
		"a time that comes twice": {`{schedule: "30 2 * * *", duration: 10m, timeZone: Europe/Berlin}`, "", "2027-10-30 12:00", "2027-10-31 12:00",
			[]string{"open 2027-10-31 00:30", "shut 2027-10-31 00:40", "open 2027-10-31 01:30", "shut 2027-10-31 01:40"}},
		"a start inside a window": {weekend, "", "2027-01-03 12:00", "2027-01-05 00:00", []string{"shut 2027-01-04 07:00"}},
		"no zone":                 {`{schedule: "@daily", duration: 1h}`, "", "2027-07-01 12:00", "2027-07-02 12:00", []string{"open 2027-07-02 00:00", "shut 2027-07-02 01:00"}},
		"a window that comes once": {`{start: "2027-12-20T01:00:00+01:00", duration: 336h}`, "", "2027-01-01 00:00", "2099-01-01 00:00",
			[]string{"open 2027-12-20 00:00", "shut 2028-01-03 00:00"}},
		"windows that overlap": {weekend + `, {start: "2027-01-04T00:00:00Z", duration: 120h}`, "", "2027-01-01 00:00", "2027-01-14 00:00",
			[]string{"open 2027-01-01 17:00", "shut 2027-01-11 07:00"}},
		"windows that touch": {`{schedule: "* 9-16 * * *", duration: 1m}`, "", "2027-01-01 00:00", "2027-01-02 00:00",
			[]string{"open 2027-01-01 09:00", "shut 2027-01-01 17:00"}},
		"one that overlaps itself for ever": {`{schedule: "* * * * *", duration: 744h}`, "", "2027-01-01 00:00", "2030-01-01 00:00", nil},
		"an expiry inside a window": {weekend, "2027-01-02T00:00:00Z", "2027-01-01 00:00", "2099-01-01 00:00",
			[]string{"open 2027-01-01 17:00", "shut 2027-01-02 00:00"}},
		"an expiry between windows": {weekend, "2027-01-06T00:00:00Z", "2027-01-01 00:00", "2099-01-01 00:00",
			[]string{"open 2027-01-01 17:00", "shut 2027-01-04 07:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			rest := "paused: true"
			if c.expiry != "" {
				rest += fmt.Sprintf(", expiresAt: %q", c.expiry)
			}
			p := withWindows("freeze", c.windows, rest)
			g.Expect(Validate(&p.Spec)).To(BeEmpty())
			g.Expect(changesOf(g, p, c.from, c.to)).To(Equal(c.want))
		})
	}
}

func TestTheNextOpeningAndClosingTakeTheExpiryIntoAccount(t *testing.T) {
	const expiring = `paused: true, expiresAt: "2027-01-09T00:00:00Z"`
	for _, c := range []struct{ windows, rest, now, opening, closing string }{
		{weekend, "paused: true", "2027-01-01 00:00", "2027-01-01 17:00", "2027-01-04 07:00"},
		{weekend, "paused: true", "2027-01-02 00:00", "2027-01-08 17:00", "2027-01-04 07:00"},
		{weekend, expiring, "2027-01-05 00:00", "2027-01-08 17:00", "2027-01-09 00:00"},
		{weekend, expiring, "2027-01-08 18:00", "", "2027-01-09 00:00"},
		{weekend, expiring, "2027-01-09 00:00", "", ""},
		{`{start: "2027-02-01T00:00:00Z", duration: 1h}`, expiring, "2027-01-01 00:00", "", ""},
		{`{start: "2020-02-01T00:00:00Z", duration: 1h}`, "paused: true", "2027-01-01 00:00", "", ""},
		{`{schedule: "@daily", duration: 24h}`, "paused: true", "2027-01-01 00:00", "", ""},
		{"", expiring, "2027-01-01 00:00", "", ""},
	} {
		opening, closing := withWindows("freeze", c.windows, c.rest).NextWindow(instant(c.now))
		NewWithT(t).Expect([]time.Time{opening.UTC(), closing.UTC()}).To(Equal([]time.Time{instant(c.opening), instant(c.closing)}), "%+v", c)
	}
}

// The questions come in any order, as after jumps of the clock.
func TestWindowsAgreeWithAMinuteByMinuteSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := time.Duration(rapid.IntRange(1, 300).Draw(t, "minutes")) * time.Minute
		p := withWindows("freeze", fmt.Sprintf("{schedule: '%s %s * * *', duration: %s, timeZone: %s}",
			rapid.SampledFrom([]string{"0", "*/20", "10-15", "59"}).Draw(t, "minute"),
			rapid.SampledFrom([]string{"2", "0-3", "*/6", "23"}).Draw(t, "hour"), length,
			rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "Asia/Kathmandu"}).Draw(t, "zone")), "paused: true")
		starts := p.timetable.windows[0].starts
		for range 10 {
			now := instant("2027-10-30 00:00").Add(time.Duration(rapid.IntRange(0, 48*120).Draw(t, "half minutes")) * 30 * time.Second)
			open := false
			for at := now.Truncate(time.Minute); now.Sub(at) < length; at = at.Add(-time.Minute) {
				open = open || starts.Next(at.Add(-time.Second)).Equal(at)
			}
			NewWithT(t).Expect(p.Applies(now)).To(Equal(open), "at %s", now)
		}
	})
}

func TestABadWindowNamesTheFieldAndTheFix(t *testing.T) {
	for window, want := range map[string]string{
		`{schedule: "0 18 * *", duration: 1h}`:                                 `schedule: .*five fields`,
		`{schedule: "0 25 * * *", duration: 1h}`:                               `schedule: .*above maximum \(23\).*hours from 0 to 23`,
		`{schedule: "0 18 * * FRIDAY", duration: 1h}`:                          `schedule: .*FRI,SAT,SUN`,
		`{schedule: "0 0 30 2 *", duration: 1h}`:                               `schedule: .*never fires`,
		`{schedule: ", * * * *", duration: 1h}`:                                `schedule: .*never fires`,
		`{schedule: "@every 1h", duration: 1h}`:                                `schedule: .*five fields`,
		`{schedule: "TZ=UTC", duration: 1h}`:                                   `schedule: .*a zone goes in timeZone`,
		`{schedule: "CRON_TZ=UTC 0 0 * *", duration: 1h}`:                      `schedule: .*a zone goes in timeZone`,
		`{schedule: "@daily", duration: 1h, timeZone: Europe/Berlim}`:          `timeZone: .*such as Europe/Berlin`,
		`{schedule: "@daily", duration: 1h, timeZone: Local}`:                  `timeZone: .*such as Europe/Berlin`,
		`{schedule: "@daily", duration: 3d}`:                                   `duration: .*no unit for days`,
		`{schedule: "@daily", duration: 59s}`:                                  `duration: .*from 1m to 744h`,
		`{schedule: "@daily", duration: 745h}`:                                 `duration: .*from 1m to 744h`,
		`{duration: 1h}`:                                                       `schedule: .*either schedule.*or start`,
		`{schedule: "@daily", start: "2027-01-01T00:00:00Z", duration: 1h}`:    `schedule: .*either schedule.*or start`,
		`{start: "2027-01-01T00:00:00Z", duration: 1h, timeZone: Europe/Rome}`: `timeZone: .*give start an offset`,
	} {
		errs := Validate(&withWindows("freeze", weekend+", "+window, "paused: true").Spec)
		NewWithT(t).Expect(errs).To(ConsistOf(MatchError(MatchRegexp(`^spec\.target\.windows\[1\]\.`+want))), window)
	}
}

func TestAScheduleMayBeTypedInAnyOrdinaryWay(t *testing.T) {
	for _, schedule := range []string{"0 18 * * fri", "0 18 * * Fri", "0 18 * * 5", "00 18 ? * FRI", " 0  18\t* * FRI ", "0 18 * * FRI\n"} {
		g := NewWithT(t)
		p := withWindows("freeze", fmt.Sprintf("{schedule: %q, duration: 62h0m0s}", schedule), "paused: true")
		g.Expect(changesOf(g, p, "2027-01-01 00:00", "2027-01-05 00:00")).To(Equal([]string{"open 2027-01-01 18:00", "shut 2027-01-04 08:00"}), schedule)
	}
}

func TestInsideItsWindowATargetBeatsTheSameOneWithoutAndOutsideItHasNoSay(t *testing.T) {
	g := NewWithT(t)
	const budget = ", budget: {maxInFlightAsync: %d}"
	always := withWindows("always", "", "maxConcurrentReconciles: 2"+fmt.Sprintf(budget, 2))
	atWeekends := withWindows("weekends", weekend, "maxConcurrentReconciles: 9"+fmt.Sprintf(budget, 9))
	pods := &Controller{Kind: schema.GroupVersionKind{Kind: "Pod"}}
	for now, limit := range map[string]int32{"2027-01-02 00:00": 9, "2027-01-05 00:00": 2} {
		r := Resolve([]*Policy{always, atWeekends}, pods, instant(now))
		g.Expect(*r.Limits.MaxConcurrentReconciles).To(Equal(limit))
		g.Expect(r.Budgets).To(ConsistOf(HaveField("Budget.MaxInFlightAsync", HaveValue(Equal(limit)))))
	}
	g.Expect(Advantage(atWeekends, always)).To(Equal("has windows"))
	g.Expect(KeyOf(atWeekends.Spec.Target)).To(Equal(KeyOf(always.Spec.Target)))
	g.Expect(Compare(withWindows("urgent", "", "priority: 1, paused: false"), atWeekends)).To(BeNumerically("<", 0))
}
