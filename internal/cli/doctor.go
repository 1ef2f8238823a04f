package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/enforcement"
)

type verdict string

const (
	passed verdict = "ok"
	warned verdict = "warning"
	failed verdict = "failed"
	// unknown means that the user may not look.
	unknown verdict = "unknown"
)

type finding struct {
	Check   string  `json:"check"`
	Verdict verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"cure,omitempty"` // Scripts know it by this name.
}

type doctorResult struct {
	Findings []finding `json:"findings"`
}

// add records the problems of a check, or that it passed.
func (r *doctorResult) add(check, ifNone string, problems []problem) {
	if len(problems) == 0 {
		r.Findings = append(r.Findings, finding{Check: check, Verdict: passed, Detail: ifNone})
	}
	for _, p := range problems {
		v := failed
		if p.minor {
			v = warned
		}
		r.Findings = append(r.Findings, finding{check, v, p.what, p.fix})
	}
}

func (a *app) doctorCommand() *cobra.Command {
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
		Args:              atMost(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := a.examine(command.Context(), namespace, account)
			if err != nil {
				return err
			}
			return a.printFindings(result)
		},
	}
	command.Flags().Var(optional(&account, "NAMESPACE/NAME", parseAccount), "service-account",
		"Also check that a governed operator's service account has the rights that it needs")
	command.Flags().StringVar(&namespace, "sluice-namespace", "",
		"Where the Sluice operator runs (default: where its webhook is, or "+defaultNamespace+")")
	return command
}

func (a *app) examine(ctx context.Context, namespace string, account *types.NamespacedName) (*doctorResult, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	s, err := c.read(ctx, a.clock.Now())
	var missing *missingCRDError
	if errors.As(err, &missing) {
		return &doctorResult{[]finding{{"CRDs", failed, missing.what, missing.fix}}}, nil
	}
	if err != nil {
		return nil, err
	}

	result := &doctorResult{}
	result.add("CRDs", "policies and reports are served", nil)
	result.Findings = append(result.Findings, c.checkInstallation(ctx, s, namespace)...)

	problems := append(s.processProblems(), s.ungovernedProblems()...)
	if len(s.live) == 0 {
		problems = append(problems, problem{
			what:  "no process reports",
			fix:   "build an operator with the Sluice library; if one runs, check its rights with --service-account",
			minor: true,
		})
	}
	result.add("Processes", fmt.Sprintf("%d reporting, and each reads policies", len(s.live)), problems)
	result.add("Work", "no controller mostly fails or hangs", s.workProblems())
	result.add("Policies", fmt.Sprintf("%d stored, and each decides something", len(s.stored)), s.policyProblems(c.namespace != ""))
	if account != nil {
		result.Findings = append(result.Findings, c.checkAccount(ctx, *account)...)
	}
	return result, nil
}

// policyProblems finds policies that do not do what they say. partial is true if only some reports were read.
func (s *state) policyProblems(partial bool) []problem {
	var problems []problem
	for _, invalid := range s.invalid {
		problems = append(problems, problem{
			what: fmt.Sprintf("%s is invalid: %s", sourceName(invalid.name), invalid.err),
			fix:  "kubectl edit " + sourceName(invalid.name),
		})
	}
	verdicts := enforcement.Evaluate(s.policies, s.live, s.now)
	for _, p := range s.policies {
		switch name, v := sourceName(p.Name), verdicts[p]; {
		case v.InForce:
		case v.Reason == v1alpha1.ReasonNotAccepted:
			problems = append(problems, problem{
				what: fmt.Sprintf("%s expired at %s", name, p.Spec.ExpiresAt.UTC().Format(time.RFC3339)), fix: "kubectl delete " + name, minor: true,
			})
		case v.Reason == v1alpha1.ReasonNoMatchingController:
			problems = append(problems, problem{
				what:  name + " matches no governed controller",
				fix:   "correct its target, or start its operator; " + s.governedKinds(),
				minor: partial,
			})
		default:
			problems = append(problems, problem{
				what: fmt.Sprintf("%s is not in force (%s): %s", name, v.Reason, v.What), fix: v.Fix, minor: v.Reason != v1alpha1.ReasonUnsupported,
			})
		}
	}
	return problems
}

func (a *app) printFindings(result *doctorResult) error {
	rows := [][]string{{"CHECK", "VERDICT", "DETAIL"}}
	for _, f := range result.Findings {
		rows = append(rows, []string{f.Check, string(f.Verdict), f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "fix: " + f.Fix})
		}
	}
	a.out.table(rows)
	if err := a.out.document(result); err != nil {
		return err
	}
	failures := slices.DeleteFunc(slices.Clone(result.Findings), func(f finding) bool { return f.Verdict != failed })
	if len(failures) > 0 {
		return fmt.Errorf("found %s; the fix is printed with each", count(len(failures), "fault", "faults"))
	}
	return nil
}
