package sluice_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/pkg/sluice"
)

// processes makes numbered runners, each of which takes a second to open.
type processes struct {
	sluice.SharedRunner[int]

	mu       sync.Mutex
	opened   int
	closed   []int
	mostLive int
}

func newProcesses(maxUses, maxDraining int) *processes {
	p := &processes{}
	p.MaxUses = maxUses
	p.MaxDraining = maxDraining
	p.Open = func(context.Context) (int, error) {
		time.Sleep(second)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.opened++
		p.mostLive = max(p.mostLive, p.opened-len(p.closed))
		return p.opened, nil
	}
	p.Close = func(id int) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closed = append(p.closed, id)
		return nil
	}
	return p
}

func (p *processes) mustLease(g *WithT, want int) (release func()) {
	id, release, err := p.Lease(context.Background())
	g.ExpectWithOffset(1, err).NotTo(HaveOccurred())
	g.ExpectWithOffset(1, id).To(Equal(want))
	return release
}

func (p *processes) refusal() error {
	_, _, err := p.Lease(context.Background())
	return err
}

func TestARunnerDrainsClosesAndIsReplaced(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		p := newProcesses(2, 0)
		first := p.mustLease(g, 1)
		last := p.mustLease(g, 1)
		g.Expect(p.refusal()).To(MatchError(sluice.IsBusy, "IsBusy"))
		first()
		first()
		g.Expect(p.closed).To(BeEmpty())
		last()
		g.Expect(p.closed).To(Equal([]int{1}))
		p.mustLease(g, 2)
	})
}

func TestMaxDrainingLetsAFreshRunnerStartBesideOldOnes(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		p := newProcesses(1, 1)
		first := p.mustLease(g, 1)
		p.mustLease(g, 2)
		g.Expect(p.refusal()).To(MatchError(sluice.IsBusy, "IsBusy"))
		first()
		p.mustLease(g, 3)
	})
}

func TestAnOpenThatFailsOrPanicsIsTriedAgain(t *testing.T) {
	bubble(t, func(_ *testing.T, g *WithT) {
		p := newProcesses(0, 0)
		open := p.Open
		p.Open = func(context.Context) (int, error) { return 0, errCloud }
		g.Expect(p.refusal()).To(MatchError(errCloud))
		p.Open = func(context.Context) (int, error) { panic("boom") }
		g.Expect(func() { _ = p.refusal() }).To(Panic())
		p.Open = nil
		g.Expect(p.refusal()).To(MatchError(ContainSubstring("Open is nil")))
		p.Open = open
		p.mustLease(g, 1)
	})
}

func TestShutdownWaitsForLeasesAndRefusesMore(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		p := newProcesses(0, 0)
		time.AfterFunc(time.Minute, p.mustLease(g, 1))
		impatient, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		g.Expect(p.Shutdown(impatient)).To(MatchError(context.DeadlineExceeded))
		g.Expect(p.refusal()).To(MatchError(ContainSubstring("shut down")))
		g.Expect(p.Shutdown(t.Context())).To(Succeed())
		g.Expect(p.closed).To(Equal([]int{1}))
	})
}

func TestUnderManyCallersEachRunnerIsUsedSoOftenAndClosedOnce(t *testing.T) {
	bubble(t, func(t *testing.T, g *WithT) {
		p := newProcesses(10, 2)
		var callers sync.WaitGroup
		for i := range 95 {
			callers.Go(func() {
				id, release, err := p.Lease(t.Context())
				for ; err != nil; id, release, err = p.Lease(t.Context()) {
					time.Sleep(second)
				}
				defer release()
				time.Sleep(time.Duration(10+i%7) * second)
				p.mu.Lock()
				defer p.mu.Unlock()
				g.Expect(p.closed).NotTo(ContainElement(id))
			})
		}
		callers.Wait()
		g.Expect(p.Shutdown(t.Context())).To(Succeed())
		g.Expect(slices.Sorted(slices.Values(p.closed))).To(Equal([]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}))
		g.Expect(p.mostLive).To(Equal(3))
	})
}
