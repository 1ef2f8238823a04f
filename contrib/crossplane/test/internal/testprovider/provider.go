// Package testprovider is a small Upjet provider for tests. Its Terraform providers run in the
// process, over a simulated cloud; everything between them and the API server is Upjet's own.
package testprovider

import (
	"context"
	"fmt"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"github.com/crossplane/upjet/v2/pkg/config"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

const (
	providerName = "sim"
	// No registry is asked for it: the CLI attaches to the running provider.
	providerSource = "localhost/sluice/" + providerName

	// Package is this package's import path.
	Package = "github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider"
)

// Config returns the provider's Upjet configuration.
func Config(service *cloud.Cloud, options ...config.ProviderOption) *config.Provider {
	only := func(kinds ...string) (patterns []string) {
		for _, kind := range kinds {
			patterns = append(patterns, "^"+apis.TerraformType(kind)+"$")
		}
		return patterns
	}
	provider := config.NewProvider(schemaJSON(), providerName, Package, nil, append(options,
		config.WithTerraformProvider(sdkProvider(service)),
		config.WithTerraformPluginFrameworkProvider(frameworkProvider{service}),
		config.WithTerraformPluginSDKIncludeList(only("SDKThing", "ClusterThing", "SyncThing")),
		config.WithTerraformPluginFrameworkIncludeList(only("FrameworkThing")),
		config.WithIncludeList(only("CLIThing")),
	)...)
	for _, kind := range apis.Kinds() {
		r := provider.Resources[apis.TerraformType(kind)]
		r.Kind = kind
		r.Version = apis.GroupVersion.Version
		r.Sensitive.AdditionalConnectionDetailsFn = connectionDetails
		r.ExternalName = config.IdentifierFromProvider
		r.UseAsync = kind != "SyncThing"
	}
	return provider
}

func connectionDetails(attributes map[string]any) (map[string][]byte, error) {
	return map[string][]byte{"id": fmt.Append(nil, attributes["id"])}, nil
}

// schemaJSON returns what terraform providers schema -json would print.
func schemaJSON() []byte {
	var resources []string
	for _, kind := range apis.Kinds() {
		resources = append(resources, fmt.Sprintf(`%q: {"block": {"attributes": {
			"id": {"type": "string", "computed": true},
			"name": {"type": "string", "required": true},
			"size": {"type": "number", "required": true}}}}`, apis.TerraformType(kind)))
	}
	return fmt.Appendf(nil, `{"format_version": "1.0", "provider_schemas": {%q: {"resource_schemas": {%s}}}}`,
		providerSource, strings.Join(resources, ","))
}

// Setup returns the function that connects a resource to the cloud. Only the CLI needs a scheduler.
func Setup(service *cloud.Cloud, scheduler terraform.ProviderScheduler) terraform.SetupFn {
	return func(context.Context, client.Client, resource.Managed) (terraform.Setup, error) {
		return terraform.Setup{
			Version:           "1.5.7",
			Requirement:       terraform.ProviderRequirement{Source: providerSource, Version: "1.0.0", Registry: `provider["%s"]`},
			Configuration:     terraform.ProviderConfiguration{},
			FrameworkProvider: frameworkProvider{service},
			Scheduler:         scheduler,
		}, nil
	}
}
