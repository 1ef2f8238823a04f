// Package gitops_test checks the Helm chart and the health checks for Argo CD and Flux.
package gitops_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

func TestGitOps(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "GitOps")
}

var (
	plane              *controlplane.Plane
	helmPath, helmHome string
)

var _ = BeforeSuite(func(ctx context.Context) {
	helmPath = tool("helm")
	helmHome = GinkgoT().TempDir()
	var err error
	plane, err = controlplane.Start(&envtest.Environment{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	output(plane.KubectlCommand(ctx, "apply", "--server-side", "-k", controlplane.Path("config", "crd")))
})

func helm(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, helmPath, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, "KUBECACHEDIR="+helmHome,
		"HELM_CACHE_HOME="+helmHome, "HELM_CONFIG_HOME="+helmHome, "HELM_DATA_HOME="+helmHome)
	return command
}

// output runs a command that must succeed, and returns its standard output.
func output(command *exec.Cmd) string {
	GinkgoHelper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), "%s: %s%s", command, stdout, &stderr)
	return string(stdout)
}

// tool returns the path of a program, and installs it if need be.
func tool(name string) string {
	GinkgoHelper()
	return strings.TrimSpace(output(exec.Command(controlplane.Path("hack", "conda-tool.sh"), name)))
}
