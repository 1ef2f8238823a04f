package inventory

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func TestSilenceSurvivesARenewedWatchButNotAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var uptime watchUptime
		source := uptime.observe(&cache.ListWatch{
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
		})
		open := func() watch.Interface {
			opened, err := source.WatchWithContext(t.Context(), metav1.ListOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			return opened
		}

		first, lastWrite := open(), time.Now()
		time.Sleep(time.Minute)
		first.Stop()
		second := open()
		first.Stop() // a reflector may stop a watch twice
		g.Expect(uptime.silenceSince(lastWrite)).To(Equal(time.Minute))

		second.Stop()
		time.Sleep(time.Hour)
		g.Expect(uptime.silenceSince(lastWrite)).To(BeZero())
		open()
		time.Sleep(time.Second)
		g.Expect(uptime.silenceSince(lastWrite)).To(Equal(time.Second))
	})
}
