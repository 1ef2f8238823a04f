package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

func (h *host) cpuTime() time.Duration {
	var usage syscall.Rusage
	h.Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &usage)).To(Succeed())
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIdleWindows measures the CPU of a process under 1,000 policies, while none opens or closes.
func BenchmarkIdleWindows(b *testing.B) {
	// It opens the day after tomorrow.
	schedule := fmt.Sprint("0 12 * * ", (int(time.Now().Weekday())+2)%7)
	for _, c := range []struct {
		name    string
		windows *v1alpha1.Windows
	}{
		{"without", nil},
		{"with", &v1alpha1.Windows{{Schedule: schedule, Duration: "1h", TimeZone: "Europe/Berlin"}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := newHost(b)
			var writes errgroup.Group
			writes.SetLimit(16)
			for i := range manySelections {
				p := &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("window-", i)}}
				p.Spec.Target = v1alpha1.Target{Group: "*", Kind: "*", Windows: c.windows}
				p.Spec.MaxInFlightAsync = ptr.To[int32](1)
				writes.Go(func() error { return h.direct.Create(b.Context(), p) })
			}
			h.Expect(writes.Wait()).To(Succeed())
			h.startBusy(1)
			h.Eventually(func() []v1alpha1.AppliedPolicy { return sluice.Snapshot(h.mgr).Policies }, time.Minute).Should(HaveLen(manySelections))
			memoryInUse()

			const period = 15 * time.Second
			before := h.cpuTime()
			time.Sleep(period)
			report(b, (h.cpuTime()-before).Seconds()*1000/period.Seconds(), "cpu-ms/s")
		})
	}
}
