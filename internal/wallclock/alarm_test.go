package wallclock

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestAnAlarmGoesByTheClockWhereverThatIsSet(t *testing.T) {
	for name, c := range map[string]struct{ jump, ringsAfter time.Duration }{
		"left alone":           {0, time.Hour + time.Second},
		"forward":              {20 * time.Minute, 40*time.Minute + time.Second},
		"forward past it":      {48 * time.Hour, 70 * time.Second},
		"back, so it must ask": {-time.Hour, 70 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var offset atomic.Int64
				alarm := NewAlarm(func() time.Time { return time.Now().Add(time.Duration(offset.Load())) })
				began := time.Now()
				alarm.Set(began, began.Add(time.Hour+time.Second))
				time.Sleep(65 * time.Second)
				offset.Store(int64(c.jump))
				<-alarm.Rings()
				NewWithT(t).Expect(time.Since(began)).To(Equal(c.ringsAfter))
			})
		})
	}
}

func TestOnlyTheLastTimeThatWasSetRings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		alarm := NewAlarm(time.Now)
		began := time.Now()
		alarm.Set(began, began.Add(time.Second))
		alarm.Set(began, began.Add(time.Minute))
		<-alarm.Rings()
		g.Expect(time.Since(began)).To(Equal(time.Minute))

		alarm.Set(time.Now(), time.Now().Add(time.Second))
		alarm.Stop()
		time.Sleep(time.Hour)
		g.Expect(alarm.Rings()).NotTo(Receive())
	})
}
