// Command stockoperator is a controller-runtime operator that has no Sluice, for kubectl sluice inspect
// to diagnose. Its flags choose the trouble that each controller is in. Their keys name no objects.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
)

func main() {
	options := ctrl.Options{LeaderElectionID: "stock.example.com", LeaderElectionReleaseOnCancel: true}
	controllers := flag.String("controllers", "", "NAME=BEHAVIOUR,... A behaviour is slow, failing, hung, throttled or idle.")
	qps := flag.Float64("kube-api-qps", 20, "The QPS of the Kubernetes client.")
	flag.IntVar(&options.Controller.MaxConcurrentReconciles, "max-concurrent-reconciles", 1, "The workers of each controller.")
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "Let only one replica work at a time.")
	flag.StringVar(&options.LeaderElectionNamespace, "leader-election-namespace", "", "Where the lease is.")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "The address of the probes, or 0 for none.")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "The address of the metrics server, or 0 for none.")
	flag.BoolVar(&options.Metrics.SecureServing, "metrics-secure", false, "Protect the metrics, as kubebuilder does.")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	if options.Metrics.SecureServing {
		options.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if err := run(options, *controllers, float32(*qps)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(options ctrl.Options, controllers string, qps float32) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS = qps
	config.Burst = int(qps)
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	// Like any operator, it sends some request at its start.
	err = mgr.GetAPIReader().Get(context.Background(), client.ObjectKey{Name: "default"}, &corev1.Namespace{})
	for pair := range strings.SplitSeq(controllers, ",") {
		name, behaviour, _ := strings.Cut(pair, "=")
		err = errors.Join(err, addController(mgr, name, behaviour))
	}
	if err := errors.Join(err, mgr.AddReadyzCheck("readyz", healthz.Ping)); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
