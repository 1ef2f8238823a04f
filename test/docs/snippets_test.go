package docs_test

import (
	"context"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

// This file holds the manual's snippets that stand nowhere else. They are compiled, not run.

// What the snippets take for granted.
var (
	ctx    context.Context
	mgr    ctrl.Manager
	bucket *storagev1.Bucket
	spec   storagev1.BucketSpec
	cloud  interface {
		Create(context.Context, storagev1.BucketSpec) (string, error)
	}
	r interface {
		reconcile.Reconciler
		setFailed(context.Context, *storagev1.Bucket, error) (ctrl.Result, error)
		setReady(context.Context, *storagev1.Bucket, string, int64) (ctrl.Result, error)
	}
	startProvider func(context.Context) (*Provider, error)
)

type Provider struct {
	Apply func(context.Context) (string, error)
}

func (*Provider) Stop() error { return nil }

var _ = func(options ctrl.Options) (ctrl.Manager, error) {
	mgr, err := sluice.NewManager(ctrl.GetConfigOrDie(), options) // was ctrl.NewManager
	return mgr, err
}

var _ = func(options ctrl.Options) (ctrl.Manager, error) {
	mgr, err := sluice.NewManager(ctrl.GetConfigOrDie(), options,
		sluice.WithCeiling(32),
		sluice.ForController("inventory", sluice.WithCeiling(1), sluice.WithKind(&storagev1.Bucket{})))
	return mgr, err
}

var _ = func() error {
	return sluice.NewControllerManagedBy(mgr). // was ctrl.NewControllerManagedBy
							For(&storagev1.Bucket{}).
							Complete(r)
}

var _ = func(stockBuilder *ctrl.Builder, options controller.Options) error {
	options, governed, err := sluice.Govern(mgr, &storagev1.Bucket{}, options, r)
	if err != nil {
		return err
	}
	return stockBuilder.WithOptions(options).Complete(governed)
}

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies,verbs=list;watch
// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports,verbs=create;patch;delete;list;watch

var _ = func() (ctrl.Result, error) {
	call := sluice.Async(ctx, bucket, "create", func(ctx context.Context) (string, error) {
		return cloud.Create(ctx, spec) // may take an hour
	})
	switch call.State {
	case sluice.Failed:
		return r.setFailed(ctx, bucket, call.Err) // Sluice retries with backoff
	case sluice.Succeeded:
		return r.setReady(ctx, bucket, call.Value, call.Generation)
	default: // Waiting or Running
		return ctrl.Result{}, nil // no polling: Sluice queues the object again
	}
}

var _ = func() (ctrl.Result, error) {
	permit, ok := sluice.TryAcquire(ctx, bucket)
	if !ok {
		return ctrl.Result{}, nil // Sluice queues the object again
	}
	go func() {
		_, err := cloud.Create(context.WithoutCancel(ctx), spec)
		permit.Release(err)
	}()
	return ctrl.Result{}, nil
}

var providers = &sluice.SharedRunner[*Provider]{Open: startProvider, Close: (*Provider).Stop, MaxUses: 100}

func apply(ctx context.Context) (string, error) {
	provider, release, err := providers.Lease(ctx)
	if err != nil {
		return "", err // Busy while the old provider drains
	}
	defer release()
	return provider.Apply(ctx)
}

var _ = apply

var _ = func() (*rest.Config, error) {
	testEnv := &envtest.Environment{
		CRDDirectoryPaths: []string{"../../config/crd/bases"},
		CRDs:              sluicetest.CRDs(),
	}
	cfg, err := testEnv.Start()
	return cfg, err
}

var _ = func() error {
	err := sluicetest.Apply(ctx, mgr, "buckets", v1alpha1.ConcurrencyPolicySpec{
		Target: v1alpha1.Target{Group: "storage.example.com", Kind: "Bucket"},
		Limits: v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](4)},
	})
	return err
}

var _ = func() {
	probe := &sluicetest.Probe{}
	probe.Hold()
	// Create more objects than the limit here.
	Eventually(probe.Running).Should(Equal(4)) // the limit is reached
	probe.Release()
	// Wait here until every object is ready.
	Expect(probe.Peak()).To(Equal(4)) // and was never passed
}
