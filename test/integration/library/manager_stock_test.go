package library

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
)

func stockManager(s *setup) { s.skipSetup = true }

// ordinary is a runnable that is no controller.
type ordinary struct{ started chan *ordinary }

func (o *ordinary) Start(context.Context) error {
	o.started <- o
	return nil
}

var _ = Describe("Under NewManager", func() {
	var work *gate
	var keys *feed[reconcile.Request]
	BeforeEach(func() {
		work = &gate{}
		keys = &feed[reconcile.Request]{}
	})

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
			Eventually(h.logs.With).WithArguments("Starting workers").Should(HaveLen(1))
			c.GetLogger().WithName("own").WithValues("a", 1).V(1).Info("Shown")
			c.GetLogger().V(2).Info("Hidden")
			c.GetLogger().Error(errRefused, "Failed")
			Expect(c.Watch(bucketSource(h))).To(Succeed())
			Expect(c.Watch(keys)).To(Succeed())
			keys.add(requests("a", 4)...)
			Eventually(work.held).Should(Equal(4))
			h.stop()
			for _, line := range h.logs.With(`"controller"=`) {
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
		Eventually(work.starts.All).Should(ConsistOf("one", "a-0", "a-1"))

		ownKeys, ownQueue := ContainSubstring("sluice.TypedControllerManagedBy"), ContainSubstring("NewQueue of its own: remove")
		Expect(h.logs.With("cannot be governed")).To(HaveExactElements(And(ContainSubstring("own-queue"), ownQueue), And(ContainSubstring("own-keys"), ownKeys)))
		Eventually(ctx, h.reports).Should(HaveExactElements(And(HaveField("Spec.Controllers", BeEmpty()), HaveField("Spec.Ungoverned", HaveExactElements(
			And(HaveField("Name", "own-keys"), HaveField("Message", ownKeys)), And(HaveField("Name", "own-queue"), HaveField("Message", ownQueue)))))))
	})
})
