package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

const (
	// Namespace is the operator's.
	Namespace = "sluice-system"
	// ExampleNamespace holds the example's service account, leases and reports.
	ExampleNamespace = "buckets-system"

	// operatorName names the operator's Deployment and its service account.
	operatorName = "sluice-manager"
)

// StartOperator starts one more replica of the operator, with the service account and the
// arguments of the shipped Deployment and then args. It returns once the API server calls the
// webhook. The first replica leads; after a kill -9 of the leader, its lease takes 15s to lapse.
func (s *Stack) StartOperator(ctx context.Context, args ...string) (*Process, error) {
	return s.StartOperatorVia(ctx, "", args...)
}

// StartOperatorVia is StartOperator for a replica that reaches the API server at another URL.
func (s *Stack) StartOperatorVia(ctx context.Context, server string, args ...string) (*Process, error) {
	shipped, err := s.OperatorArgs(ctx)
	if err != nil {
		return nil, err
	}
	process, err := s.Run(ctx, Program{
		Name: "the operator", Package: "./cmd/manager", Source: s.source,
		Namespace: Namespace, ServiceAccount: operatorName, Server: server,
		Args: slices.Concat(shipped, args),
	})
	if err != nil {
		return process, err
	}
	return process, s.AwaitWebhook(ctx)
}

// OperatorArgs returns the shipped Deployment's arguments for one more replica, without its addresses.
// The last argument is an address on loopback, at which the API server will call that replica's webhook.
func (s *Stack) OperatorArgs(ctx context.Context) ([]string, error) {
	deployment := &appsv1.Deployment{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: operatorName}, deployment); err != nil {
		return nil, fmt.Errorf("reading the operator's Deployment: %w", err)
	}
	pod := &deployment.Spec.Template.Spec
	if pod.ServiceAccountName != operatorName {
		return nil, fmt.Errorf("the operator's Deployment has the service account %q; give it %q", pod.ServiceAccountName, operatorName)
	}
	var args []string
	for _, arg := range pod.Containers[0].Args {
		if !strings.Contains(arg, "-bind-address=") {
			args = append(args, strings.ReplaceAll(arg, "$(POD_NAMESPACE)", Namespace))
		}
	}
	webhookAddress, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	s.webhook.Add(webhookAddress)
	return append(args, "--webhook-bind-address="+webhookAddress), nil
}

// AwaitWebhook waits until a dry run of a typo, which only the webhook can see, is refused.
func (s *Stack) AwaitWebhook(ctx context.Context) error {
	return poll(ctx, "the API server to call the webhook", func() error {
		err := s.Client.Create(ctx, &v1alpha1.ConcurrencyPolicy{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "typo-"},
			Spec:       v1alpha1.ConcurrencyPolicySpec{Target: v1alpha1.Target{Kind: "pods"}, Limits: v1alpha1.Limits{Paused: ptr.To(false)}},
		}, client.DryRunAll)
		switch {
		case err == nil:
			return errors.New("a typo was let in")
		case apierrors.IsInvalid(err):
			return nil
		default:
			return err
		}
	})
}

// Example describes one process of the example operator, "buckets".
type Example struct {
	// Name labels the process in errors.
	Name string
	// CloudURL is where it finds the simulated cloud.
	CloudURL string
	// Server, if set, is a URL to use in place of the API server's.
	Server string
	// Source is as in Program.
	Source string
	// Args and Env are as in Program, such as --leader-elect and SLUICE_OPERATOR=shard-a.
	Args, Env []string
}

// InstallExample applies the example's CRD, namespace, service account and roles.
func (s *Stack) InstallExample(ctx context.Context) error {
	return s.applyFolder(ctx, controlplane.Path("examples", "buckets", "config", "default"))
}

// StartExample starts one more process of the example, with plain HTTP metrics. The first call
// installs it, and later ones leave its manifests as they are.
func (s *Stack) StartExample(ctx context.Context, example Example) (*Process, error) {
	const mainPackage = "./examples/buckets/cmd"
	s.exampleOnce.Do(func() { s.exampleErr = s.InstallExample(ctx) })
	if s.exampleErr != nil {
		return nil, s.exampleErr
	}
	return s.Run(ctx, Program{
		Name: example.Name, Package: mainPackage, Source: example.Source, Server: example.Server,
		Namespace: ExampleNamespace, ServiceAccount: "buckets-controller-manager",
		Args: append([]string{
			"--cloud-url=" + example.CloudURL, "--metrics-secure=false", "--leader-election-namespace=" + ExampleNamespace,
		}, example.Args...),
		Env: append([]string{"SLUICE_NAMESPACE=" + ExampleNamespace}, example.Env...),
	})
}
