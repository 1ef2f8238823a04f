// Package advice_test follows advise through incidents until it rests, and compares the result with
// doing nothing and with the best fixed setting. It also plays each under autoConcurrency.
//
// The manager, the controller, its queue, the policies, the report and the diagnosis are real. The
// clock, the API server and the services that reconciles call are simulated.
package advice_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// sets are reported apart, because only the second says how the rules do on what they were not made for.
var sets = []struct {
	name   string
	scenes []scene
}{{"seen", seen}, {"unseen", unseen}}

// shortScenes is how many scenes go test -short plays under autoConcurrency.
const shortScenes = 9

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	m.Run()
}

func eachScene(t *testing.T, test func(*testing.T, *scene)) {
	for _, set := range sets {
		for _, s := range set.scenes {
			t.Run(set.name+"/"+s.name, func(t *testing.T) { test(t, &s) })
		}
	}
}

func TestAdviceRestsAndDoesNoHarm(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		g, u := NewWithT(t), &user{}
		untouched, advised := s.play(t, "", nil), s.play(t, "", u.act)
		t.Logf("untouched: %v\nadvised: %v\n%s", untouched, advised, strings.Join(u.log, "\n"))

		for i, group := range s.groups {
			if group.role == healthy {
				g.Expect(harm(advised[i], untouched[i])).To(BeEmpty(), "group %d", i)
			}
		}
		g.Expect(harm(s.sum(advised, flooding), s.sum(untouched, flooding))).To(BeEmpty(), "the floods")
		g.Expect(u.lastRound).To(BeNumerically("<", s.measuredFrom()), "the advice must come to rest")
		g.Expect(u.said).To(ContainElement(ContainSubstring(s.says)))
		g.Expect(u.said[len(u.said)-1]).To(ContainSubstring(s.last))
		if s.ends != nil {
			g.Expect(spell(u.set)).To(MatchRegexp("^" + *s.ends + "$"))
		}
	})
}

func TestThreeRoundsComeNearTheBestFixedSetting(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays each scene ten times; make test-all runs it")
	}
	var allHelped, allNear int
	for _, set := range sets {
		var helped, near int
		for _, s := range set.scenes {
			share, canHelp := s.shareOfBest(t)
			if canHelp {
				helped++
			}
			if canHelp && share >= 0.8 {
				near++
			}
		}
		t.Logf("%s: a setting can help in %d of %d scenes, and three rounds reach 80%% of the best in %d", set.name, helped, len(set.scenes), near)
		allHelped += helped
		allNear += near
	}
	NewWithT(t).Expect(allNear).To(BeNumerically(">=", 0.9*float64(allHelped)))
}

func (s *scene) shareOfBest(t *testing.T) (share float64, canHelp bool) {
	fixes := slices.Clone(s.fixes)
	for workers := 2; workers <= 128 && (s.ceiling == 0 || workers <= s.ceiling); workers *= 2 {
		fixes = append(fixes, fmt.Sprint("maxConcurrentReconciles: ", workers))
	}
	var fixed []tally
	for _, fix := range fixes {
		fixed = append(fixed, s.sum(s.play(t, fix, nil), healthy))
	}
	u := &user{mostRounds: 3}
	untouched, advised := s.sum(s.play(t, "", nil), healthy), s.sum(s.play(t, "", u.act), healthy)
	share, canHelp = shareOfBest(advised, untouched, fixed)
	result := "no setting helps"
	if canHelp {
		result = fmt.Sprintf("%.0f%% of the best", 100*share)
	}
	t.Logf("%s: %s; untouched %s; advised %s, with %q", s.name, result, untouched, advised, spell(u.set))
	return share, canHelp
}

func TestAutoConcurrencyKeepsUpWithTheCodesValue(t *testing.T) {
	eachScene(t, func(t *testing.T, s *scene) {
		if testing.Short() && !slices.ContainsFunc(seen[:shortScenes], func(short scene) bool { return short.name == s.name }) {
			t.Skip("make test-all plays it")
		}
		s.mistake = ""
		code := s.sum(s.play(t, "", nil), healthy, flooding)
		auto := s.sum(s.play(t, fmt.Sprintf("autoConcurrency: {max: %d}", max(64, s.workers)), nil), healthy, flooding)
		t.Logf("the code's value got %d done, and autoConcurrency %d", code.total, auto.total)
		NewWithT(t).Expect(auto.total).To(BeNumerically(">=", 0.9*float64(code.total)))
	})
}
