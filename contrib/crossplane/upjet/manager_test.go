package upjet_test

import (
	"context"
	"testing"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	"github.com/crossplane/crossplane-runtime/v2/pkg/test"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

func TestCrossplanesTimeoutDoesNotEndTheRecordOfACreate(t *testing.T) {
	g := NewWithT(t)
	kube := new(upjet.Governor).Manager(&fake.Manager{Client: &test.MockClient{
		MockUpdate: func(ctx context.Context, _ client.Object, _ ...client.UpdateOption) error { return ctx.Err() },
	}}).GetClient()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()

	mg := &fake.ModernManaged{}
	g.Expect(kube.Update(late, mg)).To(MatchError(context.DeadlineExceeded))
	meta.SetExternalCreatePending(mg, time.Now())
	g.Expect(kube.Update(late, mg)).To(Succeed())
}
