package library

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

func stockManager(s *setup) { s.skipSetup = true }

// countingLimiter retries at once, and counts how often it is asked.
type countingLimiter struct {
	workqueue.TypedRateLimiter[reconcile.Request]

	asked atomic.Int32
}

func (l *countingLimiter) When(reconcile.Request) time.Duration {
	l.asked.Add(1)
	return time.Millisecond
}

// Each spec runs on a stock manager too, which shows that it asks for what controller-runtime does.
var _ = DescribeTableSubtree("Without a policy", func(ofKind func(*setup)) {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() { work, keys = &gate{}, &feed[reconcile.Request]{} })

	DescribeTable("the number of workers is the code's", func(ctx context.Context, options controller.Options, edit func(*setup)) {
		h := newHost(ctx, ofKind, edit)
		Expect(ungoverned(h, options, keys, work.endless())).To(Succeed())
		h.start()
		keys.add(requests("a", 10)...)
		work.expectLimit(3)
		Expect(h.logs.with("Starting workers")).To(HaveExactElements(ContainSubstring(`"worker count"=3`)))
	},
		Entry("from the controller's options", controller.Options{MaxConcurrentReconciles: 3}, func(*setup) {}),
		Entry("from GroupKindConcurrency", controller.Options{}, func(s *setup) {
			s.manager.Controller.GroupKindConcurrency = map[string]int{"Bucket.storage.example.com": 3}
		}),
	)

	DescribeTable("UsePriorityQueue decides whether a new object passes the old ones", func(ctx context.Context, priorities bool, place int) {
		h := newHost(ctx, ofKind)
		createBuckets(ctx, h.name, "old", 5)
		Expect(ungoverned(h, controller.Options{UsePriorityQueue: &priorities}, keys, work)).To(Succeed())
		h.start()
		Eventually(work.held).Should(Equal(1))
		createBuckets(ctx, h.name, "new", 1)
		Eventually((*keys.queue.Load()).Len).Should(Equal(5))
		work.open()
		Eventually(work.starts.all).Should(HaveLen(6))
		Expect(slices.Index(work.starts.all(), "new-0")).To(Equal(place))
	},
		Entry("true", true, 1),
		Entry("false", false, 5),
	)

	It("RateLimiter, ReconciliationTimeout and RecoverPanic hold", func(ctx context.Context) {
		h := newHost(ctx, ofKind)
		limiter := &countingLimiter{TypedRateLimiter: workqueue.DefaultTypedItemBasedRateLimiter[reconcile.Request]()}
		var tries atomic.Int32
		Expect(ungoverned(h, controller.Options{RateLimiter: limiter, ReconciliationTimeout: time.Millisecond}, keys,
			reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				if tries.Add(1) <= 3 {
					<-ctx.Done()
					panic(ctx.Err())
				}
				return reconcile.Result{}, nil
			}))).To(Succeed())
		h.start()
		keys.add(requests("a", 1)...)
		Eventually(tries.Load).Should(BeEquivalentTo(4))
		Expect(limiter.asked.Load()).To(BeEquivalentTo(3))
		Expect(h.logs.with("panic: context deadline exceeded [recovered]")).To(HaveLen(3))
	})

	It("a standby runs what needs no lease, and starts only the sources of a controller with EnableWarmup", func(ctx context.Context) {
		leader := newHost(ctx, leaderElection, stockManager)
		leader.start()
		Eventually(leader.Elected()).Should(BeClosed())
		h := newHostNamed(leader.name, leaderElection, ofKind)
		var warm, always feed[reconcile.Request]
		Expect(ungoverned(h, controller.Options{}, keys, work)).To(Succeed())
		Expect(ungoverned(h, controller.Options{EnableWarmup: ptr.To(true)}, &warm, work)).To(Succeed())
		Expect(ungoverned(h, controller.Options{NeedLeaderElection: ptr.To(false)}, &always, work)).To(Succeed())
		h.start()
		warm.add(requests("warm", 1)...)
		always.add(requests("always", 1)...)
		Eventually(work.held).Should(Equal(1))
		Consistently(work.starts.all).Should(ConsistOf("always-0"))
		Expect(keys.queue.Load()).To(BeNil())

		leader.stop()
		keys.add(requests("cold", 1)...)
		Eventually(work.starts.all).Should(ConsistOf("always-0", "warm-0", "cold-0"))
	})

	DescribeTable("reconciles are cancelled after the runnables that need no lease have stopped", func(ctx context.Context, warmup bool) {
		expectStockOrderOfStop(newHost(ctx, ofKind), ungoverned, controller.Options{MaxConcurrentReconciles: 4, EnableWarmup: &warmup})
	},
		Entry("without warmup", false),
		Entry("with warmup", true),
	)

	It("a client made from the manager's config has the QPS that it is given, and the same user agent", func(ctx context.Context) {
		var agents journal
		h := newHost(ctx, ofKind, func(s *setup) { s.config.QPS, s.config.Burst, s.config.UserAgent = 0.0001, 1, "" },
			intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
				agents.add(request.UserAgent())
				return server.RoundTrip(request)
			}))
		config := rest.CopyConfig(h.GetConfig())
		config.QPS = -1
		clients, err := kubernetes.NewForConfigAndClient(config, h.GetHTTPClient())
		Expect(err).NotTo(HaveOccurred())
		for range 3 {
			Expect(clients.CoreV1().Namespaces().Get(ctx, h.name, metav1.GetOptions{})).NotTo(BeNil())
		}
		Expect(agents.all()).To(HaveEach(rest.DefaultKubernetesUserAgent()))
	}, NodeTimeout(3*time.Minute))
},
	Entry("on a stock manager", stockManager),
	Entry("under NewManager", oneLine()),
)

