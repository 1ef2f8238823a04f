package promises

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/pkg/sluicequeue"
)

var (
	clientGoRegistry = prometheus.NewRegistry()
	onClientGo       = host{name: "client-go", keepsDelays: true, metrics: clientGoRegistry, run: runOnClientGo}
)

// runOnClientGo runs the operator in the manner of sample-controller.
func runOnClientGo(ctx context.Context, p *process) error {
	if !p.host.stock {
		stop, err := sluicequeue.Start(ctx, p.config(), sluicequeue.Options{Registerer: clientGoRegistry})
		if err != nil {
			return err
		}
		defer stop()
	}
	informers := dynamicinformer.NewDynamicSharedInformerFactory(must(dynamic.NewForConfig(p.config())), 0)
	defer informers.Shutdown()
	for _, w := range workloads {
		var options []sluicequeue.Option
		if !w.oneKey {
			options = append(options, sluicequeue.WithKind(w.kind))
		}
		queue := sluicequeue.New(rateLimiterOf[cache.ObjectName](w), workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: w.name()}, options...)
		defer queue.ShutDown()
		c := &clientGoController{process: p, workload: w, queue: queue}
		events := must(informers.ForResource(w.kind.GroupVersion().WithResource(w.name())).Informer().AddEventHandler(c))
		go func() {
			if cache.WaitForCacheSync(ctx.Done(), events.HasSynced) {
				sluicequeue.Run(ctx, queue, w.workers, c.processNext)
			}
		}()
	}
	informers.Start(ctx.Done())
	<-ctx.Done()
	return nil
}

// clientGoController is one workload's event handler and loop.
type clientGoController struct {
	process  *process
	workload *workload
	queue    workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func (c *clientGoController) OnAdd(added any, _ bool) { c.enqueue(added.(client.Object)) }
func (c *clientGoController) OnDelete(deleted any)    { c.enqueue(deleted.(client.Object)) }

func (c *clientGoController) OnUpdate(before, after any) {
	if before.(client.Object).GetGeneration() != after.(client.Object).GetGeneration() {
		c.enqueue(after.(client.Object))
	}
}

func (c *clientGoController) enqueue(o client.Object) {
	c.process.queues(c.workload, o)
	c.queue.Add(cache.ObjectName(keyID{c.workload, client.ObjectKeyFromObject(o)}.key().NamespacedName))
}

func (c *clientGoController) processNext(ctx context.Context) bool {
	key, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(key)
	result := c.process.reconcile(ctx, keyID{c.workload, key.AsNamespacedName()})
	if result.err != nil {
		c.queue.AddRateLimited(key)
		return true
	}
	c.queue.Forget(key)
	if result.requeueAfter > 0 {
		c.queue.AddAfter(key, result.requeueAfter)
	}
	return true
}
