package agent

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
)

func TestLongTextIsClippedToTheSchemasBounds(t *testing.T) {
	long := strings.Repeat("桶", 2000)
	whole := v1alpha1.ConcurrencyReportSpec{
		Instance:        long,
		SkippedPolicies: []v1alpha1.SkippedPolicy{{Message: long}},
		Policies:        []v1alpha1.AppliedPolicy{{UnknownSettings: []string{long}}},
		Controllers:     []v1alpha1.ControllerReport{{Name: long, Unsupported: []v1alpha1.UnsupportedSetting{{Message: long}}}},
	}
	truncated := truncate(whole)

	g := NewWithT(t)
	for most, text := range map[int]string{
		253: truncated.Instance, 1024: truncated.SkippedPolicies[0].Message, 128: truncated.Policies[0].UnknownSettings[0], 512: truncated.Controllers[0].Name,
		256: truncated.Controllers[0].Unsupported[0].Message,
	} {
		g.Expect(len(text)).To(BeNumerically("~", most-1, 1))
		g.Expect(utf8.ValidString(text)).To(BeTrue())
	}
	g.Expect(truncated.Abridged).To(BeFalse())
	g.Expect(whole.Controllers[0].Name).To(Equal(long), "the spec itself stays whole")
}

func TestControllersAreLeftOutWhenNotEvenTheirNamesFit(t *testing.T) {
	whole := v1alpha1.ConcurrencyReportSpec{Policies: make([]v1alpha1.AppliedPolicy, 3)}
	for i := range 6000 {
		whole.Controllers = append(whole.Controllers, v1alpha1.ControllerReport{Name: fmt.Sprintf("%0500d", i)})
	}
	truncated := truncate(whole)

	g := NewWithT(t)
	g.Expect(truncated.Abridged).To(BeTrue())
	g.Expect(sizeOf(&truncated)).To(BeNumerically("~", maxBytes-5000, 5000))
	g.Expect(truncated.Policies).To(HaveLen(3))
}
