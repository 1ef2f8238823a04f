package simservice

import "slices"

// Best returns, for each phase, the most successes a second that a fixed limit gives, and the
// smallest limit that comes within 2% of that.
func (s Scenario) Best() []Result {
	var best []Result
	for _, capacity := range s.Capacities {
		// Each phase is played alone, so that an earlier one leaves no objects in a long backoff.
		s.Capacities = []int{capacity}
		best = append(best, s.bestOfOnePhase())
	}
	return best
}

func (s Scenario) bestOfOnePhase() Result {
	play := func(limit int) Result { return s.Play(0, func() Limiter { return Fixed(limit) })[0] }
	atMax := play(s.Max)
	most := atMax.Successes
	// A limit under the capacity leaves the service idle. From there, go up until two steps have gained nothing.
	var tried []Result
	for limit, useless := s.Capacities[0]/max(s.Controllers, 1), 0; limit > 0 && limit < s.Max && useless < 2; limit += limit/8 + 1 {
		result := play(limit)
		if len(tried) > 0 && result.Successes <= tried[len(tried)-1].Successes {
			useless++
		}
		tried = append(tried, result)
		most = max(most, result.Successes)
	}
	tried = append(tried, atMax)
	smallest := slices.IndexFunc(tried, func(r Result) bool { return r.Successes >= 0.98*most })
	return Result{Successes: most, Limit: tried[smallest].Limit}
}
