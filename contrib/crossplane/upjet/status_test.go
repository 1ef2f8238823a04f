package upjet_test

import (
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource/fake"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

// They are built from Crossplane's and Upjet's constants, which could change.
func TestTheConditionsNamesKeepTheirValuesAndCrossplanesTypes(t *testing.T) {
	g := NewWithT(t)
	condition := new(fake.Managed).GetCondition("Waiting")
	g.Expect(upjet.TypeWaiting).To(Equal(condition.Type))
	condition.Reason = "AsyncSlot"
	g.Expect(upjet.ReasonAsyncSlot).To(Equal(condition.Reason))
	condition.Reason = "Retry"
	g.Expect(upjet.ReasonRetry).To(Equal(condition.Reason))
	condition.Reason = "NotWaiting"
	g.Expect(upjet.ReasonNotWaiting).To(Equal(condition.Reason))
}
