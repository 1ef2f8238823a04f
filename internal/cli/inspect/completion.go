package inspect

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/sluice/sluice/internal/cli/inspect/source"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
)

func addCompletions(a *plugin.App, command *cobra.Command) {
	for _, name := range []string{"url", "prometheus", "duration", "at"} {
		plugin.CompleteFlag(command, name, cobra.NoFileCompletions)
	}
	plugin.CompleteFlag(command, "service-account", func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		namespace, _, named := strings.Cut(prefix, "/")
		if !named {
			namespace = ""
		}
		return offer(command.Context(), a, corev1.SchemeGroupVersion.WithResource("serviceaccounts"), namespace, prefix,
			func(object *metav1.ObjectMeta) string { return object.Namespace + "/" + object.Name })
	})
}

// completeWorkload offers the Deployments, or the objects of the type that has been written.
func completeWorkload(a *plugin.App) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		kind, _, named := strings.Cut(prefix, "/")
		if !named {
			kind = "deploy"
			if strings.HasPrefix(prefix, "p") {
				kind = "pod"
			}
		}
		workload, err := source.ParseWorkload(kind + "/")
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		_, namespace, _ := kubeconfig(a) // offer meets the same error.
		resource := appsv1.SchemeGroupVersion.WithResource(workload.Resource)
		if workload.Resource == "pods" {
			resource.Group = corev1.GroupName
		}
		return offer(command.Context(), a, resource, namespace, prefix, func(object *metav1.ObjectMeta) string { return kind + "/" + object.Name })
	}
}

// offer returns a word for each object, if it has the prefix.
func offer(ctx context.Context, a *plugin.App, resource schema.GroupVersionResource, namespace, prefix string,
	word func(*metav1.ObjectMeta) string,
) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(ctx, plugin.CompletionTimeout)
	defer cancel()
	config, err := a.RESTConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var words []string
	for _, object := range list.Items {
		if w := word(&object.ObjectMeta); strings.HasPrefix(w, prefix) && output.PlainWord.MatchString(w) {
			words = append(words, w)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
