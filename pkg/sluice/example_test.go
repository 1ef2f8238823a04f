package sluice_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

var (
	mgr        ctrl.Manager
	reconciler reconcile.Reconciler
)

func ExampleNewManager() {
	mgr, err := sluice.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{},
		sluice.ForController("service", sluice.WithCeiling(32)))
	if err == nil {
		err = ctrl.NewControllerManagedBy(mgr).For(&corev1.Service{}).Complete(reconciler)
	}
	if err != nil {
		ctrl.Log.Error(err, "Cannot set up the operator")
	}
}

func ExampleNewControllerManagedBy() {
	err := sluice.NewControllerManagedBy(mgr,
		sluice.WithCeiling(32),
		sluice.WithDefaults(v1alpha1.Limits{MaxInFlightAsync: ptr.To[int32](10)})).
		For(&corev1.Service{}).
		Owns(&corev1.Secret{}).
		Complete(reconciler)
	if err != nil {
		ctrl.Log.Error(err, "Cannot build the controller")
	}
}

func ExampleGovern() {
	options, governed, err := sluice.Govern(mgr, &corev1.Service{}, controller.Options{}, reconciler)
	if err == nil {
		err = ctrl.NewControllerManagedBy(mgr).For(&corev1.Service{}).WithOptions(options).Complete(governed)
	}
	if err != nil {
		ctrl.Log.Error(err, "Cannot build the controller")
	}
}

// Outside a governed reconcile, as here, the work runs inline.
func ExampleAsync() {
	ctx := context.Background()
	service := &corev1.Service{}

	call := sluice.Async(ctx, service, "allocate", func(context.Context) (string, error) {
		return "address-1", nil
	})
	switch call.State {
	case sluice.Waiting, sluice.Running:
		fmt.Println("Return; Sluice queues the key again.")
	case sluice.Failed:
		fmt.Println("Write to status:", call.Err)
	case sluice.Succeeded:
		fmt.Println("Write to status:", call.Value)
	}
	// Output: Write to status: address-1
}

func ExampleSharedRunner() {
	started := 0
	helpers := &sluice.SharedRunner[int]{
		Open:    func(context.Context) (int, error) { started++; return started, nil },
		Close:   func(helper int) error { fmt.Println("closed", helper); return nil },
		MaxUses: 2,
	}
	for range 3 {
		helper, release, err := helpers.Lease(context.Background())
		if err != nil {
			return
		}
		fmt.Println("used", helper)
		release()
	}
	// Output:
	// used 1
	// used 1
	// closed 1
	// used 2
}

func ExampleThrottled() {
	err := fmt.Errorf("creating the bucket: %w", sluice.Throttled(context.DeadlineExceeded, 30*time.Second))
	fmt.Println(err, sluice.IsThrottled(err))
	// Output: creating the bucket: context deadline exceeded true
}
