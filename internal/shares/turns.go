package shares

import (
	"cmp"
	"slices"
	"time"
)

// turn is how long a process keeps its slot while another has none. It is also how long the others
// wait for a process to release a part of its share before they go on without that part.
const turn = 10 * time.Second

// rank orders the processes that want a share of a sum, first to last.
type rank int

const (
	// inTurn has had its share for less than a turn.
	inTurn rank = iota
	// waiting has no share.
	waiting
	// pastTurn has had its share for a turn or more.
	pastTurn
	// notReady has no share, and either still runs work or cannot be given one now.
	notReady
)

// candidate is an entry that has work, with those that it requires. All or none are admitted.
type candidate struct {
	entries []*entry
	// rank and since are those of the entry whose pool is scarcest.
	rank  rank
	since time.Time
}

// admit decides which entries get a share now. That is all that have work, unless a pool has too
// few units for them. It decides for all pools together, so that a process's turns coincide.
func admit(now time.Time, pools []*pool) {
	left := make(map[*pool]int64, len(pools))
	for _, p := range pools {
		left[p] = p.units()
		for _, e := range p.entries {
			e.admitted = e.reserved && !e.slow && left[p] > 0
			if e.admitted {
				left[p]--
			}
		}
	}
	queue := candidates(now, pools)

	// One that waits for several pools sets aside a unit of each. Otherwise it could wait for ever,
	// if their turns never ended together.
	setAside := map[*entry]bool{}
	for _, c := range queue {
		if c.admit(left) || c.rank != waiting {
			continue
		}
		for _, e := range c.entries {
			if !e.admitted && !setAside[e] && left[e.pool] > 0 {
				setAside[e] = true
				left[e.pool]--
			}
		}
	}

	// Meanwhile those units stay with whoever has them, and so start no new turn. Any others are used too.
	for e := range setAside {
		left[e.pool]++
	}
	for _, c := range queue {
		if c.rank == pastTurn {
			c.admit(left)
		}
	}
	for _, c := range queue {
		c.admit(left)
	}
}

// admit takes a unit for each of the candidate's entries that lacks one, if all of them can have it.
func (c *candidate) admit(left map[*pool]int64) bool {
	if slices.ContainsFunc(c.entries, func(e *entry) bool { return !e.admitted && left[e.pool] == 0 }) {
		return false
	}
	for _, e := range c.entries {
		if !e.admitted {
			e.admitted = true
			left[e.pool]--
		}
	}
	return true
}

// candidates returns those that the end of a turn could admit, in the order of their turns.
func candidates(now time.Time, pools []*pool) []candidate {
	unitsPerProcess := make(map[*pool]float64, len(pools))
	for _, p := range pools {
		unitsPerProcess[p] = p.unitsPerProcess()
	}
	var queue []candidate
	for _, p := range pools {
		for _, e := range p.entries {
			entries := append([]*entry{e}, e.requires...)
			if e.wanted == 0 || slices.ContainsFunc(entries, func(e *entry) bool { return e.slow || unitsPerProcess[e.pool] == 0 }) {
				continue
			}
			scarcest := slices.MinFunc(entries, func(a, b *entry) int { return cmp.Compare(unitsPerProcess[a.pool], unitsPerProcess[b.pool]) })
			queue = append(queue, candidate{entries, scarcest.rank(now), scarcest.share.Since.Time})
		}
	}
	slices.SortStableFunc(queue, func(a, b candidate) int {
		// Of those that wait, the longest goes first. Of the others, the longest goes last.
		byAge := a.since.Compare(b.since)
		if a.rank != waiting {
			byAge = -byAge
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), byAge, cmp.Compare(len(b.entries), len(a.entries)))
	})
	return queue
}

func (e *entry) rank(now time.Time) rank {
	switch {
	case e.share.Amount > 0 && within(turn, e.share.Since.Time, now):
		return inTurn
	case e.share.Amount > 0:
		return pastTurn
	case e.mayRise && e.counted == 0 && e.claim.Held == 0:
		return waiting
	default:
		return notReady
	}
}

// within takes a time far ahead for an old one, since another leader's clock may have set it.
func within(period time.Duration, since, now time.Time) bool {
	return now.Sub(since).Abs() < period
}
