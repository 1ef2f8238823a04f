// Package promises checks the README's five promises over hours of simulated time.
//
// A seed decides a scenario: policies, changes of objects, faults and restarts, and how each reconcile
// goes. The operator is real from its informers to its workers, and so is all of Sluice in it. The API
// server and the services are simulated. An oracle watches what the API server sends and what the
// reconcilers see, and works out from the manual's rules what should happen.
//
//go:debug randseednop=0
package promises

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run (default 8, and 1 with -short)")
)

// check is one way to break a promise.
type check string

const (
	unlikeStock      check = "No policy, no change: it differs from stock"
	lost             check = "Delay, never drop: work was lost"
	starved          check = "Delay, never drop: a key starves"
	cancelledWork    check = "Delay, never drop: work was cancelled"
	countedAsFailure check = "Delay, never drop: a wait counts as a failure"
	early            check = "Delay, never drop: a delay was cut short"
	notAtOnce        check = "A change reaches what is waiting: a key waits for nothing"
	brokenPause      check = "A change reaches what is waiting: a pause does not hold"
	overLimit        check = "A change reaches what is waiting: a limit does not hold"
	overCodeRate     check = "Sluice cannot take your operator down: the code's retry rate does not hold"
	stopped          check = "Sluice cannot take your operator down: it stopped"
	unreadPolicies   check = "Sluice cannot take your operator down: work began without its limits"
	notCaughtUp      check = "Sluice cannot take your operator down: it did not recover"
	falseLimits      check = "Status and metrics tell the truth: limits"
	falseSupport     check = "Status and metrics tell the truth: unsupported settings"
	falseLoad        check = "Status and metrics tell the truth: load"
	falseReason      check = "Status and metrics tell the truth: why keys wait"
	falseHealth      check = "Status and metrics tell the truth: the policy watch"
)

// situation is something that must come about, or some checks would prove nothing.
type situation string

const (
	pausedAfterRestart situation = "a key stays paused after a restart"
	changeOverABatch   situation = "policies change while over 1,024 keys wait"
	underTwoFullLimits situation = "a key waits for two limits"
	timedOut           situation = "a reconcile times out"
	reportRead         situation = "a report is checked"
)

var hosts = []host{onManager, onClientGo}

func init() {
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}

func TestThePromisesHoldUnderRandomPoliciesFaultsAndRestarts(t *testing.T) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			missed := map[situation]bool{
				pausedAfterRestart: true, changeOverABatch: true, underTwoFullLimits: true, reportRead: true, timedOut: h.wrapsReconcile,
			}
			forEachSeed(t, seeds(), func(t *testing.T, seed uint64) {
				for s, reached := range simulate(t, seed, h, stepsOf(seed, false)).reached {
					missed[s] = missed[s] && !reached
				}
			})
			for s := range missed {
				// A seed of one's own need not have it all.
				if missed[s] && *seedCount == 0 {
					t.Errorf("It never came about that %s.", s)
				}
			}
		})
	}
}

func TestWithoutAPolicyEveryReconcileStartsWhenItDoesInStock(t *testing.T) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			forEachSeed(t, (seeds()+1)/2, func(t *testing.T, seed uint64) {
				stock := h
				stock.stock = true
				// The oracle checks stock too, which shows that it asks for nothing of Sluice's own.
				want := inOrder(simulate(t, seed, stock, stepsOf(seed, true)).starts)
				got := inOrder(simulate(t, seed, h, stepsOf(seed, true)).starts)
				for i := range min(len(got), len(want)) {
					if got[i] != want[i] {
						t.Fatalf("%s: start %d was %s, and in stock %s", unlikeStock, i, got[i], want[i])
					}
				}
				if len(got) != len(want) {
					t.Fatalf("%s: there were %d starts, and in stock %d", unlikeStock, len(got), len(want))
				}
			})
		})
	}
}

// start is one reconcile.
type start struct {
	at  time.Duration
	key string
}

func (s start) String() string { return fmt.Sprint(s.key, " at ", s.at) }

func inOrder(byKey map[keyID][]time.Duration) (starts []start) {
	for id, times := range byKey {
		for _, at := range times {
			starts = append(starts, start{at, id.String()})
		}
	}
	slices.SortFunc(starts, func(a, b start) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key)) })
	return starts
}

func seeds() uint64 {
	if testing.Short() {
		return cmp.Or(*seedCount, 1)
	}
	return cmp.Or(*seedCount, 8)
}

func forEachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("Repeat it with: go test ./test/simulation/promises -seed %d -seeds 1", seed)
				}
			})
			test(t, seed)
		})
	}
}

func simulate(t *testing.T, seed uint64, h host, steps []step) (w *world) {
	rand.Seed(int64(seed)) //nolint:staticcheck // client-go takes its jitter from the global source.
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, &h)
		w.play(steps)
	})
	for _, c := range slices.Sorted(maps.Keys(w.broken)) {
		t.Error(w.broken[c])
	}
	return w
}
