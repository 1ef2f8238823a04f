// Command manager is the Sluice operator: policy status, report expiry and the admission webhook.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // for make run against a cluster that signs in with OIDC
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/controllers"
	"github.com/sluice/sluice/internal/operator/certificates"
	"github.com/sluice/sluice/internal/operator/inventory"
	"github.com/sluice/sluice/internal/operator/webhook"
)

// The roles in config/rbac allow these names and no others.
const (
	leaseName   = "sluice-manager"
	webhookName = "sluice-webhook"
)

func main() {
	var (
		o       options
		logging zap.Options
	)
	o.bind(flag.CommandLine)
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	if err := o.validate(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	logger := zap.New(zap.UseFlagOptions(&logging))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	if err := run(ctrl.SetupSignalHandler(), &o); err != nil {
		logger.Error(err, "The operator has stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	keeper := &certificates.Keeper{Namespace: o.namespace, Name: webhookName, Validity: 365 * 24 * time.Hour, Settle: 10 * time.Minute}
	keeper.Client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                        scheme,
		Metrics:                       metricsOptions(o),
		WebhookServer:                 webhookServer(o, keeper),
		HealthProbeBindAddress:        o.probeAddress,
		LeaderElection:                o.leaderElect,
		LeaderElectionID:              leaseName,
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	if err := setup(mgr, o, keeper); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func setup(mgr ctrl.Manager, o *options, keeper *certificates.Keeper) error {
	inv, err := inventory.Setup(mgr)
	if err != nil {
		return err
	}
	err = errors.Join(
		controllers.Setup(mgr, inv, o.reportExpiry),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("inventory", inv.Ready),
	)
	if o.webhookAddress == off {
		return err
	}
	if o.webhookCertificate.dir == "" {
		err = errors.Join(err, mgr.Add(keeper))
	}
	// The check makes a TLS handshake, so it also waits for the certificate.
	return errors.Join(err, webhook.Setup(mgr, inv), mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()))
}

func tlsOptions(o *options) []func(*tls.Config) {
	if o.enableHTTP2 {
		return nil
	}
	return []func(*tls.Config){func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }}
}

func metricsOptions(o *options) metricsserver.Options {
	files := o.metricsCertificate
	metrics := metricsserver.Options{
		BindAddress: o.metricsAddress, SecureServing: o.metricsSecure, TLSOpts: tlsOptions(o),
		CertDir: files.dir, CertName: files.cert, KeyName: files.key,
	}
	if o.metricsSecure {
		metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return metrics
}

// webhookServer listens only if a webhook is registered.
func webhookServer(o *options, keeper *certificates.Keeper) webhookserver.Server {
	host, port, _ := o.webhookHostPort()
	files := o.webhookCertificate
	server := webhookserver.Options{
		Host: host, Port: port, TLSOpts: tlsOptions(o),
		CertDir: files.dir, CertName: files.cert, KeyName: files.key,
	}
	if files.dir == "" {
		server.TLSOpts = append(server.TLSOpts, func(config *tls.Config) { config.GetCertificate = keeper.GetCertificate })
	}
	return webhookserver.NewServer(server)
}
