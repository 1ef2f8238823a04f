package testprovider

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/crossplane/upjet/v2/pkg/terraform"
	tferrors "github.com/crossplane/upjet/v2/pkg/terraform/errors"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
)

// Plugin is the SDK provider, served on a socket of its own for the Terraform CLI to attach to.
// It stands in for Upjet's scheduler of shared provider processes.
type Plugin struct {
	// RefuseStart is the number of the Start call that is told to try again, as Upjet's scheduler
	// does when a process is worn out. The first is 1.
	RefuseStart atomic.Int64

	starts   atomic.Int64
	reattach string
}

// ServePlugin serves the provider until the context ends.
func ServePlugin(ctx context.Context, service *cloud.Cloud) (*Plugin, error) {
	configs := make(chan *plugin.ReattachConfig)
	failed := make(chan error, 1)
	server := func() tfprotov5.ProviderServer {
		return sharedServer{schema.NewGRPCProviderServer(sdkProvider(service))}
	}
	go func() {
		failed <- tf5server.Serve(providerSource, server, tf5server.WithDebug(ctx, configs, make(chan struct{})),
			tf5server.WithGoPluginLogger(hclog.NewNullLogger()), tf5server.WithoutLogStderrOverride())
	}()
	select {
	case err := <-failed:
		return nil, errors.Join(errors.New("the provider stopped at once"), err)
	case config := <-configs:
		type address struct{ Network, String string }
		type attachment struct {
			Protocol             plugin.Protocol
			ProtocolVersion, Pid int
			Test                 bool
			Addr                 address
		}
		reattach, err := json.Marshal(map[string]attachment{providerSource: {
			config.Protocol, config.ProtocolVersion, config.Pid, config.Test, address{config.Addr.Network(), config.Addr.String()},
		}})
		return &Plugin{reattach: string(reattach)}, err
	}
}

// sharedServer is configured by many CLI processes at once, which the SDK's server cannot bear.
// The provider has nothing to configure.
type sharedServer struct{ *schema.GRPCProviderServer }

func (sharedServer) ConfigureProvider(context.Context, *tfprotov5.ConfigureProviderRequest) (*tfprotov5.ConfigureProviderResponse, error) {
	return &tfprotov5.ConfigureProviderResponse{}, nil
}

// Start implements terraform.ProviderScheduler.
func (p *Plugin) Start(terraform.ProviderHandle) (terraform.InUse, string, error) {
	if p.starts.Add(1) == p.RefuseStart.Load() {
		return nil, "", tferrors.NewRetryScheduleError(1, 1)
	}
	return uncounted{}, p.reattach, nil
}

// Stop implements terraform.ProviderScheduler.
func (*Plugin) Stop(terraform.ProviderHandle) error { return nil }

type uncounted struct{}

func (uncounted) Increment() {}
func (uncounted) Decrement() {}
