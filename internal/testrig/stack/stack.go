// Package stack runs Sluice as a user would install it, on loopback: a real control plane, the
// shipped manifests applied with kubectl, and built programs as processes of their own, each under
// its service account's token.
//
//	s, err := stack.Start(ctx)
//	defer s.Stop()
//	operator, err := s.StartOperator(ctx)
//	buckets, err := s.StartExample(ctx, stack.Example{Name: "buckets-0", CloudURL: cloud.URL("buckets-0")})
//
// No kubelet runs, so the Deployment is stored but makes no pods.
package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// Stack is a control plane with Sluice's manifests installed, and the processes started on it.
type Stack struct {
	*controlplane.Plane

	// Client is an administrator's. It knows the built-in kinds, Sluice's and the example's.
	Client client.WithWatch

	// source is the tree whose manifests are installed, and whose operator StartOperator runs.
	source  string
	dir     string
	webhook *Balancer

	exampleOnce sync.Once
	exampleErr  error

	buildMu  sync.Mutex
	programs map[string]string

	mu        sync.Mutex
	processes []*Process
}

// Start starts a control plane and installs config/default, but runs no process yet. The context
// bounds only the start. The caller must call Stop.
func Start(ctx context.Context) (*Stack, error) {
	return StartIn(ctx, &envtest.Environment{})
}

// StartIn is Start for a caller that configures the control plane.
func StartIn(ctx context.Context, env *envtest.Environment) (*Stack, error) {
	return start(ctx, env, controlplane.Path())
}

// StartFrom is Start with the manifests and the operator of another source tree, such as a release's.
func StartFrom(ctx context.Context, source string) (*Stack, error) {
	return start(ctx, &envtest.Environment{}, source)
}

func start(ctx context.Context, env *envtest.Environment, source string) (*Stack, error) {
	plane, err := controlplane.Start(env)
	if err != nil {
		return nil, err
	}
	s := &Stack{Plane: plane, source: source, programs: map[string]string{}}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Stack) prepare(ctx context.Context) (err error) {
	s.dir, err = os.MkdirTemp("", "sluice-stack-")
	if err != nil {
		return err
	}
	s.webhook, err = NewBalancer()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), storagev1.AddToScheme(scheme)); err != nil {
		return err
	}
	s.Client, err = client.NewWithWatch(s.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	return s.Install(ctx)
}

// Stop kills every process that still runs, ends the control plane and removes all files.
func (s *Stack) Stop() error {
	for _, process := range s.Processes() {
		process.Kill()
	}
	if s.webhook != nil {
		s.webhook.Close()
	}
	return errors.Join(s.Plane.Stop(), os.RemoveAll(s.dir))
}

// Processes returns every process that has been started, running or not.
func (s *Stack) Processes() []*Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]*Process(nil), s.processes...)
}

// loopbackOverlay is all that differs from a real installation. An API server without a cluster
// network must never call a ClusterIP. It still checks the certificate against the Service's name.
const loopbackOverlay = `resources: [%q]
patches:
  - target: {kind: Service, name: sluice-webhook}
    patch: |-
      - {op: replace, path: /spec, value: {type: ExternalName, externalName: localhost}}
  - target: {kind: ValidatingWebhookConfiguration}
    patch: |-
      - {op: replace, path: /webhooks/0/clientConfig/service/port, value: %d}
`

// Install applies config/default, as Start has done once, and waits until the CRDs are served.
// Never apply that folder in another way.
func (s *Stack) Install(ctx context.Context) error {
	dir, err := filepath.EvalSymlinks(s.dir)
	if err != nil {
		return err
	}
	// Kustomize takes no absolute path.
	base, err := filepath.Rel(dir, filepath.Join(s.source, "config", "default"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil, loopbackOverlay, base, s.webhook.Port()), 0o600); err != nil {
		return err
	}
	return s.applyFolder(ctx, dir)
}

// SwitchTo installs the manifests of another source tree over the present ones. Processes go on
// running, and StartOperator runs that tree's operator from now on.
func (s *Stack) SwitchTo(ctx context.Context, source string) error {
	s.source = source
	return s.Install(ctx)
}

func (s *Stack) applyFolder(ctx context.Context, dir string) error {
	if _, err := s.Kubectl(ctx, "", "apply", "--kustomize", dir); err != nil {
		return err
	}
	// kubectl wait fails on a CRD that has no conditions yet.
	return poll(ctx, "the CRDs to be established", func() error {
		_, err := s.Kubectl(ctx, "", "wait", "crd", "--all", "--for=condition=Established")
		return err
	})
}

// Build compiles a main package of this module, such as "./cmd/manager", once for the stack, and
// returns the program's path.
func (s *Stack) Build(ctx context.Context, mainPackage string) (string, error) {
	return s.buildFrom(ctx, controlplane.Path(), mainPackage)
}

func (s *Stack) buildFrom(ctx context.Context, source, mainPackage string) (string, error) {
	s.buildMu.Lock()
	defer s.buildMu.Unlock()
	folder := filepath.Join(source, mainPackage)
	if program, built := s.programs[folder]; built {
		return program, nil
	}
	program := filepath.Join(s.dir, "bin", strconv.Itoa(len(s.programs)), filepath.Base(mainPackage))
	// As in the Dockerfile. Without debug information the link is much quicker.
	command := exec.CommandContext(ctx, "go", "build", "-race=false", "-ldflags=-s -w", "-o", program, mainPackage)
	command.Dir = source
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w: %s", mainPackage, err, output)
	}
	s.programs[folder] = program
	return program, nil
}

// KubeconfigFor writes a kubeconfig with a token of the service account, and returns its path.
// server replaces the API server's URL unless it is empty, so that a test can put a proxy between.
func (s *Stack) KubeconfigFor(ctx context.Context, namespace, serviceAccount, server string) (string, error) {
	token, err := s.KubectlCommand(ctx, "create", "token", serviceAccount, "--namespace", namespace, "--duration=720h").Output()
	if err != nil {
		return "", fmt.Errorf("creating a token for service account %s/%s: %w", namespace, serviceAccount, err)
	}
	if server == "" {
		server = s.Config.Host
	}
	file, err := os.CreateTemp(s.dir, "kubeconfig-")
	if err != nil {
		return "", err
	}
	const name = "stack"
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: s.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: strings.TrimSpace(string(token))}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, file.Name()))
}
