package shares

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// allocate sets each entry's next share. A share falls at once, and rises as far as its sum has room.
func allocate(now time.Time, pools []*pool) {
	setTargets(now, pools)
	anySlow := false
	for _, p := range pools {
		anySlow = p.markSlow(now) || anySlow
	}
	if anySlow {
		setTargets(now, pools)
	}
	for _, p := range pools {
		p.limitRises()
	}
	for _, p := range pools {
		p.delayUnusableTurns()
	}
}

// setTargets sets next to what each entry would have if all but the slow ones gave everything back.
// The pool that leaves its busy processes least is divided first, so that the others do not give a
// process more than it can use.
func setTargets(now time.Time, pools []*pool) {
	admit(now, pools)
	levels := make(map[*pool]float64, len(pools))
	for _, p := range pools {
		p.divide(nil)
		levels[p] = p.level()
	}
	divided := make(map[*pool]bool, len(pools))
	for _, p := range slices.SortedStableFunc(slices.Values(pools), func(a, b *pool) int { return cmp.Compare(levels[a], levels[b]) }) {
		if slices.ContainsFunc(p.entries, func(e *entry) bool { return len(e.requires) > 0 }) {
			p.divide(divided)
		}
		divided[p] = true
	}
}

// divide sets next for the entries that are not slow. None gets more than it can use with its
// shares of the pools that are already divided, unless nobody else wants it.
func (p *pool) divide(divided map[*pool]bool) {
	unit := p.unit()
	scarce := p.unitsPerProcess() < 1
	entries := slices.DeleteFunc(slices.Clone(p.entries), func(e *entry) bool { return e.slow })
	needs := make([]need, len(entries))
	for i, e := range entries {
		needs[i] = need{
			wanted:  (e.usable(divided) + unit - 1) / unit,
			current: e.share.Amount / unit,
			// A spare share would cost a process its place in the queue for a turn.
			noSpare: !e.takesSpare() || (scarce && !e.admitted),
		}
	}
	for i, units := range divide(p.units(), needs) {
		entries[i].next = units * unit
	}
}

// units is how many units the entries that are not slow have to share.
func (p *pool) units() int64 {
	rest := p.limit
	for _, e := range p.entries {
		if e.slow {
			rest -= e.counted
		}
	}
	return max(rest, 0) / p.unit()
}

// unitsPerProcess is below 1 when the processes that have work must take turns.
func (p *pool) unitsPerProcess() float64 {
	busy := 0
	for _, e := range p.entries {
		if e.wanted > 0 && !e.slow {
			busy++
		}
	}
	if busy == 0 {
		return math.Inf(1)
	}
	return float64(p.units()) / float64(busy)
}

// level is the mean target of the entries that would like more, or infinity if there are none.
func (p *pool) level() float64 {
	var total, short float64
	for _, e := range p.entries {
		if e.admitted && e.next < e.wanted {
			total += float64(e.next)
			short++
		}
	}
	if short == 0 {
		return math.Inf(1)
	}
	return total / short
}

// markSlow marks the entries that stay above their targets, as those of a dead process or of long
// calls do, and reports whether there are any. Otherwise whoever waits for that part would wait
// while others are served. While more than the limit is in use, they start nothing at all.
func (p *pool) markSlow(now time.Time) (found bool) {
	overLimit := p.free() < 0
	for _, e := range p.entries {
		loweredLongAgo := e.share.Amount <= e.next && !within(turn, e.share.Since.Time, now)
		if e.counted > e.next && (overLimit || loweredLongAgo) {
			e.slow = true
			found = true
			if overLimit {
				e.next = 0
			}
		}
	}
	return found
}

// limitRises lowers the targets to what can be given now.
func (p *pool) limitRises() {
	free := p.free()
	floors := make([]int64, len(p.entries))
	ceilings := make([]int64, len(p.entries))
	for i, e := range p.entries {
		if !e.mayRise || p.uncertain || free < 0 {
			e.next = min(e.next, e.share.Amount)
		}
		floors[i] = min(e.next, e.counted)
		ceilings[i] = e.next
	}
	for i, amount := range fillEvenly(max(free, 0), floors, ceilings) {
		e := p.entries[i]
		e.next = amount
		if e.holdsUngranted() && amount < e.claim.Held {
			// It could start nothing with that share, and a part of its claim would count as granted.
			e.next = min(amount, e.share.Amount)
		}
	}
}

// delayUnusableTurns keeps a turn from starting until the process has all the shares that it requires.
func (p *pool) delayUnusableTurns() {
	if p.unitsPerProcess() >= 1 {
		return
	}
	for _, e := range p.entries {
		if e.share.Amount == 0 && slices.ContainsFunc(e.requires, func(other *entry) bool { return other.next == 0 }) {
			e.next = 0
		}
	}
}
