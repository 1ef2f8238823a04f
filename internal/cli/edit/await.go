package edit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/enforcement"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/reports"
)

// await returns when every live matching process reports the plan's steps. It reads reports and
// not the policy's status, which only a running Sluice operator writes.
func await(ctx context.Context, a *plugin.App, s *plugin.Selection, p *plan, timeout time.Duration) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var pending string
	err := s.Cluster.WatchReports(ctx, func(all []*reports.Stored) (bool, error) {
		// Another policy may have changed too, and the processes go by the present ones.
		policies, err := s.Cluster.ListPolicies(ctx)
		if err != nil {
			return false, err
		}
		now := cluster.NewState(policies, all, s.Cluster.ByServerClock(a.Clock.Now()), s.Cluster.ServerNow())
		verdicts := enforcement.Evaluate(now.Policies, now.Live, now.Now)
		pending, err = p.progress(now, s.Target, verdicts)
		if err != nil || pending != "" {
			return false, err
		}
		var asked *enforcement.Verdict
		if len(p.asked) > 0 {
			asked = verdicts[now.PolicyNamed(p.steps[0].old.Name)]
		}
		printOutcome(a, s.Target, cluster.ValueOf(asked), len(now.Processes(s.Target)))
		return true, nil
	})
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case pending == "":
		return errors.New("the change is stored, but no report could be read in time; check it with kubectl sluice explain")
	}
	return fmt.Errorf("the change is stored, but not yet in force (%s): %s A process that was killed stops counting after %v minutes",
		v1alpha1.ReasonPending, pending, cluster.MaxSilence.Minutes())
}

// printOutcome takes the zero verdict if no setting was asked for.
func printOutcome(a *plugin.App, target v1alpha1.Target, verdict enforcement.Verdict, processes int) {
	if verdict.SelectsNothing {
		a.Out.Warn("%s selects no object now; if it should, check the spelling", cluster.TargetArguments(target))
	}
	switch count := output.Count(processes, "process", "processes"); {
	case processes == 0:
		a.Out.Warn("no live process matches, so none has confirmed the change")
	case verdict.Reason == v1alpha1.ReasonScheduled:
		a.Out.Line("Scheduled in %s.", count)
	default:
		a.Out.Line("Enforced by %s.", count)
	}
}

// progress says what the plan still waits for, in whole sentences, or returns "". The error says why
// what was asked will never be in force.
func (p *plan) progress(s *cluster.State, target v1alpha1.Target, verdicts map[*policy.Policy]*enforcement.Verdict) (pending string, err error) {
	for i, step := range p.steps {
		name := step.old.Name
		if step.next == nil || step.next.Expired(s.Now) {
			for _, process := range s.Processes(target) {
				if enforcement.StillApplies(process, step.old.PolicyVersion) {
					return fmt.Sprintf("%s (%s, heard %s ago) still applies %s. If this lasts, run kubectl sluice doctor.",
						cluster.ProcessName(process), process.Spec.PolicyWatch.State, s.SilenceOf(process), cluster.SourceName(name)), nil
				}
			}
			continue
		}
		switch verdict, asked := verdicts[s.PolicyNamed(name)], i == 0 && len(p.asked) > 0; {
		case verdict == nil:
			return "", fmt.Errorf("the change was stored, but %s has been deleted since", cluster.SourceName(name))
		case asked && (verdict.Reason == v1alpha1.ReasonUnsupported || verdict.Reason == v1alpha1.ReasonOverridden):
			return "", fmt.Errorf("the change is stored, but not in force (%s): %s", verdict.Reason, verdict.Message())
		case verdict.Pending:
			return verdict.Message(), nil
		}
	}
	return "", nil
}
