package sluicequeue_test

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/pkg/sluicequeue"
)

// Controller is one in the manner of sample-controller.
type Controller struct {
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]
	sync  func(context.Context, cache.ObjectName) error
}

// processNextWorkItem is as it was without Sluice.
func (c *Controller) processNextWorkItem(ctx context.Context) bool {
	key, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(key)
	if err := c.sync(ctx, key); err != nil {
		c.queue.AddRateLimited(key)
		return true
	}
	c.queue.Forget(key)
	return true
}

func Example() {
	ctx := context.Background()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	rateLimiter := workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()
	c := &Controller{sync: func(context.Context, cache.ObjectName) error { return nil }}
	const workers = 2

	// In main, before any queue is made:
	stop, err := sluicequeue.Start(ctx, config, sluicequeue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	// In place of workqueue.NewTypedRateLimitingQueueWithConfig:
	c.queue = sluicequeue.New(rateLimiter, workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "deployments"},
		sluicequeue.WithKind(appsv1.SchemeGroupVersion.WithKind("Deployment")))
	defer c.queue.ShutDown()

	// In place of the loop that starts the workers:
	sluicequeue.Run(ctx, c.queue, workers, c.processNextWorkItem)
	<-ctx.Done()
}
