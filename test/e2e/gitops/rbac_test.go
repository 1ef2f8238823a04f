package gitops_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var _ = It("The manual's template for an operator's own chart grants what the library needs, and no wider", func(ctx context.Context) {
	page, err := os.ReadFile(controlplane.Path("docs", "tasks", "adopt.md"))
	Expect(err).NotTo(HaveOccurred())
	template := regexp.MustCompile("(?s)templates/sluice-rbac.yaml.*?```yaml\n(.*?)```").FindSubmatch(page)
	Expect(template).NotTo(BeNil())
	chart := GinkgoT().TempDir()
	Expect(os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":                 {Data: []byte("{apiVersion: v2, name: buckets, version: 1.0.0}")},
		"templates/sluice-rbac.yaml": {Data: template[1]},
	})).To(Succeed())
	output(helm(ctx, "install", "buckets", chart, "--namespace=team-a", "--create-namespace", "--set=serviceAccount.name=manager"))

	allowed := func(verb, resource, scope string) bool {
		answer, _ := plane.KubectlCommand(ctx, "auth", "can-i", verb, resource+"."+v1alpha1.GroupVersion.Group, scope,
			"--as=system:serviceaccount:team-a:manager").Output() // It exits with 1 for no.
		return strings.TrimSpace(string(answer)) == "yes"
	}
	for _, rule := range rbac.Rules() {
		for _, verb := range rule.Verbs {
			Eventually(allowed, "1m").WithArguments(verb, rule.Resource, "--namespace=team-a").Should(BeTrue(), "%s %s", verb, rule.Resource)
			Expect(allowed(verb, rule.Resource, "--all-namespaces")).To(Equal(!rule.Namespaced), "%s %s", verb, rule.Resource)
		}
	}
})
