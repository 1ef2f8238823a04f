//go:build image

// Package image_test builds the Dockerfile with buildah, and runs the image against a real API server.
// buildah needs Linux, and root or user namespaces, so this has a target of its own: make test-image.
package image_test

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

var pull = flag.Bool("pull", false, "Build on the real Go image from its registry, and not on this machine's Go.")

func TestTheImageRunsAsItsOwnUserUntilAPolicyIsEnforced(t *testing.T) {
	log.SetLogger(logr.Discard())
	g, ctx := NewWithT(t), t.Context()
	b := newBuildah(t)
	flags := []string{"--pull"}
	if !*pull {
		flags = b.standInForGoImage()
	}
	b.run(append(append([]string{"build", "--tag=sluice"}, flags...), controlplane.Path())...)

	cluster, err := stack.Start(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(Succeed()) })
	args, err := cluster.OperatorArgs(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	server, err := url.Parse(cluster.Config.Host)
	g.Expect(err).NotTo(HaveOccurred())

	// As in a pod, the operator gets no kubeconfig. buildah run leaves the entrypoint to its caller.
	entrypoint := b.run("inspect", "--type=image", "--format={{index .OCIv1.Config.Entrypoint 0}}", "sluice")
	command := b.command(append([]string{"run", "--network=host",
		"--env=KUBERNETES_SERVICE_HOST=" + server.Hostname(), "--env=KUBERNETES_SERVICE_PORT=" + server.Port(),
		"--volume=" + serviceAccountFiles(t, cluster) + ":/var/run/secrets/kubernetes.io/serviceaccount:ro",
		b.run("from", "--pull-never", "sluice"), "--",
		entrypoint, "--health-probe-bind-address=127.0.0.1:0", "--metrics-bind-address=127.0.0.1:0"}, args...)...)
	operator, err := gexec.Start(command, t.Output(), t.Output())
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Eventually(operator.Signal(syscall.SIGTERM), time.Minute).Should(gexec.Exit()) })
	g.Expect(cluster.AwaitWebhook(ctx)).To(Succeed())

	cloud := simcloud.Start()
	t.Cleanup(cloud.Close)
	g.Expect(cluster.StartExample(ctx, stack.Example{Name: "buckets", CloudURL: cloud.URL("buckets")})).Error().NotTo(HaveOccurred())
	g.Expect(cluster.Kubectl(ctx, "", "apply", "-f", controlplane.Path("config", "samples", "concurrency.yaml"))).To(ContainSubstring("created"))
	g.Expect(cluster.Kubectl(ctx, "", "wait", "cpolicy/buckets", "--for=condition=Enforced", "--timeout=2m")).To(ContainSubstring("condition met"))

	g.Expect(b.run("inspect", "--type=image", "--format={{.OCIv1.Config.User}}", "sluice")).
		To(MatchRegexp(`^[1-9]\d*:`), "runAsNonRoot needs a user's number")
	processes, err := exec.CommandContext(ctx, "ps", "-A", "-ww", "-o", "uid,args").Output()
	g.Expect(err).NotTo(HaveOccurred())
	process := regexp.MustCompile(fmt.Sprintf(`(?m)^ *(\d+) %s .*%s`, entrypoint, args[len(args)-1])).FindSubmatch(processes)
	g.Expect(process).NotTo(BeNil())
	g.Expect(strconv.Atoi(string(process[1]))).NotTo(BeElementOf(0, os.Getuid()))
}

// serviceAccountFiles returns a folder with what a kubelet would mount for the Sluice operator.
func serviceAccountFiles(t *testing.T, cluster *stack.Stack) string {
	g, dir := NewWithT(t), t.TempDir()
	token, err := cluster.KubectlCommand(t.Context(), "create", "token", "sluice-manager", "--namespace", stack.Namespace).Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.Chmod(dir, 0o755)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "token"), token, 0o644)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "ca.crt"), cluster.Config.CAData, 0o644)).To(Succeed())
	return dir
}
