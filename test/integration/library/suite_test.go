// Package library tests pkg/sluice as an operator's author uses it: managers in this process,
// against a real API server.
//
// Each spec has managers of its own, with their own operator name and namespace. Limits are shown
// by work that waits at a gate, so no spec depends on the speed of the machine.
package library

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var (
	plane *controlplane.Plane
	admin client.Client
	// hostScheme lacks Sluice's kinds, which a governed operator need not know.
	hostScheme = runtime.NewScheme()
)

func TestLibrary(t *testing.T) {
	t.Setenv("SLUICE_OPERATOR", "")
	t.Setenv("SLUICE_NAMESPACE", "")
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	SetDefaultConsistentlyDuration(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Library")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	klog.SetLogger(logr.Discard())
	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDDirectoryPaths: []string{
		controlplane.CRDs(), controlplane.Path("examples", "buckets", "config", "crd", "bases"),
	}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)

	scheme := runtime.NewScheme()
	Expect(errors.Join(
		clientgoscheme.AddToScheme(hostScheme), storagev1.AddToScheme(hostScheme),
		clientgoscheme.AddToScheme(scheme), storagev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme),
	)).To(Succeed())
	admin, err = client.New(plane.Config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
})

// createBuckets makes prefix-0, prefix-1 and so on.
func createBuckets(ctx context.Context, namespace, prefix string, count int, edits ...func(*storagev1.Bucket)) {
	GinkgoHelper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		bucket := bucketNamed(namespace, fmt.Sprintf("%s-%d", prefix, i))
		for _, edit := range edits {
			edit(bucket)
		}
		group.Go(func() error { return admin.Create(ctx, bucket) })
	}
	Expect(group.Wait()).To(Succeed())
}

func bucketNamed(namespace, name string) *storagev1.Bucket {
	return &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func patch(ctx context.Context, object client.Object, mergePatch string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, object, client.RawPatch(client.Merge.Type(), []byte(mergePatch)))).To(Succeed())
}
