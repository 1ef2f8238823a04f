// Package upgrade runs the released version of Sluice beside this one: real processes of the example
// operator on each library, first under the released CRDs and Sluice operator and then under these.
//
// The simulated cloud holds each call until the test lets it go, so no result depends on the speed
// of the machine.
package upgrade

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// release is the commit of the last release. The clone must have it.
const release = "c2c0198"

// Each of these names a process of the example, its operator, and the namespace of its buckets.
const (
	oldLibrary = "old-library"
	newLibrary = "new-library"
)

var (
	// released is the release's source tree.
	released string
	cluster  *stack.Stack
	cloud    *simcloud.Cloud
	operator *stack.Process
	examples = map[string]*stack.Process{}
)

func TestUpgrade(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Upgrade")
}

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(logr.Discard())
	released = extractRelease(ctx)
	cloud = simcloud.Start()
	DeferCleanup(cloud.Close)
	var err error
	cluster, err = stack.StartFrom(ctx, released)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	operator, err = cluster.StartOperator(ctx)
	Expect(err).NotTo(HaveOccurred())

	for name, source := range map[string]string{oldLibrary: released, newLibrary: controlplane.Path()} {
		kubectl(ctx, "create", "namespace", name)
		examples[name], err = cluster.StartExample(ctx, stack.Example{
			Name: name, Source: source, CloudURL: cloud.URL(name),
			Args: []string{"--watch-namespace=" + name}, Env: []string{"SLUICE_OPERATOR=" + name},
		})
		Expect(err).NotTo(HaveOccurred())
	}
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() && cluster != nil {
		for _, process := range cluster.Processes() {
			GinkgoWriter.Printf("--- log of %s\n%s", process.Name, process.Log())
		}
	}
})

func extractRelease(ctx context.Context) string {
	GinkgoHelper()
	dir, err := filepath.EvalSymlinks(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	archive := filepath.Join(dir, "release.tar")
	output, err := exec.CommandContext(ctx, "git", "-C", controlplane.Path(), "archive", "--output", archive, release).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%sThis test needs the commit %s. In a shallow clone, run git fetch --unshallow.", output, release)
	output, err = exec.CommandContext(ctx, "tar", "-xf", archive, "-C", dir).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	return dir
}

// switchTo installs a tree's CRDs and replaces the Sluice operator with that tree's, as make deploy does.
func switchTo(ctx context.Context, source string) {
	GinkgoHelper()
	Expect(cluster.SwitchTo(ctx, source)).To(Succeed())
	Expect(operator.Stop()).To(Succeed())
	var err error
	operator, err = cluster.StartOperator(ctx)
	Expect(err).NotTo(HaveOccurred())
}

func kubectl(ctx context.Context, args ...string) {
	GinkgoHelper()
	Expect(cluster.Kubectl(ctx, "", args...)).Error().NotTo(HaveOccurred())
}

// apply stores a policy for Buckets. target and settings add to it, in YAML's flow style.
func apply(ctx context.Context, name, target, settings string) {
	GinkgoHelper()
	Expect(cluster.Apply(ctx, fmt.Sprintf(`---
{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
 spec: {target: {group: storage.example.com, kind: Bucket, %s}, %s}}`, name, target, settings))).Error().NotTo(HaveOccurred())
}

// awaitReason waits until the Enforced condition of the policy's generation has the reason, and its
// message each of the texts.
func awaitReason(ctx context.Context, name, reason string, texts ...string) *v1alpha1.ConcurrencyPolicy {
	GinkgoHelper()
	policy := &v1alpha1.ConcurrencyPolicy{}
	Eventually(ctx, func(g Gomega) {
		g.Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: name}, policy)).To(Succeed())
		enforced := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionEnforced)
		g.Expect(enforced).To(And(HaveField("Reason", reason), HaveField("ObservedGeneration", policy.Generation)))
		for _, text := range texts {
			g.Expect(enforced.Message).To(ContainSubstring(text))
		}
	}).Should(Succeed())
	return policy
}

// reports returns each operator's report.
func reports(ctx context.Context) (map[string]v1alpha1.ConcurrencyReport, error) {
	var list v1alpha1.ConcurrencyReportList
	err := cluster.Client.List(ctx, &list)
	byOperator := map[string]v1alpha1.ConcurrencyReport{}
	for _, report := range list.Items {
		byOperator[report.Spec.Operator] = report
	}
	return byOperator, err
}

// forBoth matches a map that has a matching value for each library.
func forBoth(matcher OmegaMatcher) OmegaMatcher {
	return And(HaveKeyWithValue(oldLibrary, matcher), HaveKeyWithValue(newLibrary, matcher))
}

// createBuckets makes buckets of these names for each process.
func createBuckets(ctx context.Context, names ...string) {
	GinkgoHelper()
	for _, name := range names {
		for namespace := range examples {
			Expect(cluster.Client.Create(ctx, &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})).To(Succeed())
		}
	}
}

var bucketCount int

// holdWork gives each process ten new buckets, whose calls the cloud holds.
func holdWork(ctx context.Context) {
	GinkgoHelper()
	cloud.Hold(simcloud.Async)
	cloud.ResetPeaks()
	for range 10 {
		bucketCount++
		createBuckets(ctx, fmt.Sprint("bucket-", bucketCount))
	}
}

// finishWork lets the calls go, and waits until every bucket is ready.
func finishWork(ctx context.Context) {
	GinkgoHelper()
	cloud.Release(simcloud.Async)
	Eventually(ctx, unready).Should(BeEmpty())
}

// unready returns the buckets that have not been provisioned, as namespace/name.
func unready(ctx context.Context) (names []string, err error) {
	var list storagev1.BucketList
	err = cluster.Client.List(ctx, &list)
	for _, bucket := range list.Items {
		if bucket.Status.URL == "" {
			names = append(names, client.ObjectKeyFromObject(&bucket).String())
		}
	}
	return names, err
}

func calls() simcloud.Stats { return cloud.Stats(simcloud.Async) }
