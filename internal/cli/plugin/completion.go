package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
)

// CompletionTimeout keeps a shell from hanging on a cluster that is out of reach.
const CompletionTimeout = 5 * time.Second

// CompleteFlag gives a flag its completions.
func CompleteFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	// This fails only for a flag that does not exist, which the first run would show.
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
}

// CompleteChoices completes each flag that takes one of a few words, in a command and below it.
func CompleteChoices(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*FlagValue); ok && len(value.Syntax.Choices) > 0 {
			CompleteFlag(command, flag.Name, cobra.FixedCompletions(value.Syntax.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, child := range command.Commands() {
		CompleteChoices(child)
	}
}

// CompleteKind completes KIND from the governed kinds.
func (a *App) CompleteKind(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeFrom(func(g *cluster.Controller) string {
		return strings.ToLower(cluster.KindName(g.Kind.Group, g.Kind.Kind))
	})(command, args, prefix)
}

// completeFrom offers one word for each governed controller.
func (a *App) completeFrom(word func(*cluster.Controller) string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), CompletionTimeout)
		defer cancel()
		s, err := a.SelectTarget(ctx, nil, Selector{})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		words := map[string]bool{}
		for _, g := range s.Controllers(cluster.Everything) {
			// Shells evaluate what they are offered, so a word that would need quotes is left out.
			if w := word(g); strings.HasPrefix(w, prefix) && output.PlainWord.MatchString(w) {
				words[w] = true
			}
		}
		return slices.Sorted(maps.Keys(words)), cobra.ShellCompDirectiveNoFileComp
	}
}
