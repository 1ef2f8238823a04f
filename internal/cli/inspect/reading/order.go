package reading

import (
	"errors"
	"fmt"
	"math"
)

// Follows returns nil if the reading is a later one of the process that gave before. Otherwise
// their difference means nothing, and the error says why.
func (r *Reading) Follows(before *Reading) error {
	if later := r.process[startTime] - before.process[startTime]; known(later) && !isClockStep(later) {
		if later > 0 {
			return fmt.Errorf("the operator restarted between the readings, or they are of different processes: "+
				"the first is of one that started at %s, and the second of one that started at %s", before.started(), r.started())
		}
		return fmt.Errorf("the readings are of different processes: the first is of one that started at %s, "+
			"and the second of an older one, which started at %s", before.started(), r.started())
	}
	moved := r.countersSince(before)
	switch {
	case moved.fell && !known(r.process[startTime]):
		return errors.New("counters fell between the readings, so they are in the wrong order, or the operator restarted")
	case moved.fell && moved.rose:
		return errors.New("the readings are of different processes: some counters rose between them, and some fell")
	case moved.fell:
		return errors.New("the readings are in the wrong order: the second is older than the first")
	case before.Standby() && !r.Standby():
		return errors.New("the process became the leader between the readings")
	case !before.Standby() && r.Standby():
		return errors.New("the process lost its leader lease between the readings")
	}
	return nil
}

// SameAs is true for two copies of one page. Serving a page takes memory, so even an idle process never repeats one.
func (r *Reading) SameAs(other *Reading) bool {
	return r.process[allocatedBytes] == other.process[allocatedBytes] && r.countersSince(other) == movement{}
}

// isClockStep is true for a difference of start times that one process can show. Linux counts from
// the second of its boot, which moves by one as the clock is adjusted.
func isClockStep(seconds float64) bool {
	const tolerance = 0.001
	return math.Abs(seconds) < tolerance || math.Abs(math.Abs(seconds)-1) < tolerance
}

// movement says which ways counters have gone.
type movement struct {
	rose, fell bool
}

func (r *Reading) countersSince(before *Reading) movement {
	var moved movement
	for _, d := range definitions {
		if !d.counter {
			continue
		}
		moved.note(before.process[d.series], r.process[d.series])
		for name, q := range r.queues {
			if earlier := before.queues[name]; earlier != nil {
				moved.note(earlier.values[d.series], q.values[d.series])
			}
		}
	}
	return moved
}

func (m *movement) note(before, after float64) {
	// A sum of fractions depends on the order of its parts.
	const rounding = 1e-6
	m.rose = m.rose || after > before+rounding
	m.fell = m.fell || after < before-rounding
}
