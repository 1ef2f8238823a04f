package apilimit

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

func TestReservedRequestsNeverWaitAndLaterOnesMakeUpForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: -1}, http.StatusOK)
		c.work.limiter.Set(1, 1)
		g.Expect(c.timeFor(c.governed, g, 1, pods)).To(BeZero())
		began := time.Now()
		reserved, err := Reserve(c.governed, c.work.limiter)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(time.Since(began)).To(Equal(time.Second))
		g.Expect(c.timeFor(context.WithoutCancel(reserved), g, 4, pods)).To(BeZero())
		g.Expect(c.timeFor(c.governed, g, 1, pods)).To(Equal(4 * time.Second))
	})
}

func TestAReservationKeepsTheClientsOwnLimitAndPassesAPolicyThatComesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		c := newClient(&rest.Config{QPS: 1, Burst: 1}, http.StatusOK)
		reserved, err := Reserve(c.governed, c.work.limiter)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.timeFor(reserved, g, 3, pods)).To(Equal(2 * time.Second))
		c.work.limiter.Set(0.001, 1)
		g.Expect(c.timeFor(reserved, g, 3, pods)).To(BeZero())
	})
}

func TestRequestsThatWaitWhenThePolicyGoesGetTheConfigsOwnLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		w := &work{limiter: NewLimiter()}
		w.limiter.Set(0.001, 1)
		time.AfterFunc(time.Minute, func() { w.limiter.Set(0, 0) })
		config := ForPolicy(&rest.Config{QPS: 1, Burst: 1, Timeout: time.Second, Transport: slowServer(0)}, workOf)
		g.Expect(sendTogether(context.WithValue(t.Context(), workKey{}, w), g, config, 3, pods)).To(Equal([]outcome{
			{Query: "timeout=1s"}, {After: 60 * time.Second, Query: "timeout=1s"}, {After: 61 * time.Second, Query: "timeout=1s"},
		}))
	})
}
