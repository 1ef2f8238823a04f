//go:build adoption

package adoption_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var overlayCommands = regexp.MustCompile("(?s)```sh\n(mkdir -p ../overlay.*?)```")

func TestTheManualsOverlayGovernsAProjectWithNoEdit(t *testing.T) {
	p := scaffold(t)
	p.generate()
	p.run("git", "init")
	p.run("git", "add", "--all")
	before := p.run("git", "status", "--porcelain")

	page, err := os.ReadFile(controlplane.Path("docs", "tasks", "adopt.md"))
	p.Expect(err).NotTo(HaveOccurred())
	// This stands in for go get, so that the work tree is what is tested.
	useWorkTree := "go mod edit -require=" + module + "@v0.0.0 -replace=" + module + "=" + controlplane.Path() + " ../overlay/go.mod"
	commands := overlayCommands.FindStringSubmatch(string(page))[1]
	p.run("bash", "-ec", strings.Replace(commands, "go get -modfile=../overlay/go.mod "+module, useWorkTree, 1))
	p.Expect(p.run("git", "status", "--porcelain")).To(Equal(before))

	plane, err := controlplane.Start(&envtest.Environment{
		CRDDirectoryPaths: []string{controlplane.CRDs(), filepath.Join(p.dir, "config", "crd", "bases")},
	})
	p.Expect(err).NotTo(HaveOccurred())
	defer func() { p.Expect(plane.Stop()).To(Succeed()) }()
	manager := exec.Command(filepath.Join(p.dir, "..", "overlay", "manager"), "--health-probe-bind-address=0", "--metrics-bind-address=0")
	manager.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig)
	manager.Stderr = t.Output()
	p.Expect(manager.Start()).To(Succeed())
	defer func() {
		p.Expect(manager.Process.Signal(os.Interrupt)).To(Succeed())
		p.Expect(manager.Wait()).To(Succeed())
	}()

	p.Expect(plane.Apply(t.Context(), `---
{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: guestbooks},
 spec: {target: {group: web.example.com, kind: Guestbook}, maxConcurrentReconciles: 7}}`)).To(ContainSubstring("created"))
	p.Eventually(func() (string, error) {
		return plane.Kubectl(t.Context(), "", "get", "creport", "-A", "-o",
			"jsonpath={.items[*].spec.operator} {.items[*].spec.controllers[*].limits.maxConcurrentReconciles}")
	}, 2*time.Minute, time.Second).Should(Equal("guestbook 7"))
}
