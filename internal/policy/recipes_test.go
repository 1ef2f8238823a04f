package policy

import (
	"os"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

// recipe returns the policy under a heading of the manual's page on tuning.
func recipe(g Gomega, heading string) *Policy {
	page, err := os.ReadFile("../../docs/tasks/tune.md")
	g.Expect(err).NotTo(HaveOccurred())
	block := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```yaml\n(.*?)```").FindSubmatch(page)
	g.Expect(block).NotTo(BeNil(), heading)
	var object v1alpha1.ConcurrencyPolicy
	g.Expect(yaml.UnmarshalStrict(block[1], &object)).To(Succeed())
	return FromObject(&object)
}

func TestTheManualsCanaryPassesEachOfItsPauses(t *testing.T) {
	g := NewWithT(t)
	controller := &Controller{Kind: schema.GroupVersionKind{Group: "storage.example.com", Kind: "Bucket"}}
	canary := recipe(g, "Let a canary through a pause")
	for _, heading := range []string{"A controller is doing harm", "Freeze one namespace"} {
		pause := recipe(g, heading)
		r := Resolve([]*Policy{pause, canary}, controller, time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC))
		g.Expect(r.DecidePaused(Object{Namespace: "shop", Name: "canary"}).Winner.Name).To(Equal(canary.Name), heading)
		g.Expect(r.DecidePaused(Object{Namespace: "shop", Name: "other"}).Winner.Name).To(Equal(pause.Name), heading)
	}
}
