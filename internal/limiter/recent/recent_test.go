package recent_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limiter/recent"
)

const second = time.Second

func expectTotals(t *testing.T, w *recent.Window, now time.Duration, want recent.Totals) {
	t.Helper()
	if got := w.Totals(now); got != want {
		t.Errorf("at %s: got %+v, want %+v", now, got, want)
	}
}

func TestWorkIsCountedForAboutThirtySeconds(t *testing.T) {
	var w recent.Window
	w.Add(100*second, second, false)
	w.Add(101*second, 3*second, true)
	expectTotals(t, &w, 101*second, recent.Totals{Succeeded: 1, Failed: 1, Time: 4 * second, Span: 30 * second})
	expectTotals(t, &w, 134*second, recent.Totals{Succeeded: 1, Failed: 1, Time: 4 * second, Span: 34 * second})
	expectTotals(t, &w, 135*second, recent.Totals{Span: 30 * second})
}

func TestARestartLeavesOutOlderWork(t *testing.T) {
	var w recent.Window
	w.Add(100*second, second, true)
	w.Restart(101 * second)
	expectTotals(t, &w, 101*second, recent.Totals{})
	w.Add(102*second, second, false)
	expectTotals(t, &w, 104*second, recent.Totals{Succeeded: 1, Time: second, Span: 3 * second})
}

func TestTimeAloneDoesNotStretchTheSpan(t *testing.T) {
	var w recent.Window
	w.AddTime(100*second, time.Hour)
	expectTotals(t, &w, 100*second, recent.Totals{Time: time.Hour, Span: 30 * second})
}

func TestSlowWorkStretchesTheSpan(t *testing.T) {
	var w recent.Window
	for i := range time.Duration(10) {
		w.Add((i+1)*2*time.Minute, 2*time.Minute, false)
	}
	expectTotals(t, &w, 21*time.Minute, recent.Totals{Succeeded: 5, Time: 10 * time.Minute, Span: 10 * time.Minute})
}

func TestWorkHangsOnlyOnceItIsMuchOlderThanUsual(t *testing.T) {
	var w recent.Window
	if got := w.HungAfter(); got != 30*second {
		t.Errorf("before any work: got %s, want 30s", got)
	}
	w.Add(time.Hour, 2*time.Minute, false)
	w.Restart(2 * time.Hour)
	if got := w.HungAfter(); got != 10*time.Minute {
		t.Errorf("after work of 2m and a restart: got %s, want 10m", got)
	}
}

func TestTheCountsAreExactlyThoseOfTheSpan(t *testing.T) {
	type sample struct {
		at, took time.Duration
		failed   bool
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(most time.Duration) time.Duration { return 1 + time.Duration(random.Int64N(int64(most))) }
		longestGap := upTo(20 * second)
		longestWork := upTo(time.Minute)
		var (
			w                recent.Window
			samples          []sample
			now, restartedAt time.Duration
		)
		for range 200 {
			now += upTo(longestGap)
			if random.IntN(50) == 0 {
				w.Restart(now)
				restartedAt = now
			} else {
				s := sample{now, upTo(longestWork), random.IntN(3) == 0}
				w.Add(s.at, s.took, s.failed)
				samples = append(samples, s)
			}
			now += upTo(longestGap)

			want := recent.Totals{Span: w.Totals(now).Span}
			if age := now - restartedAt; want.Span > age || want.Span < min(age, 30*second) {
				t.Fatalf("seed %d: the span is %s, %s after a restart", seed, want.Span, age)
			}
			for _, s := range samples {
				switch {
				case s.at < now-want.Span:
					continue
				case s.failed:
					want.Failed++
				default:
					want.Succeeded++
				}
				want.Time += s.took
			}
			expectTotals(t, &w, now, want)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	var (
		w   recent.Window
		now time.Duration
	)
	b.ReportAllocs()
	for b.Loop() {
		now += time.Microsecond
		w.Add(now, time.Microsecond, false)
	}
}
