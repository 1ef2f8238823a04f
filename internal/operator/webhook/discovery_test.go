package webhook

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/sluice/sluice/api/v1alpha1"
)

// troubledDiscovery lists Pods after a delay, with an error.
type troubledDiscovery struct {
	discovery.ServerResourcesInterface
	delay time.Duration
	err   error
}

func (d troubledDiscovery) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	time.Sleep(d.delay)
	return nil, []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "pods", Kind: "Pod"}}}}, d.err
}

func TestTroubleWithDiscoveryRefusesNothing(t *testing.T) {
	oneGroupDown := &discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: "metrics.k8s.io"}: errors.New("down")}}
	for name, c := range map[string]struct {
		troubledDiscovery
		takes time.Duration
	}{
		"it fails":          {troubledDiscovery{err: errors.New("refused")}, 0},
		"it hangs":          {troubledDiscovery{delay: time.Minute}, discoveryTimeout},
		"one group is down": {troubledDiscovery{err: oneGroupDown}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, start := NewWithT(t), time.Now()
				v := &validator{catalogs: &catalogCache{discovery: c.troubledDiscovery}}
				typo, warnings := v.checkKind(t.Context(), &v1alpha1.Target{Group: "*", Kind: "pods"})
				g.Expect(typo).NotTo(HaveOccurred())
				g.Expect(warnings).To(ConsistOf(ContainSubstring("was not checked")))
				g.Expect(time.Since(start)).To(Equal(c.takes))
				time.Sleep(c.delay)
			})
		})
	}
}

func TestAGroupThatIsDownHidesNoTypoInAnother(t *testing.T) {
	down := &discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: "metrics.k8s.io"}: errors.New("down")}}
	v := &validator{catalogs: &catalogCache{discovery: troubledDiscovery{err: down}}}
	typo, _ := v.checkKind(t.Context(), &v1alpha1.Target{Kind: "pods"})
	NewWithT(t).Expect(typo).To(MatchError(ContainSubstring(`did you mean "Pod"?`)))
}
