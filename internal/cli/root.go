// Package cli is kubectl sluice.
//
// It learns everything from policies and reports, so it works without the Sluice operator.
// What is in force comes from the reports; why, and what would be, from internal/policy.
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
)

// completerName is the program that kubectl runs to complete the plugin's arguments.
const completerName = "kubectl_complete-sluice"

// app is what every command shares.
type app struct {
	config *genericclioptions.ConfigFlags
	out    *printer
	clock  clock.PassiveClock

	// allNamespaces is -A. It is the default, and is taken because kubectl's users expect it.
	allNamespaces bool
}

// Run runs one command line, whose first word is the program's name, and returns its exit code.
func Run(ctx context.Context, argv []string, streams genericiooptions.IOStreams, clock clock.PassiveClock) int {
	a := &app{
		config: genericclioptions.NewConfigFlags(true).WithDiscoveryBurst(300).WithDiscoveryQPS(50),
		out:    &printer{IOStreams: streams},
		clock:  clock,
	}
	args := argv[1:]
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == completerName {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = a.out.err
	}
	if err != nil {
		a.out.fail(err)
		return 1
	}
	return 0
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-sluice",
		Short: "Show and change how hard governed controllers work",
		Example: `  kubectl sluice top
  kubectl sluice advise
  kubectl sluice explain buckets
  kubectl sluice set buckets --max-concurrent-reconciles 8 --for 30m`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"},
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(command, fmt.Errorf("unknown command %q", args[0]))
			}
			return command.Help()
		},
		Args: cobra.ArbitraryArgs,
	}
	root.SetIn(a.out.In)
	root.SetOut(a.out.Out)
	root.SetErr(a.out.ErrOut)
	root.SetFlagErrorFunc(usageError)

	flags := root.PersistentFlags()
	a.config.AddFlags(flags)
	flags.Lookup("namespace").Usage = "Only the operators that run in this namespace"
	flags.BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, "The operators of every namespace, which is the default")
	flags.VarP(oneOf(&a.out.format, formatJSON, formatYAML), "output", "o", "Print json or yaml")

	root.AddCommand(a.topCommand(), a.adviseCommand(), a.explainCommand(), a.setCommand(), a.unsetCommand(),
		a.pauseCommand(), a.resumeCommand(), a.doctorCommand())
	completeChoices(root)
	return root
}

func usageError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
}

// atMost accepts up to this many arguments, of which the first is KIND.
func atMost(most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > most {
			return usageError(command, fmt.Errorf("unexpected argument %q (a * needs quotes)", args[most]))
		}
		return nil
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}
