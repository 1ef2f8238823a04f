package sluicequeue_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// inBackground reports whether a call has returned.
func inBackground(call func()) (returned func() bool) {
	var done atomic.Bool
	go func() {
		call()
		done.Store(true)
	}()
	synctest.Wait()
	return done.Load
}

func TestAfterShutDownWorkersFinishTheKeysThatAreDueWithinTheLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		r.apply(ofFoo + "maxConcurrentReconciles: 2")
		ended := inBackground(c.run(r, 4))
		c.add(shopKeys(10)...)
		c.AddAfter("later", time.Second)
		c.ShutDown()
		c.add("too late")

		pass(5*time.Second - 1)
		r.Expect(ended()).To(BeFalse())
		pass(1)
		r.Expect(ended()).To(BeTrue())
		r.Expect(c.starts()).To(ConsistOf(shopKeys(10)))
		r.Expect(c.mostAtOnce()).To(Equal(2))
		r.Expect(r.reported().Controllers).To(BeEmpty())
	})
}

func TestAShutdownNeitherWaitsForAPauseOrARateNorBreaksIt(t *testing.T) {
	for spec, started := range map[string][]string{
		ofFoo + "paused: true":                    {"shop/running"},
		ofFoo + "rateLimit: {count: 1, per: 24h}": {"shop/running", "shop/0"},
		"target: {group: example.com, kind: Foo, objects: {namespaces: [shop]}}, paused: true": {"shop/running", "bank/0"},
	} {
		withRig(t, func(r *rig) {
			c := newFoos(r)
			ended := inBackground(c.run(r, 2))
			c.add("shop/running")
			r.apply(spec)
			c.add("shop/0", "shop/1", "bank/0")

			drained := inBackground(c.ShutDownWithDrain)
			r.Expect(drained()).To(BeFalse())
			pass(time.Second)
			r.Expect(drained()).To(BeTrue())
			r.Expect(ended()).To(BeTrue())
			pass(time.Minute)
			r.Expect(c.starts()).To(Equal(started), spec)
			r.Expect(r.reported().Controllers).To(BeEmpty())
		})
	}
}

func TestShutDownEndsTheWaitOfShutDownWithDrain(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.add("never done")
		c.Get()
		drained := inBackground(c.ShutDownWithDrain)
		pass(time.Hour)
		r.Expect(drained()).To(BeFalse())
		c.ShutDown()
		synctest.Wait()
		r.Expect(drained()).To(BeTrue())
	})
}

func TestStopRemovesTheReportAndTheSeries(t *testing.T) {
	withRig(t, func(r *rig) {
		c := newFoos(r)
		c.run(r, 1)
		r.Expect(r.reported().Controllers).To(HaveLen(1))
		r.Expect(r.registry.Gather()).To(ContainElement(HaveField("GetName()", "sluice_paused")))
		r.stop()
		r.Expect(r.reported()).To(BeZero())
		r.Expect(r.registry.Gather()).To(BeEmpty())
		c.add("key")
		r.Expect(c.starts()).To(BeEmpty())
	})
}