// ordinary is a runnable that is no controller.
type ordinary struct{ started chan *ordinary }

func (o *ordinary) Start(context.Context) error {
	o.started <- o
	return nil
}

var _ = Describe("Under NewManager", func() {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() { work, keys = &gate{}, &feed[reconcile.Request]{} })

	It("a controller logs what a stock one does, and so do the workers that a policy adds", func(ctx context.Context) {
		varying := regexp.MustCompile(`[0-9a-f-]{36}|host-\d+|"worker count"=\d|0x[0-9a-f]+`)
		linesOf := func(h *host, workers int) (lines []string) {
			work, keys := &gate{}, &feed[reconcile.Request]{}
			h.start()
			Eventually(h.Elected()).Should(BeClosed())
			c, err := controller.New(h.name, h, controller.Options{
				MaxConcurrentReconciles: workers,
				Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
					log.FromContext(ctx).Info("Hello")
					return work.Reconcile(ctx, request)
				}),
			})
			Expect(err).NotTo(HaveOccurred())
			Eventually(h.logs.with).WithArguments("Starting workers").Should(HaveLen(1))
			c.GetLogger().WithName("own").WithValues("a", 1).V(1).Info("Shown")
			c.GetLogger().V(2).Info("Hidden")
			c.GetLogger().Error(errRefused, "Failed")
			Expect(c.Watch(bucketSource(h))).To(Succeed())
			Expect(c.Watch(keys)).To(Succeed())
			keys.add(requests("a", 4)...)
			Eventually(work.held).Should(Equal(4))
			h.stop()
			for _, line := range h.logs.with(`"controller"=`) {
				if !strings.Contains(line, "Applying policies") {
					lines = append(lines, varying.ReplaceAllString(line, "*"))
				}
			}
			return lines
		}
		h := newHost(ctx, oneLine())
		h.write(ctx, "maxConcurrentReconciles: 4")
		Expect(linesOf(h, 1)).To(And(ContainElement(ContainSubstring("Shown")), ConsistOf(linesOf(newHost(ctx, stockManager), 4))))
	})

	It("a runnable that is no controller is passed on, and starts no agent", func(ctx context.Context) {
		h := newHost(ctx, oneLine(), stockManager)
		runnable := &ordinary{started: make(chan *ordinary, 1)}
		Expect(h.Add(runnable)).To(Succeed())
		Expect(h.Add(manager.RunnableFunc(runnable.Start))).To(Succeed())
		h.start()
		for range 2 {
			Eventually(runnable.started).Should(Receive(BeIdenticalTo(runnable)))
		}
		Expect(h.snapshot()).To(BeZero())
	})

	It("apiRateLimit holds a client that the operator makes from the manager's config, once for each request", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		h.write(ctx, "apiRateLimit: {count: 1, per: 1h, burst: 4}")
		var answered atomic.Int32
		var clients [2]*kubernetes.Clientset
		for i, config := range []*rest.Config{h.GetConfig(), sluice.LimitAPICalls(h.GetConfig())} {
			clients[i] = kubernetes.NewForConfigOrDie(config)
		}
		Expect(ungoverned(h, controller.Options{}, keys, reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			for i := 0; ; i++ {
				if _, err := clients[i%2].CoreV1().Namespaces().Get(ctx, h.name, metav1.GetOptions{}); err != nil {
					return reconcile.Result{}, err
				}
				answered.Add(1)
			}
		}))).To(Succeed())
		h.start()
		keys.add(requests("a", 1)...)
		Eventually(answered.Load).Should(BeEquivalentTo(4))
		h.awaitWaiting(v1alpha1.WaitAPIRateLimit, 1)
		Consistently(answered.Load).Should(BeEquivalentTo(4))
	})

	It("a controller that cannot be governed runs as it would without Sluice, and the log and the report say why", func(ctx context.Context) {
		h := newHost(ctx, oneLine())
		Expect(store(ctx, strings.Replace(h.manifest(h.name, "paused: true"), "group: storage.example.com, kind: Bucket", `group: "*", kind: "*"`, 1))).To(Succeed())
		own := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		Expect(h.stockBuilder().Named("own-queue").For(&storagev1.Bucket{}).WithOptions(controller.Options{
			MaxConcurrentReconciles: 2,
			NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
				return own
			},
		}).Complete(work)).To(Succeed())
		var words feed[string]
		typed, err := controller.NewTyped("own-keys", h, controller.TypedOptions[string]{
			Reconciler: reconcile.TypedFunc[string](func(ctx context.Context, word string) (reconcile.Result, error) {
				work.pass(ctx, word)
				return reconcile.Result{}, nil
			}),
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(typed.Watch(&words)).To(Succeed())
		h.start()
		words.add("one", "two")
		for _, key := range requests("a", 3) {
			own.Add(key)
		}
		Eventually(work.starts.all).Should(ConsistOf("one", "a-0", "a-1"))

		ownKeys, ownQueue := ContainSubstring("sluice.TypedControllerManagedBy"), ContainSubstring("NewQueue of its own: remove")
		Expect(h.logs.with("cannot be governed")).To(HaveExactElements(And(ContainSubstring("own-queue"), ownQueue), And(ContainSubstring("own-keys"), ownKeys)))
		Eventually(ctx, h.reports).Should(HaveExactElements(And(HaveField("Spec.Controllers", BeEmpty()), HaveField("Spec.Ungoverned", HaveExactElements(
			And(HaveField("Name", "own-keys"), HaveField("Message", ownKeys)), And(HaveField("Name", "own-queue"), HaveField("Message", ownQueue)))))))
	})
})
