// Command buckets is an example of an operator that Sluice governs.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"

	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/examples/buckets/internal/cloud"
	"github.com/sluice/sluice/examples/buckets/internal/controller"
	"github.com/sluice/sluice/pkg/sluice"
)

// What leader election and protected metrics need:
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,namespace=system
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,namespace=system
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

func main() {
	options := ctrl.Options{LeaderElectionID: "buckets.example.com", LeaderElectionReleaseOnCancel: true}
	sluiceOptions := sluice.Options{Operator: "buckets"}
	var logOptions zap.Options

	cloudURL := flag.String("cloud-url", "", "The base URL of the storage service. Required.")
	pollInterval := flag.Duration("poll-interval", 0, "How often to check that each bucket still exists, or 0 for never.")
	shard := flag.String("watch-namespace", "", "Reconcile only the buckets of this namespace, as one shard of several.")
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "Let only one replica of each shard work at a time.")
	flag.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", "", "Where the lease is. Needed outside a pod.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "The address of the probes, or 0 for none.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "The address of the metrics server, or 0 for none.")
	flag.BoolVar(&options.Metrics.SecureServing, "metrics-secure", true, "Serve metrics over HTTPS, to authorized clients only.")
	flag.BoolVar(&sluiceOptions.DebugPage, "debug-page", false, "Serve /debug/sluice on the metrics server.")
	logOptions.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logOptions)))

	if options.Metrics.SecureServing {
		options.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if *shard != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{*shard: {}}
		options.LeaderElectionID = *shard + "." + options.LeaderElectionID
	}
	if err := run(ctrl.SetupSignalHandler(), *cloudURL, *pollInterval, options, sluiceOptions); err != nil {
		ctrl.Log.Error(err, "The operator failed")
		os.Exit(1)
	}
}

func run(ctx context.Context, cloudURL string, pollInterval time.Duration, options ctrl.Options, sluiceOptions sluice.Options) error {
	if cloudURL == "" {
		return errors.New("--cloud-url is missing: give the base URL of the storage service")
	}
	options.Scheme = runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(options.Scheme), storagev1.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	// This line is all that Sluice needs. Its last argument is optional, and so is Setup.
	mgr, err := sluice.NewManager(config, options, controller.SluiceOptions)
	if err != nil {
		return err
	}
	if err := sluice.Setup(mgr, sluiceOptions); err != nil {
		return err
	}

	reconciler := &controller.BucketReconciler{Client: mgr.GetClient(), Cloud: cloud.NewClient(cloudURL), PollInterval: pollInterval}
	if err := errors.Join(
		reconciler.SetupWithManager(mgr),
		mgr.AddHealthzCheck("healthz", healthz.Ping),
		mgr.AddReadyzCheck("readyz", healthz.Ping),
	); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil {
		return err // The lease may be lost, so wait for nothing.
	}

	// Sluice has drained or cancelled the writes by now.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := reconciler.Cloud.Close(ctx); err != nil {
		ctrl.Log.Error(err, "Could not end the cloud session")
	}
	return nil
}
