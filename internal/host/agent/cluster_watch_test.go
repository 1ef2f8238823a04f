package agent

import (
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestSharesAreReadWhateverTheSpecHoldsAndKeptIfTheStatusCannotBeRead(t *testing.T) {
	g := NewWithT(t)
	w := &reportWatch{log: logr.Discard()}
	read := func(status string, before *v1alpha1.ConcurrencyReportStatus) *v1alpha1.ConcurrencyReportStatus {
		report := &unstructured.Unstructured{}
		g.Expect(report.UnmarshalJSON([]byte(`{"kind": "ConcurrencyReport",
			"spec": {"controllers": [{"load": {"running": 3000000000}}]}, "status": ` + status + `}`))).To(Succeed())
		after, _ := w.read(report, before)
		return after
	}
	good := read(`{"shares": [{"amount": 4}], "fromANewerOperator": true}`, nil)
	g.Expect(good.Shares).To(HaveExactElements(HaveField("Amount", int64(4))))
	g.Expect(read(`{"shares": [{"amount": "all"}]}`, good)).To(BeIdenticalTo(good))
}
