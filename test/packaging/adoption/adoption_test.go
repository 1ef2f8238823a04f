//go:build adoption

// Package adoption_test adopts Sluice in a fresh kubebuilder project. That project is on newer
// libraries, which take minutes to build, so it has a target of its own: make test-adoption.
package adoption_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

const (
	module         = "github.com/sluice/sluice"
	mainFile       = "cmd/main.go"
	controllerFile = "internal/controller/guestbook_controller.go"
	markers        = `// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies,verbs=list;watch
// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencyreports,verbs=create;patch;delete;list;watch
`
)

// project is a folder outside the repository.
type project struct {
	*WithT
	t      *testing.T
	dir    string
	assets string
}

func (p project) run(program string, args ...string) string {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), program, args...)
	command.Dir = p.dir
	command.Env = append(command.Environ(), "GOWORK=off", "KUBEBUILDER_ASSETS="+p.assets, "USE_EXISTING_CLUSTER=false")
	output, err := command.CombinedOutput()
	p.Expect(err).NotTo(HaveOccurred(), "%s:\n%s", command, output)
	return string(output)
}

func (p project) read(file string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, file))
	p.Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// replace changes the first occurrence of a text in a file.
func (p project) replace(file, old, replacement string) {
	p.t.Helper()
	text := p.read(file)
	p.Expect(text).To(ContainSubstring(old))
	p.Expect(os.WriteFile(filepath.Join(p.dir, file), []byte(strings.Replace(text, old, replacement, 1)), 0o600)).To(Succeed())
}

func (p project) libraryVersions() []string {
	p.t.Helper()
	return strings.Fields(p.run("go", "list", "-m", "sigs.k8s.io/controller-runtime", "k8s.io/client-go", "k8s.io/api",
		"github.com/onsi/ginkgo/v2", "github.com/onsi/gomega"))
}

// scaffold makes a kubebuilder project with one controller.
func scaffold(t *testing.T) project {
	p := project{WithT: NewWithT(t), t: t, dir: filepath.Join(t.TempDir(), "guestbook")}
	p.Expect(os.Mkdir(p.dir, 0o700)).To(Succeed())
	var err error
	p.assets, err = controlplane.Assets()
	p.Expect(err).NotTo(HaveOccurred())
	kubebuilder := controlplane.Path("bin", "kubebuilder")
	p.run(kubebuilder, "init", "--domain=example.com", "--repo=example.com/guestbook", "--project-name=guestbook")
	p.run(kubebuilder, "create", "api", "--group=web", "--version=v1", "--kind=Guestbook", "--resource", "--controller", "--make=false")
	return p
}

// generate does what the project's make generate and make manifests do, with a tool that is already here.
func (p project) generate() {
	p.t.Helper()
	p.run(controlplane.Path("bin", "controller-gen"), "object", "crd", "rbac:roleName=manager-role",
		"paths=./api/...", "paths=./internal/...", "output:crd:artifacts:config=config/crd/bases")
}

func TestAFreshProjectAdoptsSluiceWithOneLineAnImportAndTwoMarkers(t *testing.T) {
	p := scaffold(t)
	scaffolded := p.libraryVersions()

	p.replace(mainFile, "ctrl.NewManager", "sluice.NewManager")
	p.replace(mainFile, "import (\n", "import (\n\t\""+module+"/pkg/sluice\"\n")
	p.replace(controllerFile, "// +kubebuilder:rbac", markers+"// +kubebuilder:rbac")

	// This stands in for go get, so that the work tree is what is tested.
	p.run("go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+controlplane.Path())
	p.run("go", "mod", "tidy")
	p.Expect(p.libraryVersions()).To(Equal(scaffolded))

	p.generate()
	var role rbacv1.ClusterRole
	p.Expect(yaml.Unmarshal([]byte(p.read("config/rbac/role.yaml")), &role)).To(Succeed())
	p.Expect(role.Rules).To(ContainElements(
		HaveField("Resources", ConsistOf("concurrencypolicies")), HaveField("Resources", ConsistOf("concurrencyreports"))))
	p.Expect(p.run("go", "test", "-v", "./internal/controller", "-ginkgo.no-color")).To(ContainSubstring("1 Passed | 0 Failed"))

	// The scaffolded test never runs main or builds the controller, so add one that makes the manager as main does.
	p.run("go", "build", "-o", os.DevNull, "./cmd")
	p.Expect(os.CopyFS(filepath.Join(p.dir, "internal", "controller"), os.DirFS("testdata"))).To(Succeed())
	p.Expect(p.run("go", "test", "-v", "./internal/controller", "-ginkgo.no-color")).To(ContainSubstring("2 Passed | 0 Failed"))
}
