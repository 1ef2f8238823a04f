package agent

import (
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/rbac"
)

// clients are the agent's API clients. Those for reports are bound to the report's namespace.
type clients struct {
	policies       dynamic.ResourceInterface
	reports        dynamic.ResourceInterface
	reportMetadata metadata.ResourceInterface
	discovery      rest.Interface
}

func newClients(host Host, namespace string) (*clients, error) {
	// The agent does not share the host's rate limit, so that a busy host still sees a policy edit.
	config := rest.CopyConfig(host.Config)
	config.RateLimiter = nil
	config.QPS = -1
	// Nor does it share the host's timeout, which would end every slow list. It sets one for each request.
	httpClient := *host.HTTPClient
	httpClient.Timeout = 0
	objects, err := dynamic.NewForConfigAndClient(config, &httpClient)
	if err != nil {
		return nil, err
	}
	metadataOnly, err := metadata.NewForConfigAndClient(config, &httpClient)
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfigAndClient(config, &httpClient)
	if err != nil {
		return nil, err
	}
	reports := v1alpha1.GroupVersion.WithResource(rbac.Reports.Resource)
	return &clients{
		policies:       objects.Resource(v1alpha1.GroupVersion.WithResource(rbac.Policies.Resource)),
		reports:        objects.Resource(reports).Namespace(namespace),
		reportMetadata: metadataOnly.Resource(reports).Namespace(namespace),
		discovery:      served.RESTClient(),
	}, nil
}
