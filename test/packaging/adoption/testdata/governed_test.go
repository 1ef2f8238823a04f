package controller

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	webv1 "example.com/guestbook/api/v1"
	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

var _ = It("is paused and resumed by a policy", func(ctx SpecContext) {
	Expect(envtest.InstallCRDs(cfg, envtest.CRDInstallOptions{CRDs: sluicetest.CRDs(), MaxTime: time.Minute})).NotTo(BeEmpty())
	mgr, err := sluice.NewManager(cfg, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	Expect(err).NotTo(HaveOccurred())
	Expect((&GuestbookReconciler{Client: mgr.GetClient(), Scheme: mgr.GetScheme()}).SetupWithManager(mgr)).To(Succeed())

	running, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(running) }()
	DeferCleanup(func() error {
		stop()
		return <-stopped
	})

	Expect(sluicetest.Apply(ctx, mgr, "pause", v1alpha1.ConcurrencyPolicySpec{
		Target: v1alpha1.Target{Group: "web.example.com", Kind: "Guestbook"},
		Limits: v1alpha1.Limits{Paused: new(true)},
	})).To(Succeed())
	for i := range 3 {
		Expect(k8sClient.Create(ctx, &webv1.Guestbook{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("guestbook-", i)},
		})).To(Succeed())
	}
	waiting := func() []v1alpha1.WaitingKeys { return sluice.Snapshot(mgr).Controllers[0].Load.Waiting }
	Eventually(waiting, time.Minute).Should(ConsistOf(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitPaused, Count: 3}))

	Expect(sluicetest.Delete(ctx, mgr, "pause")).To(Succeed())
	Eventually(waiting, time.Minute).Should(BeEmpty())
})
