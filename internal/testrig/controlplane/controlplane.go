// Package controlplane runs a real etcd and kube-apiserver on loopback, for tests and the demo.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Plane is a running control plane.
type Plane struct {
	// Env is the environment behind it.
	Env *envtest.Environment
	// Config and Kubeconfig, a file's path, are an administrator's.
	Config     *rest.Config
	Kubeconfig string

	dir string
}

// Path returns the absolute path of a file in the repository.
func Path(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", "..", ".."}, elements...)...)
}

// CRDs is the folder of Sluice's CRDs.
func CRDs() string {
	return Path("config", "crd", "bases")
}

// Assets returns the folder that holds etcd, kube-apiserver and kubectl.
func Assets() (string, error) {
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), Path("bin", "control-plane")} {
		if _, err := os.Stat(filepath.Join(dir, "kube-apiserver")); dir != "" && err == nil {
			return dir, nil
		}
	}
	return "", errors.New("no control plane found: run hack/control-plane.sh, or set KUBEBUILDER_ASSETS")
}

// Start starts the environment, and never touches an existing cluster. The caller must call Stop.
func Start(env *envtest.Environment) (*Plane, error) {
	assets, err := Assets()
	if err != nil {
		return nil, err
	}
	env.BinaryAssetsDirectory = assets
	env.UseExistingCluster = new(bool)
	env.ErrorIfCRDPathMissing = true
	// Generous, for machines that compile while the servers start.
	env.ControlPlaneStartTimeout = 3 * time.Minute
	env.ControlPlaneStopTimeout = 2 * time.Minute
	env.CRDInstallOptions.MaxTime = time.Minute

	plane := &Plane{Env: env}
	plane.dir, err = os.MkdirTemp("", "sluice-control-plane-")
	if err != nil {
		return nil, err
	}
	plane.Kubeconfig = filepath.Join(plane.dir, "kubeconfig")
	plane.Config, err = env.Start()
	if err == nil {
		err = os.WriteFile(plane.Kubeconfig, env.KubeConfig, 0o600)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the control plane: %w", err), plane.Stop())
	}
	return plane, nil
}

// Stop ends the servers and removes their files.
func (p *Plane) Stop() error {
	return errors.Join(p.Env.Stop(), os.RemoveAll(p.dir))
}

// KubectlCommand prepares the real kubectl to talk to this control plane and no other.
func (p *Plane) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(p.Env.BinaryAssetsDirectory, "kubectl"), args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+p.Kubeconfig, "KUBECACHEDIR="+filepath.Join(p.dir, "cache"), "KUBERC=off")
	return command
}

// Kubectl runs kubectl with the input, and returns both of its output streams.
func (p *Plane) Kubectl(ctx context.Context, input string, args ...string) (string, error) {
	command := p.KubectlCommand(ctx, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// Apply runs kubectl apply on a manifest.
func (p *Plane) Apply(ctx context.Context, manifest string) (string, error) {
	return p.Kubectl(ctx, manifest, "apply", "-f", "-")
}
