package sluicetest

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/host/agents"
	"github.com/sluice/sluice/internal/policy"
)

const (
	defaultTimeout = time.Minute
	pollInterval   = 10 * time.Millisecond
)

// Apply creates the policy of that name, or replaces its spec, and returns once the manager
// enforces it. Where a stronger policy or a ceiling decides a limit, that still holds.
//
// It returns an error if the API server refuses the policy, or if its status would say Unsupported
// or Expired. It gives up, and says why, when ctx ends, or after a minute if ctx has no deadline:
// the manager must be running, with a controller that the target selects.
func Apply(ctx context.Context, mgr manager.Manager, name string, spec v1alpha1.ConcurrencyPolicySpec) error {
	c, err := clientFor(mgr)
	if err != nil {
		return err
	}
	return apply(ctx, c, reportOf(mgr), name, spec)
}

func apply(ctx context.Context, c client.Client, current func() *v1alpha1.ConcurrencyReport, name string, spec v1alpha1.ConcurrencyPolicySpec) error {
	var object *v1alpha1.ConcurrencyPolicy
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object = &v1alpha1.ConcurrencyPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := controllerutil.CreateOrUpdate(ctx, c, object, func() error {
			spec.DeepCopyInto(&object.Spec)
			return nil
		})
		return err
	})
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return fmt.Errorf("writing policy %q: %w; add CRDs: sluicetest.CRDs() to the envtest.Environment", name, err)
	} else if err != nil {
		return fmt.Errorf("writing policy %q: %w", name, err)
	}

	written := policy.FromObject(object)
	report := current()
	verdict := &enforcement.Verdict{Reason: v1alpha1.ReasonPending, Cause: enforcement.Cause{What: "The other policies could not be read"}}
	err = poll(ctx, func(ctx context.Context) (done bool, err error) {
		var others []*policy.Policy
		report = current()
		// Until the manager has this policy, the others cannot change the verdict.
		if enforcement.Applied(report, written.PolicyVersion) != nil {
			others, err = policiesBut(ctx, c, name)
			if err != nil {
				return false, err
			}
		}
		verdict = enforcement.Evaluate(append(others, written), []*v1alpha1.ConcurrencyReport{report}, time.Now())[written]
		return verdict.Reason != v1alpha1.ReasonPending && verdict.Reason != v1alpha1.ReasonNoMatchingController, nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("policy %q is not in force (%s): %s: %w", name, verdict.Reason, diagnose(report, verdict), err)
	case !verdict.InForce && verdict.Reason != v1alpha1.ReasonOverridden:
		return fmt.Errorf("policy %q is not in force (%s): %s", name, verdict.Reason, verdict.Message())
	}
	return nil
}

// policiesBut returns the valid policies that have another name.
func policiesBut(ctx context.Context, c client.Client, name string) ([]*policy.Policy, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ConcurrencyPolicyList"))
	err := c.List(ctx, &list)
	var policies []*policy.Policy
	for i := range list.Items {
		if p, invalid := policy.Decode(&list.Items[i]); invalid == nil && p.Name != name {
			policies = append(policies, p)
		}
	}
	return policies, err
}

// Delete deletes the policy of that name, if there is one, and returns once the manager has
// stopped enforcing it. It gives up when [Apply] would.
func Delete(ctx context.Context, mgr manager.Manager, name string) error {
	c, err := clientFor(mgr)
	if err != nil {
		return err
	}
	// A report may know the policy only by its UID.
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ConcurrencyPolicy"))
	err = c.Get(ctx, client.ObjectKey{Name: name}, stored)
	if err == nil {
		err = c.Delete(ctx, stored)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting policy %q: %w", name, err)
	}
	deleted := v1alpha1.PolicyVersion{Name: name, UID: stored.UID}
	current := reportOf(mgr)
	err = poll(ctx, func(context.Context) (bool, error) { return !enforcement.StillApplies(current(), deleted), nil })
	if err != nil {
		return fmt.Errorf("policy %q is still in force; delete it before the manager stops: %w", name, err)
	}
	return nil
}

// clientFor returns a client that leaves the manager's scheme and cache alone.
func clientFor(mgr manager.Manager) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(mgr.GetConfig(), client.Options{Scheme: scheme, HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
}

// reportOf returns a function that gives what the manager's report would say now.
func reportOf(mgr manager.Manager) func() *v1alpha1.ConcurrencyReport {
	return func() *v1alpha1.ConcurrencyReport {
		report := &v1alpha1.ConcurrencyReport{}
		if a := agents.Lookup(mgr); a != nil {
			report.Spec = a.Snapshot()
			report.Namespace = a.Namespace()
			report.Name = report.Spec.Instance
		}
		return report
	}
}

// poll calls done at least once, and until it returns true or an error, or the time is up.
func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	return wait.PollUntilContextCancel(ctx, pollInterval, true, done)
}

// diagnose says why Apply waited in vain, in the terms of a test.
func diagnose(report *v1alpha1.ConcurrencyReport, verdict *enforcement.Verdict) string {
	switch {
	case len(report.Spec.Controllers) == 0 && len(report.Spec.Ungoverned) > 0:
		return fmt.Sprintf("the manager has no governed controller, and %q cannot be governed: %s", report.Spec.Ungoverned[0].Name, report.Spec.Ungoverned[0].Message)
	case len(report.Spec.Controllers) == 0:
		return "the manager has no governed controller; make it with sluice.NewManager"
	case report.Spec.PolicyWatch.State == v1alpha1.WatchStarting:
		return "the manager has not read policies yet; call its Start first"
	case verdict.Reason != v1alpha1.ReasonNoMatchingController:
		return strings.TrimSuffix(verdict.Message(), ".")
	}
	var targets []string
	for _, c := range report.Spec.Controllers {
		targets = append(targets, fmt.Sprintf("{group: %q, version: %q, kind: %q, operator: %q, operatorNamespace: %q, controller: %q}",
			c.Group, c.Version, c.Kind, report.Spec.Operator, report.Namespace, c.Name))
	}
	return fmt.Sprintf("its target selects none of %v", targets)
}
