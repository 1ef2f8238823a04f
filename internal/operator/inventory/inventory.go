// Package inventory is the Sluice operator's view of the cluster: every policy and every live report,
// each decoded alone. It runs on all replicas, because the webhook needs it too.
//
// It has watches of its own rather than the manager's cache, which keeps a policy's raw form and
// does not tell whether a watch is open.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/objectstore"
	"github.com/sluice/sluice/internal/reports"
)

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies;concurrencyreports,verbs=list;watch

// Inventory holds the policies and the reports. What it hands out is never changed afterwards,
// and is for reading only.
type Inventory struct {
	log         logr.Logger
	policies    *objectstore.Store[*unstructured.Unstructured, *StoredPolicy]
	reports     *objectstore.Store[*reports.Stored, *Report]
	reflectors  []*cache.Reflector
	reportWatch watchUptime
	// edits counts the changes of policies' specs.
	edits atomic.Int64

	mu          sync.Mutex
	subscribers []chan struct{}
}

// Setup adds an inventory to the manager.
func Setup(mgr manager.Manager) (*Inventory, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("making a client for policies: %w", err)
	}
	policies := client.Resource(v1alpha1.GroupVersion.WithResource("concurrencypolicies"))
	policySource := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return policies.List(ctx, options)
		},
		WatchFuncWithContext: policies.Watch,
	}
	reportSource, err := reports.NewListWatch(mgr.GetConfig(), mgr.GetHTTPClient(), metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}

	inv := &Inventory{log: mgr.GetLogger().WithName("inventory")}
	inv.policies = objectstore.New(inv.policyEntry, inv.notify)
	inv.reports = objectstore.New(inv.reportEntry, inv.notify)
	inv.reflectors = []*cache.Reflector{
		cache.NewReflectorWithOptions(policySource, &unstructured.Unstructured{}, inv.policies,
			cache.ReflectorOptions{Name: "policies", TypeDescription: "ConcurrencyPolicy"}),
		cache.NewReflectorWithOptions(inv.reportWatch.observe(reportSource), &reports.Stored{}, inv.reports,
			cache.ReflectorOptions{Name: "reports", TypeDescription: "ConcurrencyReport"}),
	}
	return inv, mgr.Add(inv)
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (inv *Inventory) NeedLeaderElection() bool { return false }

// Start watches until the context ends. It outlasts a missing CRD or RBAC rule, and logs it.
func (inv *Inventory) Start(ctx context.Context) error {
	var group sync.WaitGroup
	for _, reflector := range inv.reflectors {
		group.Go(func() { reflector.RunWithContext(ctx) })
	}
	group.Wait()
	return nil
}

// Synced reports whether both kinds have been listed once.
func (inv *Inventory) Synced() bool {
	return inv.policies.Synced() && inv.reports.Synced()
}

// Ready is a readiness check.
func (inv *Inventory) Ready(*http.Request) error {
	if !inv.Synced() {
		return errors.New("policies and reports have not been listed yet; check that the CRDs and the operator's roles are installed")
	}
	return nil
}

// Policies returns every stored policy, in no order.
func (inv *Inventory) Policies() []*StoredPolicy {
	return inv.policies.All()
}

// Policy returns the policy of that name, or nil.
func (inv *Inventory) Policy(name string) *StoredPolicy {
	return inv.policies.Get(cache.ObjectName{Name: name})
}

// Reports returns the live reports, by namespace and name. A report is live until it is deleted,
// by its process or for its silence.
func (inv *Inventory) Reports() []*Report {
	live := slices.DeleteFunc(inv.reports.All(), func(r *Report) bool { return r.DeletionTimestamp != nil })
	slices.SortFunc(live, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return live
}

// Silence returns how long the report's process is known to have written nothing, by this
// process's clock. It is zero while the watch on reports is closed, and restarts after an outage.
func (inv *Inventory) Silence(report *Report) time.Duration {
	return inv.reportWatch.silenceSince(report.lastWrite)
}

// RestartSilence counts every silence afresh. It is for a caller with reason to think that
// processes were unable to write, even though the watch stayed open.
func (inv *Inventory) RestartSilence() {
	inv.reportWatch.restart()
}

// Subscribe returns a channel that holds a signal at first, and again after a policy has changed
// or a report has come, gone or changed in more than its load. Signals that are not collected merge.
func (inv *Inventory) Subscribe() <-chan struct{} {
	signal := make(chan struct{}, 1)
	signal <- struct{}{}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.subscribers = append(inv.subscribers, signal)
	return signal
}

func (inv *Inventory) notify() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, signal := range inv.subscribers {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
