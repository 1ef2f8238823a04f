package stack_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// Two installations of the example each serve the buckets of the namespace that they report in.
var _ = Describe("Narrower targets", Ordered, func() {
	const one, two = "team-one", "team-two"

	plugin := func(ctx context.Context, line string) string {
		GinkgoHelper()
		streams, _, out, errOut := genericiooptions.NewTestIOStreams()
		argv := append([]string{"kubectl-sluice", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", GinkgoT().TempDir()}, strings.Fields(line)...)
		Expect(cli.Run(ctx, argv, streams, clock.RealClock{})).To(BeZero(), errOut.String())
		return out.String()
	}
	// create returns a function that says whether the new bucket has been reconciled.
	create := func(ctx context.Context, namespace, name string, labels map[string]string) func(Gomega) bool {
		bucket := &storagev1.Bucket{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}}
		bucket.Spec.Account = "main"
		Expect(cluster.Client.Create(ctx, bucket)).To(Succeed())
		return func(g Gomega) bool {
			g.Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(bucket), bucket)).To(Succeed())
			return len(bucket.Finalizers) > 0
		}
	}
	overrideName := func(ctx context.Context) string {
		return kubectl(ctx, "get", "cpolicy", "--output=jsonpath={.items[0].metadata.name}")
	}

	BeforeAll(func(ctx context.Context) {
		cloud := simcloud.Start()
		DeferCleanup(cloud.Close)
		for _, namespace := range []string{one, two} {
			kubectl(ctx, "create", "namespace", namespace)
			kubectl(ctx, "create", "rolebinding", "reports", "--namespace", namespace, "--clusterrole", "sluice-report-writer",
				"--serviceaccount", stack.ExampleNamespace+":buckets-controller-manager")
			startExample(ctx, stack.Example{
				Name: namespace, CloudURL: cloud.URL(namespace), Args: []string{"--watch-namespace=" + namespace}, Env: []string{"SLUICE_NAMESPACE=" + namespace},
			})
			DeferCleanup(func(ctx context.Context) {
				kubectl(ctx, "delete", "cpolicy", "--selector", "concurrency.sluice.dev/override")
				kubectl(ctx, "delete", "buckets", "--all", "--namespace", namespace, "--timeout=2m")
			})
			Eventually(func() string { return plugin(ctx, "top") }).Should(ContainSubstring(namespace))
		}
	})

	It("pause -n stops one installation, and not the other", func(ctx context.Context) {
		Expect(plugin(ctx, "pause buckets --timeout 2m -n "+one)).To(HaveSuffix("Enforced by 1 process.\n"))
		awaitReason(ctx, overrideName(ctx), "Enforced")
		held := create(ctx, one, "first", nil)
		Eventually(create(ctx, two, "first", nil)).Should(BeTrue())
		Eventually(func() string { return plugin(ctx, "explain buckets -n "+one) }).Should(ContainSubstring("1 Paused"))
		Expect(held(Default)).To(BeFalse())

		plugin(ctx, "resume buckets --timeout 2m -n "+one)
		Eventually(held).Should(BeTrue())
	})

	It("pause -l holds the objects that it selects, and a canary passes", func(ctx context.Context) {
		Expect(plugin(ctx, "pause buckets -l tier=batch --timeout 2m")).To(HaveSuffix("Enforced by 2 processes.\n"))
		pause, batch := overrideName(ctx), map[string]string{"tier": "batch"}
		awaitReason(ctx, pause, "NoMatchingObject")
		held, canary := create(ctx, one, "held", batch), create(ctx, one, "canary", batch)
		awaitReason(ctx, pause, "Enforced")
		Eventually(create(ctx, one, "free", nil)).Should(BeTrue())
		Eventually(func() string { return plugin(ctx, "explain buckets/held -n "+one) }).Should(And(
			ContainSubstring("2 Paused (cpolicy/"+pause+")"), ContainSubstring(one+"/held is paused (cpolicy/"+pause+")")))

		plugin(ctx, "resume buckets/canary --timeout 2m")
		Eventually(canary).Should(BeTrue())
		Expect(held(Default)).To(BeFalse())
		plugin(ctx, "resume buckets -l tier=batch --timeout 2m")
		Eventually(held).Should(BeTrue())
	})
})
