package advice_test

import (
	"fmt"
	"slices"
	"time"
)

// outcome is what came of a play, for each of the scene's groups.
type outcome []tally

// tally is the work that some objects got done.
type tally struct {
	// total counts the successes of the whole play, and late those of its last third.
	total, late int
	// waited is the sum, and waits the number, of the times from an edit or a due poll to its success.
	// They cover the last third, and the work that is still owed at the end.
	waited time.Duration
	waits  int
}

// measuredFrom leaves the advice two thirds of a scene to come to rest.
func (s *scene) measuredFrom() time.Duration {
	return s.end() * 2 / 3
}

func (t *tally) succeed(waited time.Duration, late bool) {
	t.total++
	if late {
		t.late++
		t.addWait(waited)
	}
}

func (t *tally) addWait(waited time.Duration) {
	t.waited += waited
	t.waits++
}

// wait returns the mean, in seconds.
func (t tally) wait() float64 {
	return t.waited.Seconds() / float64(max(t.waits, 1))
}

func (t tally) String() string {
	return fmt.Sprintf("%d done, wait %.1fs", t.late, t.wait())
}

// sum adds up the groups that have one of the roles.
func (s *scene) sum(o outcome, roles ...role) tally {
	var sum tally
	for i, t := range o {
		if slices.Contains(roles, s.groups[i].role) {
			sum.total += t.total
			sum.late += t.late
			sum.waited += t.waited
			sum.waits += t.waits
		}
	}
	return sum
}

// noise is how far two plays of one scene may differ, since goroutines that wake at one instant run in any order.
const noise = 0.1

// harm says how a group is worse off than when nothing is done, or returns "".
func harm(advised, untouched tally) string {
	// A backlog that was cleared early leaves less to do late.
	fewer := float64(advised.late) < (1-noise)*float64(untouched.late)-1 && advised.total < untouched.total
	switch {
	case (untouched.total > 0 && advised.total == 0) || (untouched.late > 0 && advised.late == 0 && advised.total < untouched.total):
		return "stopped ending"
	case fewer:
		return "gets less done"
	case advised.wait() > (1+noise)*untouched.wait()+0.5:
		return "waits longer"
	}
	return ""
}

// shareOfBest returns how much of what fixed settings give was reached: of the highest rate, and of
// the largest cut in the wait, whichever is less. It returns false if none of them clearly helps.
func shareOfBest(advised, untouched tally, fixed []tally) (share float64, canHelp bool) {
	most, shortest := untouched.late, untouched.wait()
	for _, t := range fixed {
		most = max(most, t.late)
		shortest = min(shortest, t.wait())
	}
	share = 1
	if float64(most) > (1+2*noise)*float64(untouched.late)+1 {
		canHelp = true
		share = min(share, float64(advised.late)/float64(most))
	}
	if shortest < (1-2*noise)*untouched.wait()-1 {
		canHelp = true
		share = min(share, (untouched.wait()-advised.wait())/(untouched.wait()-shortest))
	}
	return share, canHelp
}
