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
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 1))
	var heap Heap[int64, int]
	positions := make([]int32, 600)
	ranks := map[int]int64{}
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
	low := slices.DeleteFunc(slices.Clone(wanted), func(i int) bool { return ranks[i] > 10 })
	g.Expect(slices.Sorted(heap.UpTo(10))).To(Equal(low))
	slices.SortStableFunc(wanted, func(a, b int) int { return int(ranks[a] - ranks[b]) })
	for _, i := range wanted {
		g.Expect(heap.Min()).To(Equal(i))
		heap.Remove(&positions[i])
	}
	g.Expect(heap.MinRank()).To(BeEquivalentTo(math.MaxInt64))
	g.Expect(cap(heap)).To(BeNumerically("<=", 256), "it gives its memory back")
}
