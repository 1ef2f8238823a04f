package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/rbac"
)

const accountPrefix = "system:serviceaccount:"

func parseAccount(text string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(strings.Replace(strings.TrimPrefix(text, accountPrefix), ":", "/", 1), "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return types.NamespacedName{}, errors.New("write NAMESPACE/NAME, such as buckets-system/controller-manager")
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// checkAccount checks the rights that the library needs in a governed operator.
func checkAccount(ctx context.Context, c *cluster.Client, account types.NamespacedName) []finding {
	const check = "RBAC"
	if err := c.Get(ctx, account, &corev1.ServiceAccount{}); apierrors.IsNotFound(err) {
		return []finding{{check, failed, fmt.Sprintf("there is no service account %s", account),
			"find its name with kubectl get serviceaccounts -n " + account.Namespace}}
	}
	var findings []finding
	for _, rule := range rbac.Rules() {
		namespace := ""
		if rule.Namespaced {
			namespace = account.Namespace
		}
		var lacking []string
		for _, verb := range rule.Verbs {
			allowed, err := allows(ctx, c, account, &authorizationv1.ResourceAttributes{
				Group: cluster.PolicyKind.Group, Resource: rule.Resource, Namespace: namespace, Verb: verb,
			})
			if err != nil {
				return []finding{{check, unknown, err.Error(), "run this as someone who may create subjectaccessreviews"}}
			}
			if !allowed {
				lacking = append(lacking, verb)
			}
		}
		if len(lacking) > 0 {
			findings = append(findings, finding{check, failed, fmt.Sprintf("%s may not %s %s", account, output.SomeOf(lacking), rule.Resource),
				rule.BindCommand(account.Namespace, account.Name)})
		}
	}
	if len(findings) == 0 {
		return []finding{{Check: check, Verdict: passed, Detail: fmt.Sprintf("%s may read policies and write reports", account)}}
	}
	return findings
}

func allows(ctx context.Context, c *cluster.Client, account types.NamespacedName, request *authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               accountPrefix + account.Namespace + ":" + account.Name,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace},
		ResourceAttributes: request,
	}}
	err := c.Create(ctx, review)
	return review.Status.Allowed, err
}
