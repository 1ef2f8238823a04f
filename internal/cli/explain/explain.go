// Package explain is the command that says which policy decides each setting, now or after kubectl apply.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
)

// Command returns kubectl sluice explain.
func Command(a *plugin.App) *cobra.Command {
	var (
		sel   plugin.Selector
		files resource.FilenameOptions
	)
	command := &cobra.Command{
		Use:   "explain (KIND[/NAME] | -f FILE [KIND])",
		Short: "Show where each limit comes from, or what a file would change",
		Long: "Show each limit in force, the policy that it comes from, and those that lost and why.\n" +
			"With KIND/NAME, show which policies cover that object, and whether it is paused.\n" +
			"With -f or -k, show what kubectl apply would change, and change nothing.\n\n" + plugin.KindHelp,
		Example: "  kubectl sluice explain buckets\n  kubectl sluice explain buckets/logs --in-namespace shop\n  kubectl sluice explain -f policy.yaml",
		Args:    plugin.AtMost(1),
		RunE: func(command *cobra.Command, args []string) error {
			previews := len(files.Filenames) > 0 || files.Kustomize != ""
			if !previews && len(args) == 0 && !sel.NamesControllers() {
				return plugin.UsageError(command, errors.New("name a kind, or a file with -f"))
			}
			s, err := a.SelectTarget(command.Context(), args, sel)
			switch {
			case err != nil:
				return err
			case previews:
				return preview(command.Context(), a, s, &files)
			case s.Target.Objects == nil || len(args) > 0 && plugin.IsPolicyResource(path.Dir(args[0])):
				return explain(a, s, nil)
			}
			object, err := findObject(command.Context(), a, s.Target)
			if err != nil {
				return err
			}
			return explain(a, s, object)
		},
	}
	a.AddSelector(command, &sel)
	plugin.AddNamespaceFlag(command, &sel)
	flags := command.Flags()
	flags.StringSliceVarP(&files.Filenames, "filename", "f", nil, "A file or folder of policies, or - for standard input")
	flags.StringVarP(&files.Kustomize, "kustomize", "k", "", "A folder with a kustomization")
	flags.BoolVarP(&files.Recursive, "recursive", "R", false, "Read the folders below a folder too")
	return command
}

// explainResult is what --output prints.
type explainResult struct {
	Controllers []*explanation `json:"controllers"`
}

// explanation is one controller, in all the processes that agree on its limits.
type explanation struct {
	Operator   string                 `json:"operator"`
	Controller string                 `json:"controller"`
	Kind       string                 `json:"kind"`
	Object     string                 `json:"object,omitempty"`
	Reports    []string               `json:"reports"`
	Limits     []explainedLimit       `json:"limits"`
	Waiting    []v1alpha1.WaitingKeys `json:"waiting,omitempty"`
	Work       []processWork          `json:"work,omitempty"`
	Notes      []string               `json:"notes,omitempty"`
}

// processWork is a controller's recent work in one process.
type processWork struct {
	Report string `json:"report"`
	diagnosis.Figures
	AutoConcurrency       int32  `json:"autoConcurrency,omitempty"`
	AutoConcurrencyReason string `json:"autoConcurrencyReason,omitempty"`
}

// explainedLimit is one setting's value, where it comes from, and the policies that lost it.
type explainedLimit struct {
	Setting string `json:"setting"`
	cluster.SourcedValue
	Notes  []string `json:"notes,omitempty"`
	Losers []loser  `json:"losers,omitempty"`
}

// loser is a policy that asks for a setting and does not decide it.
type loser struct {
	cluster.SourcedValue
	Reason string `json:"reason"`
}

// explain shows all that applies to the selected controllers or, if object is not nil, to that object.
func explain(a *plugin.App, s *plugin.Selection, object *policy.Object) error {
	var result explainResult
	for _, g := range s.Controllers(s.Target) {
		e := explanationOf(s.State, g, object)
		i := slices.IndexFunc(result.Controllers, e.agreesWith)
		if i < 0 {
			i = len(result.Controllers)
			result.Controllers = append(result.Controllers, e)
		}
		result.Controllers[i].addProcess(g)
	}
	if len(result.Controllers) == 0 {
		return s.NoController()
	}
	for i, e := range result.Controllers {
		if i > 0 {
			a.Out.Line("")
		}
		printExplanation(a, e)
	}
	for _, p := range s.ProcessProblems() {
		a.Out.Warn("%s", p)
	}
	return a.Out.Document(result)
}

