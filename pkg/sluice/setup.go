package sluice

import (
	"errors"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/agents"
)

var errNoManager = errors.New("sluice: must provide a non-nil Manager")

// Options apply to all the governed controllers of a manager. The zero value works.
type Options struct {
	// Operator is the name that a policy's target.operator matches. It defaults to the last element
	// of the main module's path, less a major version. SLUICE_OPERATOR overrides it.
	Operator string

	// Namespace is where the manager's ConcurrencyReport goes. It defaults to the pod's, and outside
	// a pod to "default". SLUICE_NAMESPACE overrides it.
	Namespace string

	// PolicyWait is how long the first reconcile waits for the first list of policies. It defaults
	// to 2 minutes. There is no wait if the CRD is missing, and it ends early once the list has been
	// forbidden for 10 s. A negative value waits for good, even then.
	PolicyWait time.Duration

	// DrainTimeout is how long running async calls may go on after the manager is told to stop,
	// before their contexts are cancelled. It defaults to 8 s, and a negative value cancels them at
	// once. Keep it under the pod's grace period and the manager's GracefulShutdownTimeout.
	DrainTimeout time.Duration

	// DebugPage serves /debug/sluice on the manager's metrics server, behind the same filter as
	// the metrics. With ?namespace=…&name=… it says why that object is not being reconciled.
	// It must be set before the manager starts.
	DebugPage bool

	// Logger receives Sluice's own log lines, such as the cause of a missing RBAC rule. It defaults
	// to the manager's logger. Set it if your operator discards controller-runtime's log.
	Logger logr.Logger
}

// Setup sets the options for a manager. It is optional, and must come before the manager's first
// governed controller is built.
func Setup(mgr manager.Manager, options Options) error {
	if mgr == nil {
		return errNoManager
	}
	return agents.Setup(mgr, agent.Options(options))
}

// Snapshot returns the limits in force and the load of a manager's governed controllers: what its
// ConcurrencyReport would say now. It is empty for a manager that has none, or has stopped.
func Snapshot(mgr manager.Manager) v1alpha1.ConcurrencyReportSpec {
	if a := agents.Lookup(mgr); a != nil {
		return a.Snapshot()
	}
	return v1alpha1.ConcurrencyReportSpec{}
}
