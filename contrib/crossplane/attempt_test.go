package crossplane_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	"github.com/crossplane/crossplane-runtime/v2/pkg/test"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/contrib/crossplane"
)

// stored is what the API server has taken of one resource.
type stored struct {
	metadata     *fake.ModernManaged
	statusWrites int
}

// reconcileNew runs the real managed reconciler for a new resource. A write fails if its context has ended.
func reconcileNew(ctx context.Context, observe, create func(context.Context) error) stored {
	result := stored{metadata: &fake.ModernManaged{}}
	kube := test.NewMockClient()
	kube.MockUpdate = func(ctx context.Context, obj client.Object, _ ...client.UpdateOption) error {
		synctest.Wait()
		if ctx.Err() == nil {
			result.metadata = obj.DeepCopyObject().(*fake.ModernManaged)
		}
		return ctx.Err()
	}
	kube.MockStatusUpdate = func(ctx context.Context, _ client.Object, _ ...client.SubResourceUpdateOption) error {
		synctest.Wait()
		if ctx.Err() == nil {
			result.statusWrites++
		}
		return ctx.Err()
	}
	connector := managed.ExternalConnectorFn(func(context.Context, resource.Managed) (managed.ExternalClient, error) {
		return managed.ExternalClientFns{
			ObserveFn: func(ctx context.Context, _ resource.Managed) (managed.ExternalObservation, error) {
				return managed.ExternalObservation{}, observe(ctx)
			},
			CreateFn: func(ctx context.Context, _ resource.Managed) (managed.ExternalCreation, error) {
				return managed.ExternalCreation{}, create(ctx)
			},
			DisconnectFn: func(context.Context) error { return nil },
		}, nil
	})
	mgr := &fake.Manager{Client: kube, Scheme: fake.SchemeWith(&fake.ModernManaged{})}
	r := managed.NewReconciler(mgr, resource.ManagedKind(fake.GVK(&fake.ModernManaged{})),
		managed.WithExternalConnector(crossplane.NewConnector(connector, nil)))
	_, _ = crossplane.NewReconciler("test", r, nil).Reconcile(ctx, reconcile.Request{})
	return result
}

func answer(context.Context) error { return nil }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

const patience = 10 * time.Second

// timingOut and stopping return contexts that end after patience.
func timingOut(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func stopping(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(patience, cancel)
	return ctx
}

func withEachEnding(t *testing.T, check func(context.Context, Gomega)) {
	for name, ending := range map[string]func(*testing.T) context.Context{"timeout": timingOut, "stop": stopping} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { check(ending(t), NewWithT(t)) })
		})
	}
}

func TestACreateThatIsCutShortIsRecordedAsFailed(t *testing.T) {
	withEachEnding(t, func(ctx context.Context, g Gomega) {
		began := time.Now()
		result := reconcileNew(ctx, answer, hang)
		g.Expect(time.Since(began)).To(Equal(patience))
		g.Expect(meta.GetExternalCreateFailed(result.metadata)).NotTo(BeZero())
	})
}

func TestACreateThatEndsLateIsRecordedAsSucceeded(t *testing.T) {
	withEachEnding(t, func(ctx context.Context, g Gomega) {
		result := reconcileNew(ctx, answer, func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})
		g.Expect(meta.GetExternalCreateSucceeded(result.metadata)).NotTo(BeZero())
	})
}

func TestNoCreateStartsAfterTheReconcileHasEnded(t *testing.T) {
	withEachEnding(t, func(ctx context.Context, g Gomega) {
		result := reconcileNew(ctx, func(context.Context) error {
			time.Sleep(2 * patience)
			return nil
		}, answer)
		g.Expect(meta.GetExternalCreatePending(result.metadata)).To(BeZero())
	})
}

func TestAReadThatTimesOutIsShownButOneThatAStopEndsIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(reconcileNew(timingOut(t), hang, answer).statusWrites).To(Equal(1))
		g.Expect(reconcileNew(stopping(t), hang, answer).statusWrites).To(BeZero())
	})
}

func TestACallSeesTheReconcilesDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var deadline time.Time
		reconcileNew(timingOut(t), answer, func(ctx context.Context) error {
			deadline, _ = ctx.Deadline()
			return nil
		})
		NewWithT(t).Expect(time.Until(deadline)).To(Equal(patience))
	})
}

func TestAReconcilerWithNoConnectorEndsWithItsReconcile(t *testing.T) {
	withEachEnding(t, func(ctx context.Context, g Gomega) {
		began := time.Now()
		r := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, hang(ctx)
		})
		g.Expect(crossplane.NewReconciler("test", r, nil).Reconcile(ctx, reconcile.Request{})).Error().To(HaveOccurred())
		g.Expect(time.Since(began)).To(Equal(patience))
	})
}
