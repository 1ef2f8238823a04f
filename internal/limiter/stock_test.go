package limiter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

type handout struct {
	key      string
	priority int
}

// prioritized is a queue in the form of controller-runtime's.
type prioritized struct{ *Queue[string] }

func (q prioritized) AddWithOpts(options priorityqueue.AddOpts, keys ...string) {
	q.Queue.AddWithOpts(options, keys...)
}

// twins are Sluice's queue and a stock one, which are given the same operations.
type twins struct {
	g      *WithT
	random *rand.Rand
	queues [2]workqueue.TypedRateLimitingInterface[string]
	// got receives the answer of each queue's one waiting Get.
	got     [2]chan handout
	waiting bool
	running []string
	handed  int
}

func newTwins(t *testing.T, seed uint64, fifo bool, stock workqueue.TypedRateLimitingInterface[string]) *twins {
	s := NewScheduler()
	ours := NewQueue(s, Config[string]{RateLimiter: stockRateLimiter(), FIFO: fifo, Observer: unobserved{}})
	s.Apply(map[Tunable]Limits{ours: {}})
	t.Cleanup(ours.ShutDown)
	t.Cleanup(stock.ShutDown)
	return &twins{
		g: NewWithT(t), random: rand.New(rand.NewPCG(seed, 0)),
		queues: [2]workqueue.TypedRateLimitingInterface[string]{prioritized{ours}, stock},
		got:    [2]chan handout{make(chan handout, 1), make(chan handout, 1)},
	}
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
			var h handout
			if ranked, ok := queue.(priorityqueue.PriorityQueue[string]); ok {
				h.key, h.priority, _ = ranked.GetWithPriority()
			} else {
				h.key, _ = queue.Get()
			}
			w.got[i] <- h
		}()
	}
}

// run plays random operations, of which add makes one kind.
func (w *twins) run(add func(key string)) {
	for step := range 400 {
		key := fmt.Sprint("key", w.random.IntN(12))
		switch choice := w.random.IntN(20); {
		case choice < 8:
			add(key)
		case choice < 13:
			w.get()
		case choice < 17 && len(w.running) > 0:
			i := w.random.IntN(len(w.running))
			w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.Done(w.running[i]) })
			w.running = slices.Delete(w.running, i, i+1)
		case choice < 18:
			w.both(func(q workqueue.TypedRateLimitingInterface[string]) { q.Forget(key) })
		default:
			time.Sleep(time.Duration(w.random.IntN(8)) * 5 * ms)
		}
		synctest.Wait()

		ours, stock := w.queues[0], w.queues[1]
		w.g.Expect(w.got[0]).To(HaveLen(len(w.got[1])), "step %d", step)
		if len(w.got[0]) > 0 {
			h := <-w.got[0]
			w.g.Expect(h).To(Equal(<-w.got[1]), "step %d", step)
			w.running = append(w.running, h.key)
			w.waiting = false
			w.handed++
		}
		w.g.Expect(ours.Len()).To(Equal(stock.Len()), "step %d", step)
		w.g.Expect(ours.NumRequeues(key)).To(Equal(stock.NumRequeues(key)), "step %d", step)
	}
	w.g.Expect(w.handed).To(BeNumerically(">", 20))
}

func TestKeysLeaveInTheOrderOfTheStockPriorityQueue(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newTwins(t, seed, false, priorityqueue.New("", func(o *priorityqueue.Opts[string]) { o.RateLimiter = stockRateLimiter() }))
				w.run(func(key string) {
					options := priorityqueue.AddOpts{RateLimited: w.random.IntN(4) == 0}
					if w.random.IntN(3) == 0 {
						options.After = time.Duration(w.random.IntN(12)-1) * 5 * ms
					}
					if priority := []int{-100, 0, 3, 7}[w.random.IntN(4)]; w.random.IntN(2) == 0 {
						options.Priority = &priority
					}
					w.both(func(q workqueue.TypedRateLimitingInterface[string]) {
						q.(priorityqueue.PriorityQueue[string]).AddWithOpts(options, key)
					})
				})
			})
		})
	}
}

func TestFIFOKeysLeaveInTheOrderOfClientGosQueue(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newTwins(t, seed, true, workqueue.NewTypedRateLimitingQueue(stockRateLimiter()))
				w.run(func(key string) {
					// client-go leaves the order of delays that end together to chance.
					pass(time.Nanosecond)
					choice := w.random.IntN(4)
					after := time.Duration(w.random.IntN(50)) * ms
					w.both(func(q workqueue.TypedRateLimitingInterface[string]) {
						switch choice {
						case 0:
							q.AddRateLimited(key)
						case 1:
							q.AddAfter(key, after)
						default:
							q.Add(key)
						}
					})
				})
			})
		})
	}
}
