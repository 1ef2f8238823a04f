package gitops_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/google/cel-go/cel"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

func readConfig(name string, into any) {
	GinkgoHelper()
	data, err := os.ReadFile(controlplane.Path("config", "gitops", name))
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.Unmarshal(data, into)).To(Succeed())
}

// argoHealth runs the script as Argo CD does: with the object in obj, and without the os and io libraries.
func argoHealth(object map[string]any) string {
	GinkgoHelper()
	var config corev1.ConfigMap
	readConfig("argocd-cm.yaml", &config)
	script := config.Data["resource.customizations.health."+v1alpha1.GroupVersion.Group+"_ConcurrencyPolicy"]
	command := exec.Command(tool("lua"), "-")
	command.Stdin = strings.NewReader(fmt.Sprintf("obj, os, io = %s, nil, nil\nprint((function()\n%s\nend)().status)", luaValue(object), script))
	return strings.TrimSpace(output(command))
}

func luaValue(value any) string {
	var fields []string
	switch value := value.(type) {
	case nil:
		return "nil"
	case map[string]any:
		for key, field := range value {
			fields = append(fields, fmt.Sprintf("[%q] = %s", key, luaValue(field)))
		}
	case []any:
		for _, item := range value {
			fields = append(fields, luaValue(item))
		}
	default:
		return fmt.Sprintf("%#v", value)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// fluxHealth evaluates the expressions as Flux does: failed first, with the object's fields as variables.
func fluxHealth(object map[string]any) string {
	GinkgoHelper()
	var kustomization struct {
		Spec struct {
			HealthCheckExprs []struct{ APIVersion, Kind, Current, Failed string }
		}
	}
	readConfig("flux-kustomization.yaml", &kustomization)
	check := kustomization.Spec.HealthCheckExprs[0]
	Expect(check.APIVersion + " " + check.Kind).To(Equal(v1alpha1.GroupVersion.String() + " ConcurrencyPolicy"))

	env, err := cel.NewEnv()
	Expect(err).NotTo(HaveOccurred())
	for _, rule := range []struct{ expression, health string }{{check.Failed, "Failed"}, {check.Current, "Current"}} {
		ast, issues := env.Parse(rule.expression)
		Expect(issues.Err()).NotTo(HaveOccurred())
		program, err := env.Program(ast)
		Expect(err).NotTo(HaveOccurred())
		result, _, err := program.Eval(object)
		if err != nil {
			return "Unknown"
		}
		if result.Value() == true {
			return rule.health
		}
	}
	return "InProgress"
}

func status(generation int64, enforced metav1.ConditionStatus, reason string) v1alpha1.ConcurrencyPolicyStatus {
	accepted := metav1.Condition{Type: v1alpha1.ConditionAccepted, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonAccepted}
	if reason == v1alpha1.ReasonNotAccepted {
		accepted.Status = metav1.ConditionFalse
		accepted.Reason = v1alpha1.ReasonExpired
	}
	return v1alpha1.ConcurrencyPolicyStatus{
		ObservedGeneration: generation,
		Conditions:         []metav1.Condition{accepted, {Type: v1alpha1.ConditionEnforced, Status: enforced, Reason: reason}},
	}
}

var _ = DescribeTable("The health of a policy", func(status v1alpha1.ConcurrencyPolicyStatus, argo, flux string) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.ConcurrencyPolicy{
		ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: status,
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(argoHealth(object)).To(Equal(argo))
	Expect(fluxHealth(object)).To(Equal(flux))
},
	Entry("with no status", v1alpha1.ConcurrencyPolicyStatus{}, "Progressing", "Unknown"),
	Entry("enforced at an earlier generation", status(1, metav1.ConditionTrue, v1alpha1.ReasonEnforced), "Progressing", "InProgress"),
	Entry("enforced", status(2, metav1.ConditionTrue, v1alpha1.ReasonEnforced), "Healthy", "Current"),
	Entry("outside its windows", status(2, metav1.ConditionTrue, v1alpha1.ReasonScheduled), "Healthy", "Current"),
	Entry("that selects no object", status(2, metav1.ConditionTrue, v1alpha1.ReasonNoMatchingObject), "Healthy", "Current"),
	Entry("capped", status(2, metav1.ConditionTrue, v1alpha1.ReasonCapped), "Healthy", "Current"),
	Entry("partly overridden", status(2, metav1.ConditionTrue, v1alpha1.ReasonPartlyOverridden), "Healthy", "Current"),
	Entry("overridden", status(2, metav1.ConditionFalse, v1alpha1.ReasonOverridden), "Healthy", "Current"),
	Entry("pending", status(2, metav1.ConditionFalse, v1alpha1.ReasonPending), "Progressing", "InProgress"),
	Entry("that matches nothing", status(2, metav1.ConditionFalse, v1alpha1.ReasonNoMatchingController), "Degraded", "InProgress"),
	Entry("unsupported", status(2, metav1.ConditionFalse, v1alpha1.ReasonUnsupported), "Degraded", "Failed"),
	Entry("expired", status(2, metav1.ConditionFalse, v1alpha1.ReasonNotAccepted), "Degraded", "Failed"),
)
