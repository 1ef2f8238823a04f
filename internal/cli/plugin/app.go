// Package plugin holds what the commands share: their flags, the choice of a target, and completion.
package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
)

// App is what every command shares.
type App struct {
	Config *genericclioptions.ConfigFlags
	Out    *output.Printer
	Clock  clock.PassiveClock

	// AllNamespaces is -A. It is the default, and is taken because kubectl's users expect it.
	AllNamespaces bool
}

// Connect returns a client for the cluster that the flags choose.
func (a *App) Connect() (*cluster.Client, error) {
	if a.AllNamespaces && *a.Config.Namespace != "" {
		return nil, errors.New("-A means every namespace and -n only one; give one of them")
	}
	config, err := a.RESTConfig()
	if err != nil {
		return nil, err
	}
	return cluster.NewClient(config, *a.Config.Namespace)
}

// RESTConfig returns the config of the cluster that the flags choose.
func (a *App) RESTConfig() (*rest.Config, error) {
	config, err := a.Config.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("%w; check --kubeconfig and --context", err)
	}
	config.WarningHandlerWithContext = a.Out
	config.QPS = -1
	return config, nil
}

// ClusterFlags repeats the flags that chose the cluster and the user, so that a pasted command goes to
// the same one with the same credentials. It never prints a token, so the shell is to
// supply that, and to stop if it cannot.
func (a *App) ClusterFlags() string {
	var flags string
	add := func(name string, value *string) {
		if cluster.ValueOf(value) != "" {
			flags += fmt.Sprintf(" --%s %s", name, output.ShellWord(*value))
		}
	}
	add("kubeconfig", a.Config.KubeConfig)
	add("context", a.Config.Context)
	add("cluster", a.Config.ClusterName)
	add("server", a.Config.APIServer)
	// Without --server, these may be for the URL that inspect reads.
	if cluster.ValueOf(a.Config.APIServer) != "" {
		add("certificate-authority", a.Config.CAFile)
		add("tls-server-name", a.Config.TLSServerName)
		if cluster.ValueOf(a.Config.Insecure) {
			flags += " --insecure-skip-tls-verify"
		}
	}
	if cluster.ValueOf(a.Config.BearerToken) != "" {
		flags += ` --token "${TOKEN:?set it to your token}"`
	}
	add("user", a.Config.AuthInfoName)
	add("client-certificate", a.Config.CertFile)
	add("client-key", a.Config.KeyFile)
	add("as", a.Config.Impersonate)
	add("as-uid", a.Config.ImpersonateUID)
	for _, group := range cluster.ValueOf(a.Config.ImpersonateGroup) {
		add("as-group", &group)
	}
	return flags
}

// UsageError adds where to find the command's help.
func UsageError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
}

// AtMost accepts up to this many arguments, of which the first is KIND.
func AtMost(most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > most {
			return UsageError(command, fmt.Errorf("unexpected argument %q (a * needs quotes)", args[most]))
		}
		return nil
	}
}
