package sluicetest_test

import (
	"context"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/pkg/sluicetest"
)

func TestThePeakCountsWorkAsItEnters(t *testing.T) {
	g := NewWithT(t)
	var probe sluicetest.Probe
	first := probe.Enter(t.Context())
	second := probe.Enter(t.Context())
	defer second()
	first()
	first()
	g.Expect(probe.Running()).To(Equal(1))
	g.Expect(probe.Peak()).To(Equal(2))

	probe.ResetPeak()
	g.Expect(probe.Peak()).To(BeZero())
	probe.Enter(t.Context())()
	g.Expect(probe.Peak()).To(Equal(2))
}

func TestHeldWorkWaitsForReleaseOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var probe sluicetest.Probe
		running := func() int {
			synctest.Wait()
			return probe.Running()
		}
		cancellable, cancel := context.WithCancel(t.Context())
		probe.Hold()
		go func() { probe.Enter(cancellable)() }()
		go func() { probe.Enter(t.Context())() }()
		g.Expect(running()).To(Equal(2))

		cancel()
		g.Expect(running()).To(Equal(1))
		probe.Hold()
		probe.Release()
		probe.Release()
		g.Expect(running()).To(BeZero())
	})
}
