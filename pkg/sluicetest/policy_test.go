package sluicetest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/pkg/sluice"
	"github.com/sluice/sluice/pkg/sluicetest"
)

// host is a manager with a governed controller of Secrets.
type host struct {
	*WithT
	ctrl.Manager
	probe sluicetest.Probe
}

func newManager(g *WithT, cfg *rest.Config) ctrl.Manager {
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	})
	g.Expect(err).NotTo(HaveOccurred())
	return mgr
}

func newHost(t *testing.T, cfg *rest.Config) *host {
	h := &host{WithT: NewWithT(t)}
	h.SetDefaultEventuallyTimeout(time.Minute)
	h.Manager = newManager(h.WithT, cfg)
	idle := reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) { return ctrl.Result{}, nil })
	h.Expect(sluice.NewControllerManagedBy(h.Manager).For(&corev1.Secret{}).Complete(h.probe.Wrap(idle))).To(Succeed())
	return h
}

func (h *host) run(t *testing.T) *host {
	stopped := make(chan error)
	go func() { stopped <- h.Start(t.Context()) }()
	t.Cleanup(func() { h.Expect(<-stopped).To(Succeed()) })
	return h
}

func (h *host) limit() int32 {
	return *sluice.Snapshot(h.Manager).Controllers[0].Limits.MaxConcurrentReconciles
}

func limitOn(kind string, limit int32) v1alpha1.ConcurrencyPolicySpec {
	return v1alpha1.ConcurrencyPolicySpec{Target: v1alpha1.Target{Kind: kind}, Limits: v1alpha1.Limits{MaxConcurrentReconciles: &limit}}
}

// applyBriefly is for an Apply that cannot succeed. On a slow machine it may end before the write.
func applyBriefly(mgr ctrl.Manager, kind string) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
		defer cancel()
		return sluicetest.Apply(ctx, mgr, "secrets", limitOn(kind, 2))
	}
}

func TestPolicies(t *testing.T) {
	ctrl.SetLogger(logr.Discard())
	g := NewWithT(t)
	plane, err := controlplane.Start(&envtest.Environment{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(plane.Stop()).To(Succeed()) })

	early := newHost(t, plane.Config)
	g.Expect(sluicetest.Apply(t.Context(), early.Manager, "secrets", limitOn("Secret", 2))).
		To(MatchError(ContainSubstring("add CRDs: sluicetest.CRDs()")))
	g.Expect(envtest.InstallCRDs(plane.Config, envtest.CRDInstallOptions{CRDs: sluicetest.CRDs(), MaxTime: time.Minute})).To(HaveLen(2))

	t.Run("a limit is in force when Apply returns, and gone when Delete does", func(t *testing.T) {
		h := newHost(t, plane.Config).run(t)
		for _, limit := range []int32{8, 8, 2, 500, 3} {
			h.Expect(sluicetest.Apply(t.Context(), h.Manager, "secrets", limitOn("Secret", limit))).To(Succeed())
			h.Expect(h.limit()).To(Equal(limit))
		}

		h.probe.Hold()
		for i := range 10 {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("secret-", i)}}
			h.Expect(h.GetClient().Create(t.Context(), secret)).To(Succeed())
		}
		h.Eventually(func() v1alpha1.Load { return sluice.Snapshot(h.Manager).Controllers[0].Load }).
			Should(HaveField("Waiting", ConsistOf(v1alpha1.WaitingKeys{Reason: v1alpha1.WaitConcurrency, Count: 7})))
		h.Eventually(h.probe.Peak).Should(Equal(3))
		h.probe.Release()

		for range 2 {
			h.Expect(sluicetest.Delete(t.Context(), h.Manager, "secrets")).To(Succeed())
			h.Expect(h.limit()).To(BeEquivalentTo(1))
		}
	})

	t.Run("Apply says what is wrong with a policy", func(t *testing.T) {
		h := newHost(t, plane.Config).run(t)
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "secrets", limitOn("Secret", 0))).To(MatchError(ContainSubstring("set paused: true")))
		h.Eventually(applyBriefly(h.Manager, "Secrets")).Should(MatchError(MatchRegexp(`selects none of .*kind: "Secret"`)))

		spec := limitOn("Secret", 2)
		spec.APIRateLimit = &v1alpha1.Rate{Count: 10}
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "secrets", spec)).To(MatchError(ContainSubstring("LimitAPICalls")))
	})

	t.Run("a target may name the manager's namespace", func(t *testing.T) {
		t.Setenv("SLUICE_NAMESPACE", "kube-public")
		h := newHost(t, plane.Config).run(t)
		spec := limitOn("Secret", 7)
		spec.Target.OperatorNamespace = "kube-public"
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "secrets", spec)).To(Succeed())
		other := limitOn("Secret", 9)
		other.Priority = 1
		other.Target.OperatorNamespace = "default"
		h.Eventually(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			return sluicetest.Apply(ctx, h.Manager, "other", other)
		}).Should(MatchError(ContainSubstring(`operatorNamespace: "kube-public"`)))
		spec.MinInterval = ptr.To[v1alpha1.Duration]("0s") // an edit that the manager sees after the other policy
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "secrets", spec)).To(Succeed())
		h.Expect(h.limit()).To(BeEquivalentTo(7))
	})

	t.Run("Apply refuses a Tenant budget for keys that name no object, and no other budget", func(t *testing.T) {
		h := newHost(t, plane.Config)
		idle := reconcile.TypedFunc[string](func(context.Context, string) (ctrl.Result, error) { return ctrl.Result{}, nil })
		options, _, err := sluice.Govern(h.Manager, &corev1.ConfigMap{}, controller.TypedOptions[string]{Reconciler: idle}, nil)
		h.Expect(err).NotTo(HaveOccurred())
		h.Expect(controller.NewTyped("custom", h.Manager, options)).NotTo(BeNil())
		h.run(t)
		budget := func(scope v1alpha1.BudgetScope) v1alpha1.ConcurrencyPolicySpec {
			return v1alpha1.ConcurrencyPolicySpec{
				Target: v1alpha1.Target{Kind: "ConfigMap"}, Budget: &v1alpha1.Budget{Scope: scope, MaxConcurrentReconciles: ptr.To[int32](1)},
			}
		}
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "tenant", budget(v1alpha1.ScopeTenant))).To(MatchError(MatchRegexp(`Unsupported.*reconcile.Request`)))
		h.Expect(sluicetest.Apply(t.Context(), h.Manager, "process", budget(v1alpha1.ScopeProcess))).To(Succeed())
	})

	t.Run("Apply says what is wrong with a manager", func(t *testing.T) {
		h := newHost(t, plane.Config)
		h.Eventually(applyBriefly(h.Manager, "Secret")).Should(MatchError(ContainSubstring("call its Start first")))
		h.Eventually(applyBriefly(newManager(h.WithT, plane.Config), "Secret")).Should(MatchError(ContainSubstring("no governed controller")))
	})
}
