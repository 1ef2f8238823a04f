package sluice

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/internal/host/apiclient"
	"github.com/sluice/sluice/internal/host/apilimit"
	"github.com/sluice/sluice/internal/host/governed"
)

// LimitAPICalls returns a copy of the config on which apiRateLimit works. Give it to a stock manager,
// or to a client that [NewManager] does not make. Set QPS, Burst, RateLimiter and Timeout before, not
// after, and make any HTTP client from the copy.
//
// A request is counted towards the controller whose context it carries. Where that controller has
// an apiRateLimit, it takes the place of the config's own limit; all other requests keep theirs.
// Leases and watches are never held by it. It also shows adaptive the 429s that client-go retries
// by itself.
//
// The copy applies the config's own limits in its transport. So QPS counts for each resource of an
// HTTP client, and Timeout for each try of a request, once that has waited for its limit.
func LimitAPICalls(config *rest.Config) *rest.Config {
	return apilimit.Install(config, governed.WorkOf)
}

// ReserveAPICalls is for requests that must not be held up once they have begun, such as the writes
// that record a call to a service. It waits for one token of the controller's apiRateLimit, if that
// has one. It fails if ctx would end first.
//
// Requests with the returned context never wait for apiRateLimit. The first uses that token, and
// later requests of the controller make up for the others.
func ReserveAPICalls(ctx context.Context) (context.Context, error) {
	ctx, err := governed.ReserveAPICalls(ctx)
	if err != nil {
		return ctx, fmt.Errorf("sluice.ReserveAPICalls: %w", err)
	}
	return ctx, nil
}

// newManagerAndReader returns a manager whose clients are stock but for apiRateLimit, and the API
// reader to use in place of its own, which no option can set.
func newManagerAndReader(config *rest.Config, options manager.Options) (manager.Manager, client.Reader, error) {
	config = apilimit.OnTop(config, governed.WorkOf)
	// An operator's own NewClient gets no twin: it may have effects, and callers may need its type.
	if options.NewClient == nil {
		options.NewClient = newClient
	}
	mgr, err := manager.New(config, options)
	if err != nil {
		return nil, nil, err
	}
	stock, ok := mgr.GetAPIReader().(client.Client)
	if !ok {
		return mgr, mgr.GetAPIReader(), nil
	}
	readerOptions := client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}
	reader, err := apiclient.WithTwin(stock, config, readerOptions, governed.WorkOf)
	return mgr, reader, err
}

func newClient(config *rest.Config, options client.Options) (client.Client, error) {
	stock, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	return apiclient.WithTwin(stock, config, options, governed.WorkOf)
}
