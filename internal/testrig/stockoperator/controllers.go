package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// With these, a slow controller needs four workers to keep up.
const (
	keys         = 400
	workTime     = 100 * time.Millisecond
	pollInterval = 10 * time.Second
)

// work is the body of a reconcile.
type work func(context.Context) error

func workOf(behaviour string, api client.Reader) work {
	switch behaviour {
	case "slow", "idle":
		return func(context.Context) error {
			time.Sleep(workTime)
			return nil
		}
	case "failing":
		return func(context.Context) error {
			time.Sleep(workTime)
			return errors.New("the service is down")
		}
	case "hung":
		return func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}
	case "throttled":
		return func(ctx context.Context) error {
			return api.Get(ctx, client.ObjectKey{Name: "default"}, &corev1.Namespace{})
		}
	}
	return nil
}

func addController(mgr ctrl.Manager, name, behaviour string) error {
	do := workOf(behaviour, mgr.GetAPIReader())
	if do == nil {
		return fmt.Errorf("--controllers: %s has the unknown behaviour %q", name, behaviour)
	}
	queueKeys := func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		for i := 0; i < keys && behaviour != "idle"; i++ {
			queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: strconv.Itoa(i)}})
		}
		return nil
	}
	return ctrl.NewControllerManagedBy(mgr).Named(name).WatchesRawSource(source.Func(queueKeys)).
		Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			began := time.Now()
			err := do(ctx)
			// Tests take the truth from these lines, which owe nothing to the metrics.
			fmt.Println("ended", name, time.Now().UnixMicro(), time.Since(began).Microseconds(), err != nil)
			if err != nil {
				return ctrl.Result{}, err
			}
			return ctrl.Result{RequeueAfter: pollInterval}, nil
		}))
}