// explanationOf takes what is in force from the report, which may lag behind the stored policies,
// and only the reasons from the rules.
func explanationOf(s *cluster.State, g *cluster.Controller, object *policy.Object) *explanation {
	e := &explanation{Operator: g.Operator, Controller: g.Name, Kind: cluster.KindName(g.Kind.Group, g.Kind.Kind)}
	r := policy.Resolve(takenBy(s, g, object, e), &g.Controller, s.Now)
	abridged := g.Process.Spec.Abridged && g.Report.Limits.Limits == v1alpha1.Limits{}
	for _, o := range cluster.Outcomes(&r) {
		limit := explainedLimit{Setting: o.Label, SourcedValue: o.SourcedValue}
		if setting := o.Decision.Setting; setting != v1alpha1.SettingBudget && o.Objects == nil && !abridged {
			limit.SourcedValue = cluster.SourcedValue{Value: cluster.TextOf(&g.Report.Limits.Limits, setting), Policy: g.SourceOf(setting)}
		}
		if o.Decision.Winner != nil && limit.Policy == o.Policy {
			addReasons(s, &limit, &o, g, r.Caps(o.Decision.Setting))
		}
		if refusal := enforcement.UnsupportedSetting(g.Report, o.Decision.Setting, o.Scope); refusal != nil {
			limit.Notes = append(limit.Notes, "unsupported: "+refusal.Message)
		}
		if limit.SourcedValue != (cluster.SourcedValue{}) || len(limit.Notes) > 0 {
			e.Limits = append(e.Limits, limit)
		}
	}
	if object != nil {
		e.describeObject(object, &r, pausesByUnknownLabels(s, g, object))
	}
	switch {
	case r.Serial:
		e.note("The code has one worker, so only a policy that names this controller or its kind raises it.")
	case g.Ceiling > 0 && g.Ceiling < policy.MaxLimit:
		e.note("The code allows at most %d concurrent reconciles.", g.Ceiling)
	}
	return e
}

// takenBy returns the policies that the controller goes by, and notes why it does not go by others that match.
func takenBy(s *cluster.State, g *cluster.Controller, object *policy.Object, e *explanation) []*policy.Policy {
	var taken []*policy.Policy
	for _, p := range s.Policies {
		if policy.MatchesWatchedKind(&p.Spec.Target, &g.Controller) && !p.Expired(s.Now) {
			e.note("%s does nothing, because Sluice cannot tell this controller's kind. Its author can name it with sluice.WithKind.", cluster.SourceName(p.Name))
		}
		if !policy.Matches(&p.Spec.Target, &g.Controller) || (object != nil && !p.Selects(*object)) {
			continue
		}
		entry, refusal := enforcement.Applied(g.Process, p.PolicyVersion), enforcement.UnsupportedTarget(g.Report, p)
		switch {
		case p.Expired(s.Now):
			e.note("%s expired at %s.", cluster.SourceName(p.Name), p.Spec.ExpiresAt.UTC().Format(time.RFC3339))
		case entry == nil:
			e.note("%s is not applied yet at generation %d.", cluster.SourceName(p.Name), p.Generation)
		case refusal != nil:
			e.note("%s does nothing, because %s is unsupported: %s.", cluster.SourceName(p.Name), refusal.Setting, strings.TrimSuffix(refusal.Message, "."))
		default:
			taken = append(taken, enforcement.WithoutRefused(g.Report.Unsupported, p))
			if p.Spec.Target.Windows != nil {
				e.note("%s: %s.", cluster.SourceName(p.Name), enforcement.DescribeWindows(p, s.Now))
			}
			for _, refusal := range enforcement.Refusals(g.Report.Unsupported, p) {
				e.note("%s sets %s, which is unsupported: %s.", cluster.SourceName(p.Name), refusal.Setting, refusal.Message)
			}
			if entry.SelectsNothing {
				e.note("%s selects no object here now.", cluster.SourceName(p.Name))
			}
			if len(entry.UnknownSettings) > 0 {
				e.note("%s sets %s, which this process's version of Sluice ignores.", cluster.SourceName(p.Name), output.SomeOf(entry.UnknownSettings))
			}
		}
	}
	return taken
}

