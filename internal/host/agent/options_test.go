package agent

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestTheOperatorIsNamedAfterItsModuleHoweverItIsBuilt(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	g.Expect(os.CopyFS(dir, fstest.MapFS{
		"go.mod": {Data: []byte("module example.com/team/buckets/v2\ngo 1.25\n" +
			"require example.com/aaa v0.0.0\nreplace example.com/aaa => ./aaa\n")},
		"cmd/main.go": {Data: []byte("package main\nimport (_ \"example.com/aaa\"; _ \"example.com/team/buckets/v2/api\")\nfunc main() {}\n")},
		"api/api.go":  {Data: []byte("package api\n")},
		"aaa/go.mod":  {Data: []byte("module example.com/aaa\n")},
		"aaa/aaa.go":  {Data: []byte("package aaa\n")},
	})).To(Succeed())

	// kubebuilder's Dockerfile names the file.
	for _, target := range []string{"./cmd", "cmd/main.go"} {
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "manager", target)
		build.Dir = dir
		build.Env = append(os.Environ(), "GOFLAGS=", "GOWORK=off")
		output, err := build.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), string(output))
		info, err := buildinfo.ReadFile(filepath.Join(dir, "manager"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(operatorOf(info)).To(Equal("buckets"), target)
	}
}

func TestTheEnvironmentOverridesTheCodesNames(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("SLUICE_OPERATOR", "shard-a")
	t.Setenv("SLUICE_NAMESPACE", "shards")
	g.Expect(Options{Operator: "buckets", Namespace: "buckets-system"}.complete()).
		To(And(HaveField("Operator", "shard-a"), HaveField("Namespace", "shards")))

	for _, name := range []string{"*", strings.Repeat("a", 254), "\xff"} {
		t.Setenv("SLUICE_OPERATOR", name)
		_, err := Options{}.complete()
		g.Expect(err).To(MatchError(ContainSubstring("set SLUICE_OPERATOR")))
	}
}
