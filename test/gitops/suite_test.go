// Package gitops_test checks the Helm chart and the health checks for Argo CD and Flux.
package gitops_test

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

func TestGitOps(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "GitOps")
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
