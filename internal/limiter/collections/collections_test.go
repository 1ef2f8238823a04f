package collections

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAListIgnoresAPushOfAMemberAndARemovalOfAStranger(t *testing.T) {
	var list List[string]
	var a, b, c, stranger Link[string]
	list.PushBack(&b, "b")
	list.PushBack(&c, "c")
	list.PushFront(&a, "a")
	list.PushBack(&a, "a")
	list.Remove(&stranger)
	list.Remove(&b)
	list.Remove(&b)
	NewWithT(t).Expect([]string{list.Rotate(), list.Rotate(), list.Rotate(), list.Front(), list.Back()}).To(Equal([]string{"a", "c", "a", "c", "a"}))
}

func TestAHeapKeepsItsOrderThroughRandomChanges(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 1))
	var heap Heap[int64, int]
	positions, ranks := make([]int32, 600), map[int]int64{}
	for range 5000 {
		if i := random.IntN(len(positions)); random.IntN(3) == 0 {
			heap.Remove(&positions[i])
			delete(ranks, i)
		} else {
			ranks[i] = random.Int64N(50)
			heap.Put(&positions[i], i, ranks[i], int64(i))
		}
	}
	wanted := slices.Sorted(maps.Keys(ranks))
	slices.SortStableFunc(wanted, func(a, b int) int { return int(ranks[a] - ranks[b]) })
	for _, i := range wanted {
		g.Expect(heap.Min()).To(Equal(i))
		heap.Remove(&positions[i])
	}
	g.Expect(heap.MinRank()).To(BeEquivalentTo(math.MaxInt64))
	g.Expect(cap(heap)).To(BeNumerically("<=", 256), "it gives its memory back")
}

func TestARankingHasTheHighestPrioritiesOnTopAndFindsAll(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(2, 2))
	var ranking Ranking[int]
	all, onTop := map[int]*int{}, map[*int]bool{}
	for range 3000 {
		priority := []int{random.IntN(30) - 15, math.MinInt, math.MaxInt}[random.IntN(20)/9]
		g.Expect(ranking.Get(priority)).To(BeIdenticalTo(all[priority]))
		if element := all[priority]; element != nil {
			onTop[ranking.Remove(priority)] = true
			delete(onTop, element)
			delete(all, priority)
		} else {
			all[priority], onTop[&priority] = &priority, true
			delete(onTop, ranking.Insert(priority, &priority))
		}
		delete(onTop, nil)

		highest := slices.Sorted(maps.Keys(all))
		slices.Reverse(highest)
		g.Expect(ranking.Top).To(HaveLen(min(len(all), topSize)))
		g.Expect(onTop).To(HaveLen(len(ranking.Top)), "the caller is told of each move")
		for i, element := range ranking.Top {
			g.Expect(*element == highest[i] && onTop[element]).To(BeTrue())
		}
	}
}
