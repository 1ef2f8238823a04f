package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/policy"
)

// The names that the manifests give.
const (
	defaultNamespace = "sluice-system"
	managerName      = "sluice-manager"
	webhookName      = "sluice-webhook"
)

// leaseSlack allows for clocks that differ, and for a change of leader.
const leaseSlack = 30 * time.Second

// checkInstallation checks the operator and the webhook. Limits hold without both, so one that is
// not installed earns a warning, and one that is installed but does not work fails.
func checkInstallation(ctx context.Context, c *cluster.Client, s *cluster.State, namespace string) []finding {
	var webhook admissionv1.ValidatingWebhookConfiguration
	err := c.Get(ctx, client.ObjectKey{Name: webhookName}, &webhook)
	for _, hook := range webhook.Webhooks {
		if service := hook.ClientConfig.Service; service != nil {
			namespace = cmp.Or(namespace, service.Namespace)
		}
	}
	namespace = cmp.Or(namespace, defaultNamespace)
	inspect := fmt.Sprintf("kubectl -n %[1]s describe deployment/%[2]s, and kubectl -n %[1]s logs deployment/%[2]s", output.ShellWord(namespace), managerName)

	operator := checkOperator(ctx, c, s, namespace, err == nil)
	if operator.Verdict == failed && operator.Fix == "" {
		operator.Fix = inspect
	}
	admission := finding{Check: "Webhook"}
	switch {
	case apierrors.IsNotFound(err):
		admission.Verdict = warned
		admission.Detail = "not installed, so a misspelled kind is not refused"
		admission.Fix = cluster.InstallFix
	case slices.ContainsFunc(webhook.Webhooks, func(hook admissionv1.ValidatingWebhook) bool { return len(hook.ClientConfig.CABundle) == 0 }):
		admission.Verdict = failed
		admission.Detail = "it has no caBundle, which the operator or cert-manager fills in"
		admission.Fix = inspect
	default:
		admission = probeWebhook(ctx, c, inspect)
	}
	return []finding{operator, admission}
}

func checkOperator(ctx context.Context, c *cluster.Client, s *cluster.State, namespace string, installed bool) finding {
	const (
		check = "Operator"
		cost  = ": limits hold, but status is stale and Cluster budgets get no new shares"
	)
	var lease coordinationv1.Lease
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: managerName}, &lease)
	holder := cluster.ValueOf(lease.Spec.HolderIdentity)
	term := time.Duration(cluster.ValueOf(lease.Spec.LeaseDurationSeconds)) * time.Second
	needed := slices.ContainsFunc(s.Policies, func(p *policy.Policy) bool {
		return p.Spec.Budget != nil && p.Spec.Budget.Scope == v1alpha1.ScopeCluster && !p.Expired(s.Now)
	})
	switch {
	case client.IgnoreNotFound(err) != nil:
		return finding{check, unknown, err.Error(), "run this as someone who may get leases in " + namespace}
	case err != nil && !installed && needed:
		return finding{check, failed, "not found in " + namespace + ", and a Cluster budget needs it", cluster.InstallFix}
	case err != nil && !installed:
		return finding{check, warned, "not found in " + namespace + ": limits hold, but policies get no status", cluster.InstallFix}
	case holder == "" || s.ServerNow.Sub(cluster.ValueOf(lease.Spec.RenewTime).Time) > term+leaseSlack:
		return finding{Check: check, Verdict: failed, Detail: "no replica leads in " + namespace + cost}
	}
	return finding{Check: check, Verdict: passed, Detail: holder + " leads"}
}

// probeWebhook sends a dry run that only the webhook refuses. Nothing else shows that the API server
// reaches it, because failed calls are ignored.
func probeWebhook(ctx context.Context, c *cluster.Client, inspect string) finding {
	const check = "Webhook"
	err := c.Writer(true).Create(ctx, &v1alpha1.ConcurrencyPolicy{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "doctor-"},
		Spec: v1alpha1.ConcurrencyPolicySpec{
			Target: v1alpha1.Target{Group: cluster.PolicyKind.Group, Kind: cluster.ReportsResource},
			Limits: v1alpha1.Limits{Paused: ptr.To(false)},
		},
	})
	switch {
	case err == nil:
		return finding{check, failed, "it let a misspelled kind through, so the API server does not reach it",
			"let the API server reach the webhook's port, 9443 by default, or set the chart's webhook.port or hostNetwork; see " + inspect}
	case apierrors.IsInvalid(err) && strings.Contains(err.Error(), "ConcurrencyReport"):
		return finding{Check: check, Verdict: passed, Detail: "it refused a misspelled kind in a dry run"}
	}
	return finding{check, unknown, err.Error(), "run this with the ClusterRole sluice-editor, which allows the dry run"}
}