func addReasons(s *cluster.State, limit *explainedLimit, o *cluster.Outcome, g *cluster.Controller, capped bool) {
	d, own := &o.Decision, o.Objects == nil
	if d.Unset {
		limit.Notes = append(limit.Notes, "unset, so the code's value holds")
	}
	if own && capped && !d.Unset {
		limit.Notes = append(limit.Notes, "capped from "+askedBy(d.Winner, d.Setting))
	}
	if d.Winner.Spec.ExpiresAt != nil {
		limit.Notes = append(limit.Notes, s.Until(d.Winner))
	}
	for _, p := range d.Losers {
		reason := d.Winner.Name + " " + policy.Advantage(d.Winner, p)
		limit.Losers = append(limit.Losers, loser{cluster.SourcedValue{Value: askedBy(p, d.Setting), Policy: p.Name}, reason})
	}
	if inCode := competingText(&g.Defaults, d.Setting); own && inCode != "" && !d.Unset {
		limit.Losers = append(limit.Losers, loser{cluster.SourcedValue{Value: inCode}, "any policy beats the code"})
	}
}

// askedBy spells what a policy wants for a setting that it sets or unsets.
func askedBy(p *policy.Policy, setting v1alpha1.Setting) string {
	if setting == v1alpha1.SettingBudget {
		return cmp.Or(cluster.BudgetText(p.Spec.Budget), "unset")
	}
	return cmp.Or(competingText(&p.Spec.Limits, setting), "unset")
}

// competingText spells the value with which limits compete for a setting, which for concurrency
// may have the other name.
func competingText(limits *v1alpha1.Limits, setting v1alpha1.Setting) string {
	if concurrency, _ := policy.Concurrency(limits); policy.SameSetting(setting, concurrency) {
		setting = concurrency
	}
	return cluster.TextOf(limits, setting)
}

func (e *explanation) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

func (e *explanation) agreesWith(other *explanation) bool {
	return e.Operator == other.Operator && e.Controller == other.Controller && e.Kind == other.Kind &&
		slices.Equal(e.Notes, other.Notes) && reflect.DeepEqual(e.Limits, other.Limits)
}

func (e *explanation) addProcess(g *cluster.Controller) {
	e.Reports = append(e.Reports, cluster.ProcessName(g.Process))
	load := &g.Report.Load
	if figures := diagnosis.FiguresOf(load); figures.Measured() || load.AutoConcurrency > 0 {
		e.Work = append(e.Work, processWork{cluster.ProcessName(g.Process), figures, load.AutoConcurrency, load.AutoConcurrencyReason})
	}
	for _, keys := range load.Waiting {
		i := slices.IndexFunc(e.Waiting, func(w v1alpha1.WaitingKeys) bool { return w.Reason == keys.Reason && w.Budget == keys.Budget })
		if i < 0 {
			e.Waiting = append(e.Waiting, keys)
		} else {
			e.Waiting[i].Count += keys.Count
		}
	}
}

func printExplanation(a *plugin.App, e *explanation) {
	var waiting []string
	for _, keys := range e.Waiting {
		text := fmt.Sprintf("%d %s", keys.Count, keys.Reason)
		if keys.Reason == v1alpha1.WaitBudget || keys.Budget != "" {
			text += " (" + cluster.SourceName(keys.Budget) + ")"
		}
		waiting = append(waiting, text)
	}
	summary := [][]string{
		{"Controller:", e.Controller},
		{"Kind:", e.Kind},
		{"Operator:", fmt.Sprintf("%s (%s)", e.Operator, output.SomeOf(e.Reports))},
		{"Waiting:", cmp.Or(strings.Join(waiting, ", "), "nothing")},
	}
	if e.Object != "" {
		summary = slices.Insert(summary, 0, []string{"Object:", e.Object})
	}
	for _, work := range e.Work {
		if len(e.Reports) > 1 {
			summary = append(summary, []string{"Process:", work.Report})
		}
		if work.AutoConcurrency > 0 {
			summary = append(summary, []string{"Concurrency:", fmt.Sprintf("%d for now: %s", work.AutoConcurrency, work.AutoConcurrencyReason)})
		}
		summary = append(summary, work.Rows()...)
	}
	a.Out.Table(summary)
	a.Out.Line("")
	rows := [][]string{{"SETTING", "VALUE", "FROM", "NOTE"}}
	for _, limit := range e.Limits {
		rows = append(rows, []string{limit.Setting, cmp.Or(limit.Value, output.Absent), cluster.SourceName(limit.Policy), strings.Join(limit.Notes, "; ")})
		for _, l := range limit.Losers {
			rows = append(rows, []string{"", l.Value, cluster.SourceName(l.Policy), "lost: " + l.Reason})
		}
	}
	a.Out.Table(rows)
	if len(e.Notes) > 0 {
		a.Out.Line("")
	}
	for _, note := range e.Notes {
		a.Out.Line("%s", note)
	}
}
