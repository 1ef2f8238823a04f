package outcomes

import (
	"errors"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/clock"
)

type object struct {
	uid        string
	generation int64
}

func (o object) Identity() (name, uid string) { return "name", o.uid }
func (o object) GetGeneration() int64         { return o.generation }
func (object) GetResourceVersion() string     { return "1" }

func at(d time.Duration) clock.Instant { return clock.Start.Add(d) }

// reconcile asks for the call "create" in a reconcile that ends well, and starts it if it may.
func reconcile(s *Set, o object, now clock.Instant) *Call {
	s.BeginReconcile(now)
	defer s.EndReconcile(true, false, now)
	attempt := NewCall(o, "create", false)
	shown, mayStart := s.Ask(attempt, o, now)
	if !mayStart {
		return shown
	}
	s.Start(attempt)
	return attempt
}

// fail ends a call with a backoff of a minute, unless the failure is terminal.
func fail(s *Set, c *Call, failure backoff.Failure, now clock.Instant) {
	retry := c.Retry
	if !failure.Terminal {
		retry.Failures++
		retry.Begin(now, backoff.CodeWait{Delay: time.Minute, DelayEnd: now.Add(time.Minute)}, 0)
	}
	s.Fail(c, errors.New("failed"), failure, retry, now)
}

func TestASuccessIsUndeliveredThenSettlesAndThenExpires(t *testing.T) {
	g := NewWithT(t)
	s := new(Set)
	c := reconcile(s, object{}, at(0))
	s.Succeed(c, "value", at(time.Second))
	g.Expect(s.HasUndelivered()).To(BeTrue())
	g.Expect(reconcile(s, object{}, at(2*time.Second))).To(HaveField("Value", "value"))
	g.Expect(s.HasUndelivered()).To(BeFalse())

	next, _ := s.Expire(at(2*time.Second), false)
	g.Expect(next).To(Equal(at(32 * time.Second)))
	_, again := s.Expire(next, false)
	g.Expect(again).To(BeFalse(), "nobody asked after it had settled")
	g.Expect(s.Empty()).To(BeTrue())
}

func TestAFailureStandsUntilItsBackoffIsOverAndNewBoundsReachIt(t *testing.T) {
	g := NewWithT(t)
	s := new(Set)
	first := reconcile(s, object{}, at(0))
	fail(s, first, backoff.Failure{}, at(0))
	g.Expect(reconcile(s, object{}, at(time.Second))).To(BeIdenticalTo(first))
	next, _ := s.NextReconcile()
	g.Expect(next).To(Equal(at(time.Minute)))

	s.SetBounds(backoff.Bounds{MaxDelay: 10 * time.Second})
	next, _ = s.NextReconcile()
	g.Expect(next).To(Equal(at(10 * time.Second)))
	second := reconcile(s, object{}, next)
	g.Expect([]int{int(second.State()), second.Retry.Failures}).To(Equal([]int{int(Running), 1}))

	s.Abandon(second)
	g.Expect(slices.Collect(s.All())).To(Equal([]*Call{first}), "an abandoned attempt leaves the count as it was")
}

func TestATerminalFailureAgesOnlyOnceAReconcileDoesNotAskForIt(t *testing.T) {
	g := NewWithT(t)
	s := new(Set)
	c := reconcile(s, object{}, at(0))
	fail(s, c, backoff.Failure{Terminal: true}, at(0))
	for _, now := range []clock.Instant{at(0), at(time.Hour)} {
		g.Expect(reconcile(s, object{}, now)).To(BeIdenticalTo(c))
		retry, _ := s.NextReconcile()
		expiry, _ := s.Expire(now, false)
		g.Expect([]clock.Instant{retry, expiry}).To(HaveEach(clock.Never))
	}
	s.BeginReconcile(at(2 * time.Hour))
	expiry, _ := s.Expire(at(2*time.Hour), false)
	g.Expect(expiry).To(Equal(at(2*time.Hour + UnaskedLife)))
}

func TestAnotherNameWaitsForTheCallThatRuns(t *testing.T) {
	g := NewWithT(t)
	s := new(Set)
	c := reconcile(s, object{}, at(0))
	shown, mayStart := s.Ask(NewCall(object{}, "delete", false), object{}, at(0))
	g.Expect(shown == nil && !mayStart).To(BeTrue())
	g.Expect(s.Abandon(c)).To(BeTrue(), "the key must be queued for the other name")
}

func TestARecreatedObjectLeavesNoFailureOfItsPredecessor(t *testing.T) {
	g := NewWithT(t)
	s := new(Set)
	fail(s, reconcile(s, object{uid: "old"}, at(0)), backoff.Failure{}, at(0))
	second := reconcile(s, object{uid: "new"}, at(0))
	g.Expect(slices.Collect(s.All())).To(Equal([]*Call{second}))
	g.Expect(s.Failing()).To(BeFalse())

	reconcile(s, object{uid: "newer"}, at(0))
	g.Expect(second.Obsolete()).To(BeTrue())
}
