//go:build install

// Package install_test installs the last commit as a user would, outside the checkout.
// Run it with make test-install, which makes the package first.
package install_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

const (
	module  = "github.com/sluice/sluice"
	adapter = module + "/contrib/crossplane"
)

func TestInstall(t *testing.T) {
	RegisterFailHandler(Fail)
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Install")
}

// user has a folder outside the checkout, a way to get Sluice, and a cluster.
type user struct {
	home string
	env  []string
	// revision follows the @ of a module's path.
	revision string
	plane    *controlplane.Plane
}

func output(command *exec.Cmd) string {
	GinkgoHelper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), "%s: %s%s", command, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func (u *user) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = filepath.Join(u.home, dir)
	command.Env = append(os.Environ(), u.env...)
	return command
}

func (u *user) run(ctx context.Context, dir, program string, args ...string) string {
	GinkgoHelper()
	return output(u.command(ctx, dir, program, args...))
}

func (u *user) kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	command := u.plane.KubectlCommand(ctx, args...)
	command.Dir = u.home
	command.Env = append(command.Env, "PATH="+filepath.Join(u.home, "bin"))
	return output(command)
}

// build makes a new module of a program in testdata, which asks for one of Sluice's modules alone.
// Its go.mod must then have the version in keeps.
func (u *user) build(ctx context.Context, program, dependency, keeps string) {
	GinkgoHelper()
	Expect(os.CopyFS(filepath.Join(u.home, program), os.DirFS(filepath.Join("testdata", program)))).To(Succeed())
	u.run(ctx, program, "go", "mod", "init", "example.com/"+program)
	u.run(ctx, program, "go", "get", dependency+"@"+u.revision)
	u.run(ctx, program, "go", "install", "-mod=mod", "-ldflags=-s -w", ".")
	Expect(os.ReadFile(filepath.Join(u.home, program, "go.mod"))).To(And(Not(ContainSubstring("replace")), ContainSubstring(keeps)))
}

// resize runs an installed program, and raises its limit with a policy and then with the plugin.
func (u *user) resize(ctx context.Context, program string, kind schema.GroupKind) {
	By("resizing the " + program)
	apply := func(manifest string) {
		GinkgoHelper()
		// A new CRD takes a moment to be served.
		Eventually(func() (string, error) { return u.plane.Apply(ctx, manifest) }).ShouldNot(BeEmpty())
	}
	var work strings.Builder
	for i := range 10 {
		fmt.Fprintf(&work, "---\n{apiVersion: %s, kind: %s, metadata: {name: work-%d}}\n", kind.WithVersion("v1").GroupVersion(), kind.Kind, i)
	}
	apply(work.String())

	command := u.command(ctx, ".", filepath.Join(u.home, "bin", program), "--kubeconfig", u.plane.Kubeconfig)
	session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	defer func() { session.Kill().Wait() }()
	settlesAt := func(n int) {
		GinkgoHelper()
		started := func() int { return strings.Count(string(session.Out.Contents()), "started") }
		Eventually(started).Should(Equal(n))
		Consistently(started, time.Second).Should(Equal(n))
	}

	settlesAt(1)
	apply(fmt.Sprintf(`---
apiVersion: concurrency.sluice.dev/v1alpha1
kind: ConcurrencyPolicy
metadata: {name: %s}
spec: {target: {group: %q, kind: %s}, maxConcurrentReconciles: 3}`, program, kind.Group, kind.Kind))
	settlesAt(3)
	Eventually(func() string { return u.kubectl(ctx, "sluice", "top") }).Should(ContainSubstring("(cpolicy/%s)", program))
	Expect(u.kubectl(ctx, "sluice", "set", kind.String(), "--max-concurrent-reconciles", "6", "--timeout", "2m")).
		To(HaveSuffix("Enforced by 1 process."))
	settlesAt(6)
}

// forgetSluice empties the module cache of Sluice, so that it is really fetched, and so that no
// later build finds an unpublished commit there. A cache of the test's own would compile every
// dependency again.
func forgetSluice(ctx context.Context, cache string) {
	GinkgoHelper()
	paths, err := filepath.Glob(filepath.Join(cache, module+"@*"))
	Expect(err).NotTo(HaveOccurred())
	paths = append(paths, filepath.Join(cache, module), filepath.Join(cache, "cache", "download", module))
	clones, err := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
	Expect(err).NotTo(HaveOccurred())
	for _, info := range clones {
		if origin, _ := os.ReadFile(info); strings.HasSuffix(string(origin), "https://"+module) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, info, clone, clone+".lock")
		}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			output(exec.CommandContext(ctx, "chmod", "-R", "u+w", path))
			Expect(os.RemoveAll(path)).To(Succeed())
		}
	}
}

