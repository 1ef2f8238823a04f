package certificates

import (
	"context"
	"crypto/tls"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/stack"
)

func TestKeeper(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Certificates")
}

// replica is a webhook server that admits everything, and whose Keeper can be stopped.
type replica struct {
	keeper *Keeper
	calls  atomic.Int32
	stop   func()
}

func (r *replica) run() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.keeper.Start(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func (r *replica) serial() string {
	certificate, err := r.keeper.GetCertificate(nil)
	if err != nil {
		return ""
	}
	return certificate.Leaf.SerialNumber.String()
}

var _ = Describe("Two replicas", Ordered, func() {
	const name = "sluice-webhook"
	var (
		cluster          *stack.Stack
		clientset        kubernetes.Interface
		current, lagging *replica
	)

	newReplica := func(balancer *stack.Balancer) *replica {
		r := &replica{keeper: &Keeper{Client: clientset, Namespace: stack.Namespace, Name: name, Validity: day, Settle: 3 * time.Second}}
		server := httptest.NewUnstartedServer(&admission.Webhook{
			Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
				r.calls.Add(1)
				return admission.Allowed("")
			}),
		})
		server.TLS = &tls.Config{GetCertificate: r.keeper.GetCertificate}
		server.Config.SetKeepAlivesEnabled(false) // so that every call checks the certificate
		server.StartTLS()
		balancer.Add(server.Listener.Addr().String())
		DeferCleanup(server.Close)
		DeferCleanup(func() { r.stop() })
		r.run()
		return r
	}
	call := func(ctx context.Context) error {
		return cluster.Client.Create(ctx, &v1alpha1.ConcurrencyPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec:       v1alpha1.ConcurrencyPolicySpec{Target: v1alpha1.Target{Kind: "Pod"}, Limits: v1alpha1.Limits{Paused: ptr.To(false)}},
		}, client.DryRunAll)
	}
	// callUntil fails at the first call that fails.
	callUntil := func(ctx context.Context, done func() bool) {
		GinkgoHelper()
		Eventually(func() bool {
			Expect(call(ctx)).To(Succeed())
			return done()
		}).Should(BeTrue())
	}
	bothAnswer := func() func() bool {
		first, second := current.calls.Load(), lagging.calls.Load()
		return func() bool { return current.calls.Load() > first+5 && lagging.calls.Load() > second+5 }
	}
	configuration := func(ctx context.Context) *admissionv1.ValidatingWebhookConfiguration {
		object := &admissionv1.ValidatingWebhookConfiguration{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Name: name}, object)).To(Succeed())
		return object
	}
	secret := func(ctx context.Context) (*corev1.Secret, error) {
		return clientset.CoreV1().Secrets(stack.Namespace).Get(ctx, name, metav1.GetOptions{})
	}

	BeforeAll(func(ctx context.Context) {
		log.SetLogger(GinkgoLogr)
		var err error
		cluster, err = stack.Start(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		clientset = kubernetes.NewForConfigOrDie(cluster.Config)
		balancer, err := stack.NewBalancer()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(balancer.Close)

		// Under Ignore, a failed call would not show.
		strict := configuration(ctx)
		webhook := &strict.Webhooks[0]
		webhook.FailurePolicy = ptr.To(admissionv1.Fail)
		webhook.TimeoutSeconds = ptr.To[int32](30)
		webhook.ClientConfig.Service.Port = ptr.To(int32(balancer.Port()))
		Expect(cluster.Client.Update(ctx, strict)).To(Succeed())
		Eventually(call).WithContext(ctx).Should(MatchError(ContainSubstring("failed calling webhook")))
		current = newReplica(balancer)
		lagging = newReplica(balancer)
	})

	It("that start together agree on one certificate, which the API server trusts", func(ctx context.Context) {
		Eventually(func() bool { return current.serial() != "" && lagging.serial() != "" }).Should(BeTrue())
		Expect(lagging.serial()).To(Equal(current.serial()))
		Eventually(call).WithContext(ctx).Should(Succeed())
		callUntil(ctx, bothAnswer())
	})

	It("fail no call while the certificate rotates and one of them lags", func(ctx context.Context) {
		old := current.serial()
		current.stop()
		lagging.stop()
		// Against this life, the certificate has less than a third left.
		current.keeper.Validity = 10 * day
		lagging.keeper.Validity = 10 * day
		current.run()
		callUntil(ctx, func() bool { return current.serial() != old })
		callUntil(ctx, bothAnswer())
		Expect(lagging.serial()).To(Equal(old))

		lagging.run()
		callUntil(ctx, func() bool { return lagging.serial() == current.serial() })
		callUntil(ctx, bothAnswer())
	})

	It("put back a deleted Secret, and fail no call", func(ctx context.Context) {
		before, err := secret(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Client.Delete(ctx, before.DeepCopy())).To(Succeed())
		callUntil(ctx, bothAnswer())
		Eventually(secret).WithContext(ctx).Should(HaveField("Data", before.Data))
	})

	It("repair a blanked caBundle without waiting for a timer", func(ctx context.Context) {
		for _, r := range []*replica{current, lagging} {
			r.stop()
			r.keeper.Settle = time.Hour
			r.run()
		}
		callUntil(ctx, bothAnswer())
		before := configuration(ctx)
		blank := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`))
		Expect(cluster.Client.Patch(ctx, before.DeepCopy(), blank)).To(Succeed())
		Eventually(configuration).WithContext(ctx).Should(HaveField("Webhooks", before.Webhooks))
		Eventually(call).WithContext(ctx).Should(Succeed())
	})
})
