package upjet

import (
	"context"
	"errors"
	"time"

	"github.com/crossplane/upjet/v2/pkg/config"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	"github.com/crossplane/upjet/v2/pkg/terraform"
)

// Workspaces decorates the store of the CLI client's connector. Only a resource's workspace tells
// whether a call has started.
func (g *Governor) Workspaces(store tjcontroller.Store) tjcontroller.Store {
	return workspaces{inner: store}
}

// workspaces is what [Governor.Workspaces] returns.
type workspaces struct{ inner tjcontroller.Store }

func (w workspaces) Workspace(ctx context.Context, c tjresource.SecretClient, tr tjresource.Terraformed, setup terraform.Setup, cfg *config.Resource) (*terraform.Workspace, error) {
	workspace, err := w.inner.Workspace(ctx, c, tr, setup, cfg)
	if external, ok := ctx.Value(connectingKey{}).(*asyncClient); ok && err == nil {
		external.operation = workspace.LastOperation
		external.cli = true
	}
	return workspace, err
}

// connectingKey finds the *asyncClient whose inner client is being connected.
type connectingKey struct{}

// findOperation sets the record that Upjet keeps of the resource's calls, unless a workspace has.
func (c *asyncClient) findOperation() error {
	tr, terraformed := c.mg.(tjresource.Terraformed)
	switch {
	case c.operation != nil:
		return nil
	case c.cli:
		return errors.New("the CLI connector's store is not governed: pass it through Governor.Workspaces")
	case !terraformed || c.governor.upjet.OperationTrackerStore == nil:
		return errors.New("cannot track async calls: give NewGovernor a Terraformed kind and the connector's OperationTrackerStore")
	}
	c.operation = c.governor.upjet.OperationTrackerStore.Tracker(tr).LastOperation
	return nil
}

// startOf returns when the operation last started, or zero. Only a reconcile starts or clears it.
func startOf(operation *terraform.Operation) time.Time {
	if operation.IsRunning() || operation.IsEnded() {
		return operation.StartTime()
	}
	return time.Time{}
}
