package controller

import (
	"context"
	"fmt"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/examples/buckets/internal/cloud"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

// probedClient shows a probe every reconcile, since each begins with a Get.
type probedClient struct {
	client.Client
	probe *sluicetest.Probe
}

func (c probedClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	defer c.probe.Enter(ctx)()
	return c.Client.Get(ctx, key, object, opts...)
}

var _ = Describe("The Bucket controller", func() {
	// Each spec has a namespace, a cloud and a manager of its own.
	var (
		namespace  string
		service    *simcloud.Cloud
		mgr        ctrl.Manager
		reconciles *sluicetest.Probe
	)

	BeforeEach(func(ctx SpecContext) {
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "buckets-"}}
		Expect(k8sClient.Create(ctx, ns)).To(Succeed())
		namespace = ns.Name
		service = simcloud.Start()
		reconciles = &sluicetest.Probe{}
		DeferCleanup(service.Close)

		var err error
		mgr, err = sluice.NewManager(cfg, ctrl.Options{
			Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
			Controller: config.Controller{SkipNameValidation: ptr.To(true)},
			Metrics:    metricsserver.Options{BindAddress: "0"},
		}, SluiceOptions)
		Expect(err).NotTo(HaveOccurred())
		reconciler := &BucketReconciler{Client: probedClient{mgr.GetClient(), reconciles}, Cloud: cloud.NewClient(service.URL("test"))}
		Expect(reconciler.SetupWithManager(mgr)).To(Succeed())

		running, stop := context.WithCancel(context.Background())
		stopped := make(chan error)
		go func() { stopped <- mgr.Start(running) }()
		DeferCleanup(func(ctx SpecContext) {
			stop()
			Expect(<-stopped).To(Succeed())
			Expect(reconciler.Cloud.Close(ctx)).To(Succeed())
			Expect(service.OpenSessions()).To(BeZero())
		})
	})

	limit := func(ctx context.Context, limits v1alpha1.Limits) {
		GinkgoHelper()
		target := v1alpha1.Target{Group: storagev1.GroupVersion.Group, Kind: "Bucket"}
		Expect(sluicetest.Apply(ctx, mgr, "buckets", v1alpha1.ConcurrencyPolicySpec{Target: target, Limits: limits})).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return sluicetest.Delete(ctx, mgr, "buckets") })
	}
	create := func(ctx context.Context, account string, count int) (last *storagev1.Bucket) {
		GinkgoHelper()
		for i := range count {
			last = &storagev1.Bucket{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(account, "-", i)},
				Spec:       storagev1.BucketSpec{Account: account},
			}
			Expect(k8sClient.Create(ctx, last)).To(Succeed())
		}
		return last
	}
	buckets := func(ctx context.Context) ([]storagev1.Bucket, error) {
		var list storagev1.BucketList
		err := k8sClient.List(ctx, &list, client.InNamespace(namespace))
		return list.Items, err
	}
	haveReason := func(reason string) OmegaMatcher {
		return HaveField("Status.Conditions", ConsistOf(HaveField("Reason", reason)))
	}
	beReady := Satisfy(func(bucket storagev1.Bucket) bool { return isReady(&bucket) })
	writes := func() simcloud.Count { return service.Stats(simcloud.Async).Count }
	waiting := func() []v1alpha1.WaitingKeys { return sluice.Snapshot(mgr).Controllers[0].Load.Waiting }

	It("creates a bucket, follows an edit made meanwhile, and deletes it", func(ctx SpecContext) {
		service.Hold(simcloud.Async)
		bucket := create(ctx, "main", 1)
		Eventually(ctx, buckets).Should(ConsistOf(haveReason("Provisioning")))
		Eventually(writes).Should(HaveField("InFlight", 1))
		Expect(k8sClient.Patch(ctx, bucket, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"quotaGiB": 5}}`)))).To(Succeed())
		service.Release(simcloud.Async)

		Eventually(ctx, buckets).Should(ConsistOf(And(beReady, HaveField("Status.URL", "sim://main/"+namespace+"/main-0"))))
		Expect(service.Object(namespace, bucket.Name)).To(And(HaveField("Generation", int64(2)), HaveField("AsyncCalls", 2)))

		Expect(k8sClient.Delete(ctx, bucket)).To(Succeed())
		Eventually(ctx, buckets).Should(BeEmpty())
		Expect(service.Object(namespace, bucket.Name)).To(And(HaveField("Exists", false), HaveField("AsyncCalls", 3)))
	})

	It("runs as many reconciles at once as a policy allows", func(ctx SpecContext) {
		reconciles.Hold()
		create(ctx, "main", 10)
		Eventually(waiting).Should(ConsistOf(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitConcurrency, Count: 9}))

		limit(ctx, v1alpha1.Limits{MaxConcurrentReconciles: ptr.To[int32](4)})
		Eventually(reconciles.Running).Should(Equal(4))
		reconciles.Release()
		Eventually(ctx, buckets).Should(HaveEach(beReady))
		Expect(reconciles.Peak()).To(Equal(4))
	})

	It("makes as many writes at once as a policy allows, and one for each bucket", func(ctx SpecContext) {
		limit(ctx, v1alpha1.Limits{MaxInFlightAsync: ptr.To[int32](3)})
		service.Hold(simcloud.Async)
		create(ctx, "main", 10)
		Eventually(ctx, buckets).Should(HaveEach(haveReason("Provisioning")))
		Eventually(writes).Should(HaveField("InFlight", 3))

		service.Release(simcloud.Async)
		Eventually(ctx, buckets).Should(HaveEach(beReady))
		Expect(writes()).To(Equal(simcloud.Count{Peak: 3, Started: 10, Completed: 10}))
	})

	It("shows a failure in the status, and recovers by itself", func(ctx SpecContext) {
		service.FailWith(simcloud.Async, http.StatusInternalServerError)
		create(ctx, "main", 1)
		Eventually(ctx, buckets).Should(ConsistOf(haveReason("Failed")))
		service.FailWith(simcloud.Async, 0)
		Eventually(ctx, buckets).Should(ConsistOf(beReady))
	})

	It("does not call a busy cloud a failure", func(ctx SpecContext) {
		limit(ctx, v1alpha1.Limits{Backoff: &v1alpha1.Backoff{
			BaseDelay: ptr.To[v1alpha1.Duration]("1h"), MaxDelay: ptr.To[v1alpha1.Duration]("1h"),
		}})
		service.FailWith(simcloud.Async, http.StatusServiceUnavailable)
		create(ctx, "main", 1)
		Eventually(writes).Should(HaveField("Refused", 1))
		Eventually(waiting).Should(ConsistOf(HaveField("Reason", v1alpha1.WaitBusy)))
		Expect(buckets(ctx)).To(ConsistOf(haveReason("Provisioning")))
	})

	It("leaves a throttled account alone while another goes on", func(ctx SpecContext) {
		limit(ctx, v1alpha1.Limits{Tenancy: &v1alpha1.Tenancy{By: v1alpha1.TenantByOperator}})
		service.Hold(simcloud.Async)
		service.SetCapacity(simcloud.Async, 1, time.Hour)
		create(ctx, "calm", 1)
		Eventually(writes).Should(HaveField("InFlight", 1))
		throttled := create(ctx, "greedy", 1)
		Eventually(waiting).Should(ContainElement(HaveField("Reason", v1alpha1.WaitThrottled)))

		service.SetCapacity(simcloud.Async, 0, 0)
		service.Release(simcloud.Async)
		create(ctx, "late", 1)
		Eventually(ctx, buckets).Should(HaveExactElements(beReady, Not(beReady), beReady))
		Expect(service.Object(namespace, throttled.Name).AsyncCalls).To(BeZero())
	})
})
