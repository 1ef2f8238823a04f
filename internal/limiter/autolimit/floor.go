package autolimit

import "time"

const (
	// probeVerdict is how many successes pass a probe. As many failures after the first success fail it.
	probeVerdict = 3
	// failingRounds is how long most work must fail, while some succeeds, before a probe. A probe
	// costs about three rounds of those successes.
	failingRounds = 64
	// A lower limit is given up after this many reconcile times without a success. After timeouts it
	// gets longer with each probe, since the service may still be working through the calls that were given up.
	patienceRounds        = 4
	patienceAfterTimeouts = 12
	mostPatienceDoublings = 3
	// comparedRounds is how many reconcile times a lower limit's rate is taken over.
	comparedRounds = 16
	// timeoutFactor is how many times slower than a success a failure must be to pass for a timeout.
	timeoutFactor = 3
)

// floorState says whether the limit may be under the code's value.
type floorState uint8

const (
	// holding keeps the limit at the code's value or above.
	holding floorState = iota
	// probing sets the least limit, to see whether the failures end.
	probing
	// refilling sets the code's value again. The service has had a rest, so this round proves nothing.
	refilling
	// confirming stays there, to see whether the failures come back.
	confirming
	// lifted lets the search go under the code's value.
	lifted
)

// floor decides whether the limit may go under the value in the controller's code.
type floor struct {
	// code is that value, within the bounds.
	code  int
	state floorState
	// since is when the state began.
	since time.Duration
	// firstTries and retries have ended since then, or since a look at them found nothing.
	firstTries, retries tally
	// failedRetries counts those since the last success.
	failedRetries int
	// probe has the reconciles of a probe, from its first success on.
	probe tally
	// firstTryFailed is how the last first try ended.
	firstTryFailed bool
	// vainProbes doubles what the next probe needs.
	vainProbes int

	// quickest is the shortest success so far. longest is the longest reconcile that led to the probe.
	quickest, longest time.Duration
	// probeTime is how long the probe's last success took.
	probeTime time.Duration
	// codeRate is the successes a second that the code's value gave after the probe.
	codeRate float64
	// deadline is when a lower limit is given up, unless something succeeds.
	deadline time.Duration
}

func (f *floor) enter(state floorState, now time.Duration) {
	f.state = state
	f.since = now
	f.firstTries = tally{}
	f.retries = tally{}
	f.failedRetries = 0
	f.probe = tally{}
	f.extendDeadline(now)
}

func (f *floor) extendDeadline(now time.Duration) {
	rounds := time.Duration(patienceRounds)
	if f.quickest > 0 && f.longest >= timeoutFactor*f.quickest {
		rounds = patienceAfterTimeouts << min(f.vainProbes, mostPatienceDoublings)
	}
	f.deadline = now + rounds*f.longest
}

// allowsLess reports whether the limit may be under the code's value now.
func (f *floor) allowsLess() bool { return f.state == probing || f.state == lifted }

// observe takes in a reconcile that has ended. mayProbe is false while the limit could fall without one.
func (f *floor) observe(r Reconcile, mayProbe bool) {
	if r.NotReady {
		f.expire(r.End)
		return
	}
	took := r.End - r.Start
	if !r.Failed && (f.quickest == 0 || took < f.quickest) {
		f.quickest = took
	}
	if r.Start >= f.since || f.state == confirming {
		f.count(r)
	}
	switch f.state {
	case holding:
		f.lookForOverload(r, mayProbe)
	case probing:
		f.judgeProbe(r)
	case refilling:
		if f.roundIsOver(r.End) {
			f.enter(confirming, r.End)
		}
	case confirming:
		if f.roundIsOver(r.End) {
			f.confirm(r.End)
		}
	case lifted:
		f.compareWithCode(r)
	}
	f.expire(r.End)
}

func (f *floor) count(r Reconcile) {
	if r.FailedBefore {
		f.retries.count(r)
	} else {
		f.firstTries.count(r)
		f.firstTryFailed = r.Failed
	}
	if !r.Failed {
		f.failedRetries = 0
	} else if r.FailedBefore {
		f.failedRetries++
	}
	if f.state == holding {
		f.longest = max(f.longest, r.End-r.Start)
	}
}

// lookForOverload starts a probe if first tries and retries fail alike. Where only one of the two
// does, the failures follow the objects, and fewer workers would not help.
func (f *floor) lookForOverload(r Reconcile, mayProbe bool) {
	needed := max(f.code, minRoundSize) << f.vainProbes
	nothingSucceeds := f.firstTryFailed && f.failedRetries >= 2*needed
	all := f.ended()
	longEnough := all.total() >= float64(failingRounds*needed)
	mostFails := longEnough && all.wastesMostTime() && f.firstTries.mostlyFails() && f.retries.mostlyFails()
	switch {
	case mayProbe && (nothingSucceeds || mostFails):
		f.enter(probing, r.End)
	case longEnough:
		if !all.mostlyFails() {
			f.vainProbes = 0
		}
		f.longest = r.End - r.Start
		f.enter(holding, r.End)
	}
}

func (f *floor) judgeProbe(r Reconcile) {
	ranUnderCode := r.Start < f.since
	if ranUnderCode || r.Failed && f.probe.successes == 0 {
		return
	}
	f.probe.count(r)
	if !r.Failed {
		f.probeTime = r.End - r.Start
		f.extendDeadline(r.End)
	}
	switch {
	case f.probe.successes == probeVerdict:
		f.enter(refilling, r.End)
	case f.probe.failures == probeVerdict:
		f.giveUp(r.End)
	}
}

func (f *floor) roundIsOver(now time.Duration) bool {
	all := f.ended()
	return all.total() >= float64(max(f.code, minRoundSize)) && now-f.since >= f.longest
}

// confirm tells an overload from an outage that happened to end during the probe.
func (f *floor) confirm(now time.Duration) {
	all := f.ended()
	if all.mostlyFails() && all.wastesMostTime() {
		f.codeRate = f.rate(now)
		f.enter(lifted, now)
	} else {
		f.giveUp(now)
	}
}

// compareWithCode keeps the floor lifted only for as long as more gets done than at the code's value.
func (f *floor) compareWithCode(r Reconcile) {
	if !r.Failed {
		f.extendDeadline(r.End)
	}
	switch {
	case r.End-f.since < comparedRounds*f.longest:
	case f.rate(r.End) > f.codeRate:
		f.vainProbes = 0
		f.enter(lifted, r.End)
	default:
		f.giveUp(r.End)
	}
}

// rate returns the successes a second since the state began.
func (f *floor) rate(now time.Duration) float64 {
	return f.ended().successes / (now - f.since).Seconds()
}

// firstLowerLimit returns a limit that gets more done than the code's value did, going by the probe's time.
func (f *floor) firstLowerLimit() int {
	return min(int(2*f.codeRate*f.probeTime.Seconds()), f.code/2)
}

func (f *floor) expire(now time.Duration) {
	if f.allowsLess() && now >= f.deadline {
		f.giveUp(now)
	}
}

func (f *floor) giveUp(now time.Duration) {
	const mostVainProbes = 10
	f.vainProbes = min(f.vainProbes+1, mostVainProbes)
	f.enter(holding, now)
}

func (f *floor) ended() tally {
	all := f.firstTries
	all.add(f.retries, 1)
	return all
}
