//go:build image

package image_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// containersConf takes the folder that holds conda-forge's netavark.
const containersConf = `
[containers]
# The defaults are more than many machines allow.
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
# buildah looks for netavark, although no container gets a network of its own.
helper_binaries_dir = [%q, "/usr/lib/podman", "/usr/libexec/podman"]
`

// buildah runs that program with no daemon and no kernel module, on images and containers of the test's own.
type buildah struct {
	*WithT
	t         *testing.T
	path, dir string
}

func newBuildah(t *testing.T) *buildah {
	b := &buildah{WithT: NewWithT(t), t: t, dir: t.TempDir()}
	b.path = b.output(exec.Command(controlplane.Path("hack", "conda-tool.sh"), "buildah"))
	b.Expect(os.CopyFS(b.dir, fstest.MapFS{
		"containers.conf":                {Data: fmt.Appendf(nil, containersConf, filepath.Join(b.path, "..", "..", "lib", "podman"))},
		".config/containers/policy.json": {Data: []byte(`{"default": [{"type": "insecureAcceptAnything"}]}`)},
	})).To(Succeed())
	// The image's user must be able to reach its files.
	b.Expect(os.Chmod(filepath.Dir(b.dir), 0o755)).To(Succeed())
	t.Cleanup(func() {
		b.run("rm", "--all")
		b.run("rmi", "--all", "--force")
	})
	return b
}

func (b *buildah) command(args ...string) *exec.Cmd {
	storage := []string{"--storage-driver=vfs", "--root=" + filepath.Join(b.dir, "root"), "--runroot=" + filepath.Join(b.dir, "run")}
	command := exec.CommandContext(context.WithoutCancel(b.t.Context()), b.path, append(storage, args...)...)
	command.Env = append(command.Environ(), "BUILDAH_ISOLATION=chroot", "HOME="+b.dir, "CONTAINERS_CONF="+filepath.Join(b.dir, "containers.conf"))
	return command
}

func (b *buildah) run(args ...string) string {
	b.t.Helper()
	return b.output(b.command(args...))
}

func (b *buildah) output(command *exec.Cmd) string {
	b.t.Helper()
	command.Stderr = b.t.Output()
	stdout, err := command.Output()
	b.Expect(err).NotTo(HaveOccurred(), "%s:\n%s", command, stdout)
	return strings.TrimSpace(string(stdout))
}

// standInForGoImage makes a nearly empty image under the name of the Dockerfile's base. It returns the
// flags that mount this machine's programs and Go caches into it, so that the build needs no network.
func (b *buildah) standInForGoImage() (flags []string) {
	dockerfile, err := os.ReadFile(controlplane.Path("Dockerfile"))
	b.Expect(err).NotTo(HaveOccurred())
	base := regexp.MustCompile(`golang:\S+`).Find(dockerfile)
	b.Expect(base).NotTo(BeEmpty())
	goEnv := func(name string) string { return b.output(exec.Command("go", "env", name)) }
	download := exec.Command("go", "-C", controlplane.Path(), "mod", "download")
	download.Env = append(download.Environ(), "GOWORK=off")
	b.output(download)

	flags = []string{"--pull-never", "--volume=" + goEnv("GOCACHE") + ":" + goEnv("GOCACHE")}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", goEnv("GOROOT"), goEnv("GOMODCACHE")} {
		if source, err := filepath.EvalSymlinks(dir); err == nil {
			flags = append(flags, "--volume="+source+":"+dir+":ro")
		}
	}
	container := b.run("from", "scratch")
	b.run("copy", container, b.t.TempDir(), "/tmp")
	b.run("config", "--env=PATH="+filepath.Join(goEnv("GOROOT"), "bin")+":/usr/bin:/bin", "--env=GOPROXY=off", "--env=GOTOOLCHAIN=local",
		"--env=GOFLAGS="+goEnv("GOFLAGS")+" -race=false", "--env=GOMODCACHE="+goEnv("GOMODCACHE"), "--env=GOCACHE="+goEnv("GOCACHE"), container)
	b.run("commit", "--quiet", container, string(base))
	return flags
}
