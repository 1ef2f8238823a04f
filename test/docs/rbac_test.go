package docs_test

import (
	"io/fs"
	"maps"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
)

var rbacMarker = regexp.MustCompile(`\+kubebuilder:rbac:groups=concurrency\.sluice\.dev,resources=([\w;/]+),verbs=([\w;]+)`)

func TestEveryMarkerForAGovernedOperatorAsksForTheLibrarysRules(t *testing.T) {
	g := NewWithT(t)
	want := map[string]string{}
	for _, rule := range rbac.Rules() {
		want[rule.Resource] = strings.Join(rule.Verbs, ";")
	}
	files := filesEndingIn(g, ".md")
	maps.Copy(files, filesEndingIn(g, ".go"))
	sluiceOperator := regexp.MustCompile(`^(controllers|internal/operator|cmd/manager)/`)

	var checked []string
	for path, text := range files {
		got := map[string]string{}
		for _, marker := range rbacMarker.FindAllStringSubmatch(text, -1) {
			got[marker[1]] = marker[2]
		}
		if len(got) > 0 && !sluiceOperator.MatchString(path) {
			g.Expect(got).To(Equal(want), path)
			checked = append(checked, path)
		}
	}
	g.Expect(checked).To(ContainElements("docs/tasks/adopt.md", "pkg/sluice/doc.go"))
}

func TestTheReadyMadeRolesHaveTheLibrarysRules(t *testing.T) {
	g := NewWithT(t)
	manifests, err := fs.ReadFile(repository, "config/roles/governed.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	roles := map[string][]rbacv1.PolicyRule{}
	for manifest := range strings.SplitSeq(string(manifests), "\n---\n") {
		var role rbacv1.ClusterRole
		g.Expect(yaml.UnmarshalStrict([]byte(manifest), &role)).To(Succeed())
		roles[role.Name] = role.Rules
	}
	for _, rule := range rbac.Rules() {
		g.Expect(roles).To(HaveKeyWithValue(rule.Role, HaveExactElements(And(
			HaveField("APIGroups", ConsistOf(v1alpha1.GroupVersion.Group)),
			HaveField("Resources", ConsistOf(rule.Resource)),
			HaveField("Verbs", ConsistOf(rule.Verbs)),
		))))
	}
}
