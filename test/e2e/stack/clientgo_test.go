package stack_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/pkg/sluicequeue"
)

var _ = It("A controller that is built on client-go shows in status, top and advise, and follows a policy", func(ctx context.Context) {
	plugin := func(line string) string {
		GinkgoHelper()
		streams, _, out, errOut := genericiooptions.NewTestIOStreams()
		argv := append([]string{"kubectl-sluice", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", GinkgoT().TempDir()}, strings.Fields(line)...)
		cli.Run(ctx, argv, streams, clock.RealClock{})
		return out.String() + errOut.String()
	}
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	stop, err := sluicequeue.Start(ctx, config, sluicequeue.Options{Operator: "on-client-go", Logger: GinkgoLogr})
	Expect(err).NotTo(HaveOccurred())
	defer stop()
	queue := sluicequeue.New(workqueue.DefaultTypedControllerRateLimiter[string](), workqueue.TypedRateLimitingQueueConfig[string]{Name: "maps"},
		sluicequeue.WithKind(corev1.SchemeGroupVersion.WithKind("ConfigMap")))
	defer queue.ShutDown()
	for i := range 20 {
		queue.Add(fmt.Sprint("shop/", i))
	}

	// No work ends before the spec does.
	var started atomic.Int32
	sluicequeue.Run(ctx, queue, 2, func(ctx context.Context) bool {
		key, shutdown := queue.Get()
		if !shutdown {
			started.Add(1)
			<-ctx.Done()
			queue.Done(key)
		}
		return !shutdown
	})
	Eventually(plugin).WithArguments("top").Should(MatchRegexp(`on-client-go.* 2/2 .* 18 `))
	Eventually(plugin).WithArguments("advise configmaps").Should(ContainSubstring("on-client-go"))

	applyPolicy(ctx, "maps", "target: {kind: ConfigMap}, maxConcurrentReconciles: 7")
	awaitReason(ctx, "maps", "Enforced")
	Eventually(plugin).WithArguments("top").Should(MatchRegexp(`on-client-go.* 7/7 .* 13 .*cpolicy/maps`))
	Expect(started.Load()).To(BeEquivalentTo(7))

	applyPolicy(ctx, "maps", "target: {kind: ConfigMap}, reconcileTimeout: 1s")
	Expect(awaitReason(ctx, "maps", "Unsupported").Message).To(ContainSubstring("a client-go queue sees only keys"))
})
