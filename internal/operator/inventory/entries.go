package inventory

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/reports"
)

// StoredPolicy is a policy as the API server holds it, valid or not.
type StoredPolicy struct {
	v1alpha1.PolicyVersion

	ResourceVersion string
	// Policy is nil when Err says what is wrong.
	Policy *policy.Policy
	Err    error
	Status v1alpha1.ConcurrencyPolicyStatus
	// Recency is higher for a policy whose spec was seen to change later.
	Recency int
}

// Valid returns the policies that can be used, whether or not they apply now.
func Valid(stored []*StoredPolicy) []*policy.Policy {
	policies := make([]*policy.Policy, 0, len(stored))
	for _, s := range stored {
		if s.Policy != nil {
			policies = append(policies, s.Policy)
		}
	}
	return policies
}

func (inv *Inventory) policyEntry(object *unstructured.Unstructured, previous *StoredPolicy) (*StoredPolicy, bool) {
	stored := &StoredPolicy{PolicyVersion: policy.VersionOf(object), ResourceVersion: object.GetResourceVersion()}
	if previous != nil && previous.PolicyVersion == stored.PolicyVersion {
		stored.Policy = previous.Policy
		stored.Err = previous.Err
		stored.Recency = previous.Recency
	} else {
		stored.Policy, stored.Err = policy.Decode(object)
		stored.Recency = int(inv.edits.Add(1))
	}
	status, _ := object.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(status, &stored.Status) != nil {
		stored.Status = v1alpha1.ConcurrencyPolicyStatus{} // and so it is written anew
	}
	return stored, true
}

// Report is a report as last seen, with its load. One that cannot be read is empty but for its
// metadata, so it counts for nothing and still expires.
type Report struct {
	*v1alpha1.ConcurrencyReport

	// lastWrite is when its process was last seen to write it.
	lastWrite  time.Time
	unreadable bool
}

// Objects returns the reports as the API has them.
func Objects(all []*Report) []*v1alpha1.ConcurrencyReport {
	objects := make([]*v1alpha1.ConcurrencyReport, len(all))
	for i, report := range all {
		objects[i] = report.ConcurrencyReport
	}
	return objects
}

func (inv *Inventory) reportEntry(stored *reports.Stored, previous *Report) (*Report, bool) {
	object := &stored.ConcurrencyReport
	// Of these, only the times are needed.
	for i := range object.ManagedFields {
		object.ManagedFields[i].FieldsV1 = nil
	}
	report := &Report{ConcurrencyReport: object, lastWrite: time.Now(), unreadable: stored.Err != nil}
	if report.unreadable && (previous == nil || !previous.unreadable) {
		inv.log.Error(stored.Err, "Ignoring a report that cannot be read; upgrade the CRDs, which then refuse such a report", "report", cache.MetaObjectToName(object))
	}
	if previous == nil || previous.UID != object.UID {
		return report, true
	}
	// Only the process writes the spec. Anyone else's label or status is no sign of life.
	if previous.Generation == object.Generation {
		report.lastWrite = previous.lastWrite
	}
	return report, !differOnlyInLoad(previous.ConcurrencyReport, object)
}

// differOnlyInLoad reports whether two versions of a report give every policy the same status.
func differOnlyInLoad(a, b *v1alpha1.ConcurrencyReport) bool {
	return a.DeletionTimestamp.Equal(b.DeletionTimestamp) &&
		a.Status.Unresponsive == b.Status.Unresponsive &&
		slices.Equal(enforcement.UngrantedBudgets(a), enforcement.UngrantedBudgets(b)) &&
		reflect.DeepEqual(withoutLoad(a.Spec), withoutLoad(b.Spec))
}

func withoutLoad(spec v1alpha1.ConcurrencyReportSpec) *v1alpha1.ConcurrencyReportSpec {
	spec.ReportedAt.Reset()
	spec.Controllers = slices.Clone(spec.Controllers)
	for i := range spec.Controllers {
		spec.Controllers[i].Load = v1alpha1.Load{}
	}
	spec.Budgets = slices.Clone(spec.Budgets)
	for i, budget := range spec.Budgets {
		spec.Budgets[i] = v1alpha1.BudgetReport{Policy: budget.Policy, Scope: budget.Scope, Limits: budget.Limits}
	}
	claims := slices.Clone(spec.ClusterBudgets.Claims)
	for i := range claims {
		claims[i].Wanted = 0
		claims[i].Held = 0
	}
	spec.ClusterBudgets = v1alpha1.ClusterBudgets{Claims: claims}
	return &spec
}
