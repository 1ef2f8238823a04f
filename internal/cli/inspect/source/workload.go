package source

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// The resources that a Workload can be.
const (
	pods         = "pods"
	deployments  = "deployments"
	statefulSets = "statefulsets"
	daemonSets   = "daemonsets"
)

// resources has the spellings that kubectl takes, less a final s.
var resources = map[string]string{
	"po": pods, "pod": pods,
	"deploy": deployments, "deployment": deployments,
	"st": statefulSets, "statefulset": statefulSets,
	"d": daemonSets, "daemonset": daemonSets,
}

// Workload is a pod, or something that runs pods.
type Workload struct {
	Resource, Namespace, Name string
}

// ParseWorkload reads TYPE/NAME. The name may be empty, as it is during completion.
func ParseWorkload(text string) (Workload, error) {
	kind, name, named := strings.Cut(text, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), ".apps")
	resource := resources[strings.TrimSuffix(kind, "s")]
	if !named || resource == "" {
		return Workload{}, fmt.Errorf("%q names no pod or Deployment; write deploy/NAME, pod/NAME, sts/NAME or ds/NAME", text)
	}
	return Workload{Resource: resource, Name: name}, nil
}

func (w Workload) String() string {
	return strings.TrimSuffix(w.Resource, "s") + "/" + w.Name
}

// runningPods returns at least one pod, or an error.
func (w Workload) runningPods(ctx context.Context, client kubernetes.Interface) ([]corev1.Pod, error) {
	all, err := w.pods(ctx, client)
	if err != nil {
		return nil, err
	}
	running := slices.DeleteFunc(all, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	if len(running) == 0 {
		return nil, fmt.Errorf("%s has no running pod; kubectl describe %s -n %s says why", w, w, w.Namespace)
	}
	return running, nil
}

func (w Workload) pods(ctx context.Context, client kubernetes.Interface) ([]corev1.Pod, error) {
	if w.Resource == pods {
		pod, err := client.CoreV1().Pods(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return nil, w.withFix(err, "get", pods)
		}
		return []corev1.Pod{*pod}, nil
	}
	selector, err := w.selector(ctx, client)
	if err != nil {
		return nil, w.withFix(err, "get", w.Resource)
	}
	list, err := client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return nil, w.withFix(err, "list", pods)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return w.isAnothers(&pod) }), nil
}

func (w Workload) selector(ctx context.Context, client kubernetes.Interface) (*metav1.LabelSelector, error) {
	// These three kinds share the field.
	var object struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	result := client.AppsV1().RESTClient().Get().Namespace(w.Namespace).Resource(w.Resource).Name(w.Name).
		SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // Its error is the one above.
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, err
	}
	return object.Spec.Selector, nil
}

// isAnothers is needed because selectors overlap: older kubebuilder gave every operator the same one.
func (w Workload) isAnothers(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return false
	}
	if w.Resource == deployments {
		return owner.Name != w.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	return owner.Name != w.Name
}

// withFix adds the way out of an error that a request in the workload's namespace gave.
func (w Workload) withFix(err error, verb, resource string) error {
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w in the namespace %s; give the operator's namespace with -n", err, w.Namespace)
	case apierrors.IsForbidden(err):
		return missingRule(err, verb, resource, w.Namespace)
	}
	return fmt.Errorf("%w; check --kubeconfig and --context, and that kubectl get --raw /version works", err)
}

func missingRule(err error, verb, resource, namespace string) error {
	group := ""
	if resource == deployments || resource == statefulSets || resource == daemonSets {
		group = appsv1.GroupName
	}
	return fmt.Errorf("%w; ask for a Role in the namespace %s with the rule {apiGroups: [%q], resources: [%q], verbs: [%q]}", err, namespace, group, resource, verb)
}
