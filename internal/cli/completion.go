package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// completionTimeout keeps a shell from hanging on a cluster that is out of reach.
const completionTimeout = 5 * time.Second

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	// This fails only for a flag that does not exist, which the first run would show.
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, complete))
}

// completeChoices completes each flag that takes one of a few words, in a command and below it.
func completeChoices(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*flagValue); ok && len(value.syntax.Choices) > 0 {
			completeFlag(command, flag.Name, cobra.FixedCompletions(value.syntax.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, child := range command.Commands() {
		completeChoices(child)
	}
}

func (a *app) completeKind(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeFrom(func(g *governed) string {
		return strings.ToLower(kindName(g.Kind.Group, g.Kind.Kind))
	})(command, args, prefix)
}

// completeFrom offers one word for each governed controller.
func (a *app) completeFrom(word func(*governed) string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		s, err := a.selectTarget(ctx, nil, selector{})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		words := map[string]bool{}
		for _, g := range s.controllers(everything) {
			// Shells evaluate what they are offered, so a word that would need quotes is left out.
			if w := word(g); strings.HasPrefix(w, prefix) && plainWord.MatchString(w) {
				words[w] = true
			}
		}
		return slices.Sorted(maps.Keys(words)), cobra.ShellCompDirectiveNoFileComp
	}
}
