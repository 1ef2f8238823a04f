// Package cli is kubectl sluice. Each command, or family of commands, is a package below this one.
//
// What is in force comes from the reports, so the plugin works without the Sluice operator. Why it is
// in force, and what would be, comes from internal/policy.
package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/sluice/sluice/internal/cli/advise"
	"github.com/sluice/sluice/internal/cli/doctor"
	"github.com/sluice/sluice/internal/cli/edit"
	"github.com/sluice/sluice/internal/cli/explain"
	"github.com/sluice/sluice/internal/cli/inspect"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/cli/top"
)

// completerName is the program that kubectl runs to complete the plugin's arguments.
const completerName = "kubectl_complete-sluice"

// Run runs one command line, whose first word is the program's name, and returns its exit code.
func Run(ctx context.Context, argv []string, streams genericiooptions.IOStreams, clock clock.PassiveClock) int {
	a := &plugin.App{
		Config: genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50),
		Out:    &output.Printer{IOStreams: streams},
		Clock:  clock,
	}
	args := argv[1:]
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == completerName {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := rootCommand(a)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = a.Out.Err
	}
	if err != nil {
		a.Out.Fail(err)
		return 1
	}
	return 0
}

func rootCommand(a *plugin.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-sluice",
		Short: "Find out why a controller is behind, and change how hard it works",
		Example: `  kubectl sluice inspect deploy/kustomize-controller -n flux-system
  kubectl sluice top
  kubectl sluice advise
  kubectl sluice explain buckets
  kubectl sluice set buckets --max-concurrent-reconciles 8 --for 30m`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"},
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return plugin.UsageError(command, fmt.Errorf("unknown command %q", args[0]))
			}
			return command.Help()
		},
		Args: cobra.ArbitraryArgs,
	}
	root.SetIn(a.Out.In)
	root.SetOut(a.Out.Out)
	root.SetErr(a.Out.ErrOut)
	root.SetFlagErrorFunc(plugin.UsageError)

	flags := root.PersistentFlags()
	a.Config.AddFlags(flags)
	flags.Lookup("namespace").Usage = "Only the operators that run in this namespace"
	flags.BoolVarP(&a.AllNamespaces, "all-namespaces", "A", false, "The operators of every namespace, which is the default")
	flags.VarP(plugin.OneOf(&a.Out.Format, output.FormatJSON, output.FormatYAML), "output", "o", "Print json or yaml")

	root.AddCommand(inspect.Command(a), top.Command(a), advise.Command(a), explain.Command(a), edit.SetCommand(a), edit.UnsetCommand(a),
		edit.PauseCommand(a), edit.ResumeCommand(a), doctor.Command(a))
	plugin.CompleteChoices(root)
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
