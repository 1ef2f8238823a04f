package sluicequeue_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/pkg/sluicequeue"
)

// recorder is a host's metrics provider. It keeps each value by the queue's name and the metric.
type recorder struct {
	mu     sync.Mutex
	values map[string]map[string]float64
}

// metric is one of a recorder's.
type metric struct {
	*recorder

	queue, name string
}

func (m metric) change(name string, to func(float64) float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values[m.queue] == nil {
		m.values[m.queue] = map[string]float64{}
	}
	// Sums of the same seconds in another order differ in their last digits.
	m.values[m.queue][name] = math.Round(to(m.values[m.queue][name])*1e9) / 1e9
}

func (m metric) add(name string, n float64) {
	m.change(name, func(old float64) float64 { return old + n })
}
func (m metric) Inc()          { m.add(m.name, 1) }
func (m metric) Dec()          { m.add(m.name, -1) }
func (m metric) Set(n float64) { m.change(m.name, func(float64) float64 { return n }) }

func (m metric) Observe(n float64) {
	m.add(m.name+"_count", 1)
	m.add(m.name+"_sum", n)
}

func (r *recorder) NewDepthMetric(q string) workqueue.GaugeMetric     { return metric{r, q, "depth"} }
func (r *recorder) NewAddsMetric(q string) workqueue.CounterMetric    { return metric{r, q, "adds"} }
func (r *recorder) NewRetriesMetric(q string) workqueue.CounterMetric { return metric{r, q, "retries"} }
func (r *recorder) NewLatencyMetric(q string) workqueue.HistogramMetric {
	return metric{r, q, "latency"}
}

func (r *recorder) NewWorkDurationMetric(q string) workqueue.HistogramMetric {
	return metric{r, q, "work"}
}

func (r *recorder) NewUnfinishedWorkSecondsMetric(q string) workqueue.SettableGaugeMetric {
	return metric{r, q, "unfinished"}
}

func (r *recorder) NewLongestRunningProcessorSecondsMetric(q string) workqueue.SettableGaugeMetric {
	return metric{r, q, "longest"}
}

func newRecorder() *recorder { return &recorder{values: map[string]map[string]float64{}} }

func (r *recorder) of(queue string) map[string]float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.values[queue])
}

// globalProvider is set after the init functions of all imports have run. Like any host's, it takes
// effect only if none of them has set one.
var globalProvider = sync.OnceValue(func() *recorder {
	r := newRecorder()
	workqueue.SetProvider(r)
	return r
})

// handout is what Get returns.
type handout struct {
	key      string
	shutdown bool
}

// twins are Sluice's queue and client-go's, which are given the same operations.
type twins struct {
	*rig

	random   *rand.Rand
	provider *recorder
	names    [2]string
	queues   [2]workqueue.TypedRateLimitingInterface[string]
	// got receives the answer of each queue's one waiting Get.
	got     [2]chan handout
	waiting bool
	running []string
	handed  int
}

func newTwins(r *rig, seed uint64, inConfig bool) *twins {
	w := &twins{rig: r, random: rand.New(rand.NewPCG(seed, 0)), provider: globalProvider()}
	var config workqueue.TypedRateLimitingQueueConfig[string]
	if inConfig {
		w.provider = newRecorder()
		config.MetricsProvider = w.provider
	}
	for i, newQueue := range []func() workqueue.TypedRateLimitingInterface[string]{
		func() workqueue.TypedRateLimitingInterface[string] {
			return sluicequeue.New(workqueue.DefaultTypedControllerRateLimiter[string](), config, sluicequeue.WithKind(fooKind))
		},
		func() workqueue.TypedRateLimitingInterface[string] {
			return workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.DefaultTypedControllerRateLimiter[string](), config)
		},
	} {
		// The global provider outlives a test.
		config.Name = fmt.Sprint("queue-", rand.Uint64())
		w.names[i] = config.Name
		w.queues[i] = newQueue()
		w.got[i] = make(chan handout, 1)
		r.t.Cleanup(w.queues[i].ShutDown)
	}
	return w
}

func (w *twins) both(operation func(workqueue.TypedRateLimitingInterface[string])) {
	for _, queue := range w.queues {
		operation(queue)
	}
}

func (w *twins) get() {
	if w.waiting {
		return
	}
	w.waiting = true
	for i, queue := range w.queues {
		go func() {
			key, shutdown := queue.Get()
			w.got[i] <- handout{key, shutdown}
		}()
	}
}

