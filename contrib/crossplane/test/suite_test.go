// Package provider_test runs an Upjet provider that is built with the adapter against a real API
// server. It is a module of its own, so that what it needs cannot raise the adapter's versions.
package provider_test

import (
	"runtime/debug"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/suite"
)

var (
	plane *controlplane.Plane
	admin client.Client
)

func TestProvider(t *testing.T) {
	suite.Run(t, "Provider")
}

var _ = BeforeSuite(func() {
	// Trades memory for time, here and in the servers.
	debug.SetGCPercent(400)
	GinkgoT().Setenv("GOGC", "400")
	startControlPlane()
	DeferCleanup(plane.Stop)
})

func startControlPlane() {
	// Hundreds of resources take long on a busy machine.
	SetDefaultEventuallyTimeout(5 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme, apis.AddToScheme)
	Expect(builder.AddToScheme(scheme)).To(Succeed())

	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDDirectoryPaths: []string{controlplane.CRDs()}, CRDs: apis.CRDs()})
	Expect(err).NotTo(HaveOccurred())
	plane.Config.QPS = -1
	admin, err = client.New(plane.Config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
}
