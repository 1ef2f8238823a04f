package shares

import (
	"cmp"
	"slices"
)

// need is what one process wants and has of a sum.
type need struct {
	wanted, current int64
	// noSpare is true if it is to get nothing that it does not ask for.
	noSpare bool
}

// divide returns what each process should have of the total.
//
// Demand is met max-min fairly. What nobody wants is handed out too, so that new work need not wait
// for a share: half of it evenly, and the rest left where it is, since every move costs writes.
func divide(total int64, needs []need) []int64 {
	amounts := make([]int64, len(needs))
	// give shares out at most the amount, to each up to its room, and takes that off the total.
	give := func(amount int64, room func(i int) int64) {
		order := make([]int, len(needs))
		for i := range order {
			order[i] = i
		}
		// An odd unit stays with whoever has it.
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(needs[b].current-amounts[b], needs[a].current-amounts[a]) })
		rooms := make([]int64, len(needs))
		for place, i := range order {
			rooms[place] = max(room(i), 0)
		}
		for place, given := range fillEvenly(amount, make([]int64, len(needs)), rooms) {
			amounts[order[place]] += given
			total -= given
		}
	}
	unbounded := func(i int) int64 {
		if needs[i].noSpare {
			return 0
		}
		return total
	}

	give(total, func(i int) int64 { return needs[i].wanted })
	give(total, func(i int) int64 { return min(unbounded(i), 1-amounts[i]) })
	give(total/2, unbounded)
	give(total, func(i int) int64 { return min(unbounded(i), needs[i].current-amounts[i]) })
	give(total, unbounded)
	return amounts
}

// fillEvenly adds at most the amount to the floors, the lowest first and none past its ceiling.
// The first ones get the odd units.
func fillEvenly(amount int64, floors, ceilings []int64) []int64 {
	filledTo := func(level int64, i int) int64 { return max(floors[i], min(level, ceilings[i])) }
	cost := func(level int64) (sum int64) {
		for i := range floors {
			sum += filledTo(level, i) - floors[i]
		}
		return sum
	}
	var level, highest int64
	for _, ceiling := range ceilings {
		highest = max(highest, ceiling)
	}
	for level < highest {
		if middle := highest - (highest-level)/2; cost(middle) <= amount {
			level = middle
		} else {
			highest = middle - 1
		}
	}

	odd := amount - cost(level)
	filled := make([]int64, len(floors))
	for i := range filled {
		filled[i] = filledTo(level, i)
		if odd > 0 && filledTo(level+1, i) > filled[i] {
			filled[i]++
			odd--
		}
	}
	return filled
}
