// Package inventory is the operator's view of the cluster: every policy, each decoded alone, and
// every live report. It runs on all replicas, because the webhook needs it too.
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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
)

// +kubebuilder:rbac:groups=concurrency.sluice.dev,resources=concurrencypolicies;concurrencyreports,verbs=list;watch

// Inventory holds the policies and the reports. What it hands out is never changed afterwards,
// and is for reading only.
type Inventory struct {
	client   client.WithWatch
	policies *store[*unstructured.Unstructured, *StoredPolicy]
	reports  *store[*v1alpha1.ConcurrencyReport, *Report]
	hearing  hearing

	mu          sync.Mutex
	subscribers []chan struct{}
}

// Setup adds an inventory to the manager, whose scheme must hold the Sluice API.
func Setup(mgr manager.Manager) (*Inventory, error) {
	c, err := client.NewWithWatch(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
	})
	if err != nil {
		return nil, fmt.Errorf("creating the inventory's client: %w", err)
	}
	inv := &Inventory{client: c}
	inv.policies = newStore(digestPolicy, inv.notify)
	inv.reports = newStore(digestReport, inv.notify)
	return inv, mgr.Add(inv)
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (inv *Inventory) NeedLeaderElection() bool { return false }

// Start watches until the context ends. It outlasts a missing CRD or RBAC rule, and logs it.
func (inv *Inventory) Start(ctx context.Context) error {
	policies := inv.listWatch(func() client.ObjectList {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ConcurrencyPolicyList"))
		return list
	})
	reports := inv.hearing.observe(inv.listWatch(func() client.ObjectList { return &v1alpha1.ConcurrencyReportList{} }))

	var group sync.WaitGroup
	for _, reflector := range []*cache.Reflector{
		cache.NewReflectorWithOptions(policies, &unstructured.Unstructured{}, inv.policies,
			cache.ReflectorOptions{Name: "policies", TypeDescription: "ConcurrencyPolicy"}),
		cache.NewReflectorWithOptions(reports, &v1alpha1.ConcurrencyReport{}, inv.reports,
			cache.ReflectorOptions{Name: "reports", TypeDescription: "ConcurrencyReport"}),
	} {
		group.Go(func() { reflector.RunWithContext(ctx) })
	}
	group.Wait()
	return nil
}

func (inv *Inventory) listWatch(newList func() client.ObjectList) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			return list, inv.client.List(ctx, list, &client.ListOptions{Raw: &options, Limit: options.Limit, Continue: options.Continue})
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return inv.client.Watch(ctx, newList(), &client.ListOptions{Raw: &options})
		},
	}
}

// Synced reports whether both kinds have been listed once.
func (inv *Inventory) Synced() bool {
	return inv.policies.synced() && inv.reports.synced()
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
	return inv.policies.all()
}

// Policy returns the policy of that name, or nil.
func (inv *Inventory) Policy(name string) *StoredPolicy {
	return inv.policies.get(cache.ObjectName{Name: name})
}

// Reports returns the live reports, by namespace and name. A report is live until it is deleted,
// by its process or for its silence.
func (inv *Inventory) Reports() []*Report {
	reports := slices.DeleteFunc(inv.reports.all(), func(r *Report) bool { return r.DeletionTimestamp != nil })
	slices.SortFunc(reports, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return reports
}

// Silence returns how long the report's process is known to have written nothing, by this
// process's clock. It is zero while the watch on reports is closed, and restarts after an outage.
func (inv *Inventory) Silence(report *Report) time.Duration {
	return inv.hearing.silenceSince(report.heard)
}

// RestartSilence counts every silence afresh. It is for a caller with reason to think that
// processes were unable to write, even though the watch stayed open.
func (inv *Inventory) RestartSilence() {
	inv.hearing.restart()
}

// Subscribe returns a channel that holds a signal at first, and again after a policy has changed
// or a report has come, gone or got a new Revision. Signals that are not collected merge.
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
