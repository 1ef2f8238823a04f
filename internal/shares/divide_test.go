package shares

import (
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestDivide(t *testing.T) {
	for name, c := range map[string]struct {
		total int64
		needs []need
		want  []int64
	}{
		"small demands are met first":        {12, []need{{wanted: 2}, {wanted: 99}, {wanted: 7}}, []int64{2, 5, 5}},
		"a lone busy process gets all":       {12, []need{{current: 6}, {wanted: 99}, {current: 6}}, []int64{0, 12, 0}},
		"the odd slot stays where it is":     {3, []need{{wanted: 9, current: 1}, {wanted: 9, current: 2}}, []int64{1, 2}},
		"what nobody wants is handed out":    {12, []need{{}, {noSpare: true}, {}}, []int64{6, 0, 6}},
		"the idle get a slot before a spare": {5, []need{{wanted: 3, current: 5}, {}, {}}, []int64{3, 1, 1}},
		"a spare stays if others have some":  {12, []need{{current: 8}, {wanted: 1, current: 4}}, []int64{8, 4}},
	} {
		NewWithT(t).Expect(divide(c.total, c.needs)).To(Equal(c.want), name)
	}
}

func TestDivideIsMaxMinFairAndWastesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, amount := NewWithT(t), rapid.Int64Range(0, 40)
		total := amount.Draw(t, "total")
		needs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) need {
			return need{wanted: amount.Draw(t, "wanted"), current: amount.Draw(t, "current")}
		}), 1, 8).Draw(t, "bids")

		amounts := divide(total, needs)
		for i, short := range amounts {
			total -= short
			for j, other := range amounts {
				if short < needs[i].wanted {
					g.Expect(other).To(BeNumerically("<=", min(short+1, needs[j].wanted)))
				}
			}
		}
		g.Expect(total).To(BeZero())
	})
}
