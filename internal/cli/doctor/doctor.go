// Package doctor is the command that checks an installation.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/enforcement"
)

// verdict is how one check came out.
type verdict string

const (
	passed verdict = "ok"
	warned verdict = "warning"
	failed verdict = "failed"
	// unknown means that the user may not look.
	unknown verdict = "unknown"
)

// finding is one line of doctor's result.
type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"cure,omitempty"` // Scripts know it by this name.
}

// doctorResult is what --output prints.
type doctorResult struct {
	Findings []finding `json:"findings"`
}

// add records the problems of a check, or that it passed.
func (r *doctorResult) add(check, ifNone string, problems []cluster.Problem) {
	if len(problems) == 0 {
		r.Findings = append(r.Findings, finding{Check: check, Verdict: passed, Detail: ifNone})
	}
	for _, p := range problems {
		v := failed
		if p.Minor {
			v = warned
		}
		r.Findings = append(r.Findings, finding{check, v, p.What, p.Fix})
	}
}

// Command returns kubectl sluice doctor.
func Command(a *plugin.App) *cobra.Command {
	var (
		account   *types.NamespacedName
		namespace string
	)
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and print the fix for each fault",
		Long: "Check the CRDs, the operator, the webhook, the governed processes and the policies.\n" +
			"It stores nothing, and exits with 1 if a check fails.",
		Example:           "  kubectl sluice doctor --service-account buckets-system/controller-manager",
		Args:              plugin.AtMost(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := examine(command.Context(), a, namespace, account)
			if err != nil {
				return err
			}
			return printFindings(a, result)
		},
	}
	command.Flags().Var(plugin.Optional(&account, "NAMESPACE/NAME", parseAccount), "service-account",
		"Also check that a governed operator's service account has the rights that it needs")
	command.Flags().StringVar(&namespace, "sluice-namespace", "",
		"Where the Sluice operator runs (default: where its webhook is, or "+defaultNamespace+")")
	return command
}

func examine(ctx context.Context, a *plugin.App, namespace string, account *types.NamespacedName) (*doctorResult, error) {
	c, err := a.Connect()
	if err != nil {
		return nil, err
	}
	s, err := c.Read(ctx, a.Clock.Now())
	var missing *cluster.MissingCRDError
	if errors.As(err, &missing) {
		return &doctorResult{[]finding{{"CRDs", failed, missing.What, missing.Fix}}}, nil
	}
	if err != nil {
		return nil, err
	}

	result := &doctorResult{}
	result.add("CRDs", "policies and reports are served", nil)
	result.Findings = append(result.Findings, checkInstallation(ctx, c, s, namespace)...)

	problems := append(s.ProcessProblems(), ungovernedProblems(s)...)
	if len(s.Live) == 0 {
		problems = append(problems, cluster.Problem{
			What:  "no process reports",
			Fix:   "build an operator with the Sluice library; if one runs, check its rights with --service-account",
			Minor: true,
		})
	}
	result.add("Processes", fmt.Sprintf("%d reporting, and each reads policies", len(s.Live)), problems)
	result.add("Work", "no controller mostly fails or hangs", s.WorkProblems())
	result.add("Policies", fmt.Sprintf("%d stored, and each decides something", len(s.Stored)), policyProblems(s, c.Namespace != ""))
	if account != nil {
		result.Findings = append(result.Findings, checkAccount(ctx, c, *account)...)
	}
	return result, nil
}

// policyProblems finds policies that do not do what they say. partial is true if only some reports were read.
func policyProblems(s *cluster.State, partial bool) []cluster.Problem {
	var problems []cluster.Problem
	for _, invalid := range s.Invalid {
		problems = append(problems, cluster.Problem{
			What: fmt.Sprintf("%s is invalid: %s", cluster.SourceName(invalid.Name), invalid.Err),
			Fix:  "kubectl edit " + cluster.SourceName(invalid.Name),
		})
	}
	verdicts := enforcement.Evaluate(s.Policies, s.Live, s.Now)
	for _, p := range s.Policies {
		switch name, v := cluster.SourceName(p.Name), verdicts[p]; {
		case v.InForce && p.NeverApplies(s.Now):
			problems = append(problems, cluster.Problem{What: name + " has no window left", Fix: "kubectl delete " + name, Minor: true})
		case v.InForce:
		case v.Reason == v1alpha1.ReasonNotAccepted:
			problems = append(problems, cluster.Problem{
				What: fmt.Sprintf("%s expired at %s", name, p.Spec.ExpiresAt.UTC().Format(time.RFC3339)), Fix: "kubectl delete " + name, Minor: true,
			})
		case v.Reason == v1alpha1.ReasonNoMatchingController:
			problems = append(problems, cluster.Problem{
				What:  name + " matches no governed controller",
				Fix:   "correct its target, or start its operator; " + s.GovernedKinds(),
				Minor: partial,
			})
		default:
			problems = append(problems, cluster.Problem{
				What: fmt.Sprintf("%s is not in force (%s): %s", name, v.Reason, v.What), Fix: v.Fix, Minor: v.Reason != v1alpha1.ReasonUnsupported,
			})
		}
	}
	return problems
}

func printFindings(a *plugin.App, result *doctorResult) error {
	rows := [][]string{{"CHECK", "VERDICT", "DETAIL"}}
	for _, f := range result.Findings {
		rows = append(rows, []string{f.Check, string(f.Verdict), f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	a.Out.Table(rows)
	if err := a.Out.Document(result); err != nil {
		return err
	}
	failures := slices.DeleteFunc(slices.Clone(result.Findings), func(f finding) bool { return f.Verdict != failed })
	if len(failures) > 0 {
		return fmt.Errorf("found %s; the fix is printed with each", output.Count(len(failures), "fault", "faults"))
	}
	return nil
}
