package inspect_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheLibraryImportsNothingThatOnlyInspectNeeds(t *testing.T) {
	g := NewWithT(t)
	imports := func(pattern string) []string {
		list, err := exec.Command("go", "list", "-deps", "github.com/sluice/sluice/"+pattern).Output()
		g.Expect(err).NotTo(HaveOccurred())
		return strings.Fields(string(list))
	}
	library, plugin := imports("pkg/..."), imports("cmd/kubectl-sluice")
	for _, name := range []string{
		"github.com/gorilla/websocket", "github.com/moby/spdystream", "github.com/prometheus/client_golang/api", "k8s.io/client-go/tools/portforward",
	} {
		g.Expect(plugin).To(ContainElement(name))
		g.Expect(library).NotTo(ContainElement(name))
	}
}