func (w *twins) step() {
	// client-go leaves the order of delays that end together to chance.
	pass(time.Duration(1 + w.random.IntN(1000)))
	key := fmt.Sprint("key", w.random.IntN(12))
	after := time.Duration(w.random.IntN(50)-5) * time.Millisecond
	switch choice := w.random.IntN(20); {
	case choice < 4:
		w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.Add(key) })
	case choice < 6:
		w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.AddAfter(key, after) })
	case choice < 8:
		w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.AddRateLimited(key) })
	case choice < 13:
		w.get()
	case choice < 17 && len(w.running) > 0:
		i := w.random.IntN(len(w.running))
		w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.Done(w.running[i]) })
		w.running = slices.Delete(w.running, i, i+1)
	case choice < 18:
		w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.Forget(key) })
	default:
		time.Sleep(after)
	}
	synctest.Wait()
	w.compare(key)
}

func (w *twins) compare(key string) {
	ours := w.queues[0]
	stock := w.queues[1]
	w.Expect(w.got[0]).To(HaveLen(len(w.got[1])))
	if len(w.got[0]) > 0 {
		h := <-w.got[0]
		w.Expect(h).To(Equal(<-w.got[1]))
		w.waiting = false
		if !h.shutdown {
			w.running = append(w.running, h.key)
			w.handed++
		}
	}
	w.Expect(ours.Len()).To(Equal(stock.Len()))
	w.Expect(ours.NumRequeues(key)).To(Equal(stock.NumRequeues(key)))
	w.Expect(ours.ShuttingDown()).To(Equal(stock.ShuttingDown()))
	w.Expect(w.provider.of(w.names[0])).To(Equal(w.provider.of(w.names[1])))
}

func TestWithNoPolicyItMatchesClientGosQueueAndItsSeries(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T, func(*rig)){"after Start": withRig, "without Start": inBubble} {
		for seed := range uint64(20) {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				setUp(t, func(r *rig) {
					w := newTwins(r, seed, seed%2 == 0)
					for range 500 {
						w.step()
					}
					w.both(workqueue.TypedRateLimitingInterface[string].ShutDown)
					for range 100 {
						w.step()
					}
					r.Expect(w.handed).To(BeNumerically(">", 20))
					r.Expect(w.provider.of(w.names[0])).To(HaveLen(9))
				})
			})
		}
	}
}

// requests is a host's hook for client-go's requests.
type requests struct{}

func (requests) Increment(context.Context, string, string, string) {}

func TestImportingItTakesNoneOfClientGosSetOnceHooks(t *testing.T) {
	g := NewWithT(t)
	provider := globalProvider()
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[int]{Name: "the host's own"})
	defer queue.ShutDown()
	queue.Add(1)
	g.Expect(provider.of("the host's own")).To(HaveKey("adds"))

	clientmetrics.Register(clientmetrics.RegisterOpts{RequestResult: requests{}})
	g.Expect(clientmetrics.RequestResult).To(Equal(requests{}))

	// These two set the hooks that a test cannot read back, such as that of leader election.
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Fields(string(imports))).To(And(
		ContainElement("k8s.io/client-go/util/workqueue"),
		Not(ContainElement(MatchRegexp("^(sigs.k8s.io/controller-runtime|k8s.io/component-base)"))),
	))
}

func TestAPanicGoesToClientGosHandlersAndOnFromThere(t *testing.T) {
	handlers := utilruntime.PanicHandlers
	defer func() {
		utilruntime.PanicHandlers = handlers
		utilruntime.ReallyCrash = true
	}()
	// With this, client-go does not pass the panic on after its handlers, and the worker begins again.
	utilruntime.ReallyCrash = false
	withRig(t, func(r *rig) {
		panics := make(chan any, 1)
		utilruntime.PanicHandlers = []func(context.Context, any){func(_ context.Context, cause any) { panics <- cause }}
		c := newFoos(r)
		sluicequeue.Run(r.t.Context(), c.TypedRateLimitingInterface, 1, func(ctx context.Context) bool {
			if len(panics) > 0 {
				return c.process(ctx)
			}
			key, _ := c.Get()
			defer c.Done(key)
			panic(key)
		})
		c.add("bad", "good")
		r.Expect(panics).To(HaveLen(1))
		r.Expect(c.starts()).To(BeEmpty())
		pass(time.Minute)
		r.Expect(c.starts()).To(Equal([]string{"good"}), "the key is not retried, as in client-go")
	})
}