// fromGit, like fromPackage, gives the user a source of Sluice and returns the folder of its CRDs.
func fromGit(ctx context.Context, u *user, otherModules string) string {
	u.run(ctx, ".", "git", "clone", "--quiet", controlplane.Path(), "clone")
	u.revision = u.run(ctx, "clone", "git", "rev-parse", "HEAD")
	u.env = append(u.env, "GOPROXY="+otherModules, "GOPRIVATE="+module, "GONOPROXY="+module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+filepath.Join(u.home, "clone")+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	return filepath.Join("clone", "config", "crd", "bases")
}

func fromPackage(ctx context.Context, u *user, otherModules string) string {
	packages, err := filepath.Glob(controlplane.Path("dist", "release", "sluice-*.tar.gz"))
	Expect(err).NotTo(HaveOccurred())
	Expect(packages).To(HaveLen(1), "run make test-install")
	u.run(ctx, ".", "tar", "-xzf", packages[0])
	folder := strings.TrimSuffix(filepath.Base(packages[0]), ".tar.gz")
	u.revision = strings.TrimPrefix(folder, "sluice-")
	u.env = append(u.env, "GOPROXY=file://"+filepath.Join(u.home, folder, "modules")+","+otherModules, "GOPRIVATE=", "GONOPROXY=")

	By("holding manifests that render, and a plugin that krew installs")
	helm := output(exec.CommandContext(ctx, controlplane.Path("hack", "conda-tool.sh"), "helm"))
	installer, err := os.ReadFile(filepath.Join(u.home, folder, "install.yaml"))
	Expect(err).NotTo(HaveOccurred())
	_, image, _ := strings.Cut(string(installer), " image: ")
	Expect(u.run(ctx, folder, helm, "template", "sluice", "sluice-chart.tgz")).To(ContainSubstring("image: %q", strings.Fields(image)[0]))
	u.installWithKrew(ctx)
	return filepath.Join(folder, "config", "crd", "bases")
}

// installWithKrew gives krew the manifest and the archive as files, so it makes no request.
func (u *user) installWithKrew(ctx context.Context) {
	GinkgoHelper()
	root := filepath.Join(u.home, "krew")
	platform := strings.Join(strings.Fields(u.run(ctx, ".", "go", "env", "GOOS", "GOARCH")), "-")
	krew := u.command(ctx, ".", controlplane.Path("bin", "krew"), "install",
		"--manifest", controlplane.Path("dist", "release", "sluice.yaml"),
		"--archive", controlplane.Path("dist", "release", "kubectl-sluice-"+u.revision+"-"+platform+".tar.gz"))
	krew.Env = append(krew.Env, "KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1")
	output(krew)
	Expect(u.run(ctx, ".", filepath.Join(root, "bin", "kubectl-sluice"), "--version")).To(HaveSuffix(u.revision))

	complete := u.plane.KubectlCommand(ctx, "__complete", "sluice", "adv")
	complete.Env = append(complete.Env, "PATH="+filepath.Join(root, "bin")+":"+filepath.Join(root, "store", "sluice", u.revision))
	Expect(output(complete)).To(HavePrefix("advise"))
}

var _ = DescribeTable("A user installs and uses Sluice", func(ctx context.Context, source func(context.Context, *user, string) string) {
	cache := output(exec.CommandContext(ctx, "go", "env", "GOMODCACHE"))
	forgetSluice(ctx, cache)
	DeferCleanup(forgetSluice, cache)

	plane, err := controlplane.Start(&envtest.Environment{})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	u := &user{home: GinkgoT().TempDir(), plane: plane}
	// Other modules come from the cache, where they were checked on arrival, so nothing leaves this machine.
	u.env = []string{"GOBIN=" + filepath.Join(u.home, "bin"), "GOWORK=off", "GONOSUMDB=*", "GIT_ALLOW_PROTOCOL=file", "KUBECONFIG=" + plane.Kubeconfig}
	crds := source(ctx, u, "file://"+filepath.Join(cache, "cache", "download"))
	u.kubectl(ctx, "apply", "--filename", crds)

	By("installing the plugin, the library and the adapter")
	u.run(ctx, ".", "go", "install", "-ldflags=-s -w", module+"/cmd/kubectl-sluice@"+u.revision)
	const controllerRuntime = "sigs.k8s.io/controller-runtime v0.23.3"
	u.build(ctx, "operator", module, controllerRuntime)
	u.build(ctx, "controller", module, "k8s.io/client-go v0.35.3")
	u.build(ctx, "provider", adapter, controllerRuntime)
	Expect(os.ReadFile(filepath.Join(u.home, "provider", "go.mod"))).To(And(
		ContainSubstring("crossplane/upjet/v2 v2.3.0"), ContainSubstring("crossplane/crossplane-runtime/v2 v2.2.0")))

	u.kubectl(ctx, "apply", "--filename", filepath.Join("provider", "crd.yaml"))
	u.resize(ctx, "operator", schema.GroupKind{Kind: "ConfigMap"})
	u.resize(ctx, "controller", schema.GroupKind{Kind: "Secret"})
	u.resize(ctx, "provider", schema.GroupKind{Group: "provider.example.com", Kind: "Widget"})
},
	Entry("from a git URL", fromGit),
	Entry("from the package", fromPackage),
)
