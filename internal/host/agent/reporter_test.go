package agent

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/sluice/sluice/api/v1alpha1"
)

// reportServer records when each request lands. As on a real server, a write lands even if its
// caller has stopped waiting.
type reportServer struct {
	dynamic.ResourceInterface

	began time.Time

	mu      sync.Mutex
	spec    v1alpha1.ConcurrencyReportSpec
	latency time.Duration
	failure error
	landed  []string
}

func (s *reportServer) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *reportServer) land(verb string) {
	s.with(func() { s.landed = append(s.landed, verb+" "+time.Since(s.began).String()) })
}

func (s *reportServer) Patch(ctx context.Context, _ string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	var latency time.Duration
	var failure error
	s.with(func() {
		latency = s.latency
		failure = s.failure
	})
	if failure != nil {
		return nil, failure
	}
	stored := make(chan struct{})
	time.AfterFunc(latency, func() {
		s.land("write")
		close(stored)
	})
	select {
	case <-stored:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *reportServer) Delete(context.Context, string, metav1.DeleteOptions, ...string) error {
	s.land("delete")
	return nil
}

// changer edits the spec, and tells the reporter.
type changer func(edit func(*v1alpha1.ConcurrencyReportSpec))

// reporting runs a reporter during a script, then stops it, and returns the requests that landed.
func reporting(t *testing.T, script func(s *reportServer, change changer)) (landed []string) {
	synctest.Test(t, func(t *testing.T) {
		s := &reportServer{began: time.Now()}
		s.spec.Controllers = make([]v1alpha1.ControllerReport, 1)
		r := &reporter{client: s, log: logr.Discard(), changed: newSignal(), snapshot: func() (spec v1alpha1.ConcurrencyReportSpec) {
			s.with(func() { spec = *s.spec.DeepCopy() })
			spec.ReportedAt = metav1.Now()
			return spec
		}}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { r.run(ctx, nil) })
		r.changed.notify()
		synctest.Wait()

		script(s, func(edit func(*v1alpha1.ConcurrencyReportSpec)) {
			s.with(func() { edit(&s.spec) })
			r.changed.notify()
			synctest.Wait()
		})
		stop()
		running.Wait()
		r.remove(t.Context())
		time.Sleep(time.Minute)
		s.with(func() { landed = s.landed })
	})
	return landed
}

func newLimit(spec *v1alpha1.ConcurrencyReportSpec) { spec.Controllers[0].Ceiling++ }
func newLoad(spec *v1alpha1.ConcurrencyReportSpec)  { spec.Controllers[0].Load.Running++ }

func TestAnIdleReportIsWrittenEvery30Seconds(t *testing.T) {
	NewWithT(t).Expect(reporting(t, func(*reportServer, changer) { time.Sleep(89 * time.Second) })).
		To(HaveExactElements("write 0s", "write 30s", "write 1m0s", "delete 1m29s"))
}

func TestLoadIsWrittenAtMostEvery5Seconds(t *testing.T) {
	NewWithT(t).Expect(reporting(t, func(_ *reportServer, change changer) {
		for range 40 {
			time.Sleep(300 * time.Millisecond)
			change(newLoad)
		}
	})).To(HaveExactElements("write 0s", "write 5s", "write 10s", "delete 12s"))
}

func TestNewLimitsAreWrittenAtOnceAndAStormOfThemIsMerged(t *testing.T) {
	NewWithT(t).Expect(reporting(t, func(_ *reportServer, change changer) {
		time.Sleep(time.Second)
		for range 10 {
			change(newLimit)
			time.Sleep(40 * time.Millisecond)
		}
		time.Sleep(time.Second)
	})).To(HaveExactElements("write 0s", "write 1s", "write 1.25s", "write 1.5s", "delete 2.4s"))
}

func TestAFailedWriteIsTriedAgain(t *testing.T) {
	NewWithT(t).Expect(reporting(t, func(s *reportServer, change changer) {
		time.Sleep(time.Second)
		s.with(func() { s.failure = errors.New("unreachable") })
		change(newLimit)
		time.Sleep(7 * time.Second)
		s.with(func() { s.failure = nil })
		time.Sleep(7 * time.Second)
	})).To(HaveExactElements("write 0s", "write 11s", "delete 15s"))
}

func TestAWriteUnderWayAtAStopDoesNotBringTheReportBack(t *testing.T) {
	stopDuringWrite := func(latency time.Duration) []string {
		return reporting(t, func(s *reportServer, change changer) {
			time.Sleep(time.Second)
			s.with(func() { s.latency = latency })
			change(newLimit)
		})
	}
	g := NewWithT(t)
	g.Expect(stopDuringWrite(time.Second)).To(HaveExactElements("write 0s", "write 2s", "delete 2s"))
	g.Expect(stopDuringWrite(time.Hour)).To(HaveExactElements("write 0s", "delete 4s"), "a server that hangs delays the stop by little")
}

func TestAnyPodHasAValidAndUniqueReportName(t *testing.T) {
	g := NewWithT(t)
	for _, names := range [][2]string{
		{"buckets", strings.Repeat("a", 253)}, {strings.Repeat("a.", 126), strings.Repeat("b-", 126)}, {"Größe", "My Laptop.local"}, {"桶", ""},
	} {
		name := reportName(names[0], names[1])
		g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
		g.Expect(reportName(names[0], names[1])).NotTo(Equal(name))
	}
	g.Expect(reportName("buckets", "buckets-7d9f-x2")).To(MatchRegexp(`^buckets-7d9f-x2-\w{8}$`))
}
