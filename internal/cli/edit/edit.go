// Package edit has the commands that write overrides: set, unset, pause and resume.
package edit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/plugin"
	"github.com/sluice/sluice/internal/policy"
)

// dryRun is the value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

// editOptions are the flags that set, unset, pause and resume share.
type editOptions struct {
	plugin.Selector

	dryRun   dryRun
	wait     bool
	timeout  time.Duration
	lifetime *time.Duration
	priority *int32
}

func addEditFlags(a *plugin.App, command *cobra.Command, options *editOptions) {
	a.AddSelector(command, &options.Selector)
	plugin.AddNamespaceFlag(command, &options.Selector)
	plugin.AddLabelFlag(command, &options.Selector)
	plugin.AddDeletingFlag(command, &options.Selector)
	plugin.AddWindowFlags(command, &options.Selector)
	flags := command.Flags()
	options.dryRun = dryRunNone
	flags.VarPF(plugin.OneOf(&options.dryRun, dryRunServer, dryRunClient, dryRunNone), "dry-run", "",
		"Show what would change, and store nothing").NoOptDefVal = string(dryRunServer)
	flags.BoolVar(&options.wait, "wait", true, "Return only when every matching process enforces the change")
	flags.DurationVar(&options.timeout, "timeout", 30*time.Second, "How long to wait; 0 is for ever")
}

// addOverrideFlags adds the flags of the commands that can make an override.
func addOverrideFlags(a *plugin.App, command *cobra.Command, options *editOptions) {
	addEditFlags(a, command, options)
	command.Flags().Var(plugin.Optional(&options.lifetime, "DURATION", parseLifetime), "for",
		"Let the override expire after this long, such as 30m; 0 is never")
	command.Flags().Var(plugin.Optional(&options.priority, "N", policy.ParseNumber), "priority",
		fmt.Sprintf("The override's priority (default %d)", cluster.OverridePriority))
}

func parseLifetime(text string) (time.Duration, error) {
	lifetime, err := time.ParseDuration(text)
	if err != nil || (lifetime != 0 && lifetime < time.Second) {
		return 0, errors.New("write a duration of a second or more, such as 30m or 48h, or 0 for no expiry")
	}
	return lifetime, nil
}

// stamp gives a spec the expiry and the priority that were asked for.
func (o *editOptions) stamp(spec *v1alpha1.ConcurrencyPolicySpec, now time.Time) {
	if o.lifetime != nil {
		spec.ExpiresAt = nil
		if *o.lifetime > 0 {
			spec.ExpiresAt = &metav1.Time{Time: now.Add(*o.lifetime).Round(time.Second)}
		}
	}
	if o.priority != nil {
		spec.Priority = *o.priority
	}
}

// plan is what a command means to do to the plugin's overrides.
type plan struct {
	// steps are taken in order.
	steps []*step
	// asked are the settings that the first step is meant to put in force.
	asked           []v1alpha1.Setting
	notes, warnings []string
}

// step changes one override.
type step struct {
	old cluster.Override
	// next is the override afterwards, or nil to delete it.
	next *policy.Policy
}

func (p *plan) write(o cluster.Override, spec v1alpha1.ConcurrencyPolicySpec) {
	p.steps = append(p.steps, &step{o, policy.New(o.PolicyVersion, o.Created, spec)})
}

func (p *plan) remove(o cluster.Override) {
	p.steps = append(p.steps, &step{old: o})
}

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *plan) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *plan) appliedTo(policies []*policy.Policy) []*policy.Policy {
	for _, step := range p.steps {
		policies = cluster.Replacing(policies, step.old.Name, step.next)
	}
	return policies
}

// edit plans a change, stores it, shows it and waits for it.
func edit(ctx context.Context, a *plugin.App, args []string, options *editOptions, planFor func(*plugin.Selection) (*plan, error)) error {
	var (
		s *plugin.Selection
		p *plan
	)
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() (err error) {
		s, err = a.SelectTarget(ctx, args, options.Selector)
		if err != nil {
			return err
		}
		if err := keepToNamespace(s); err != nil {
			return err
		}
		p, err = planFor(s)
		if err != nil {
			return err
		}
		if err := check(s, p, options); err != nil {
			return err
		}
		return store(ctx, s, p, options.dryRun)
	})
	if apierrors.IsForbidden(err) && s != nil {
		return fmt.Errorf("%w; changing limits needs the ClusterRole sluice-editor", err)
	}
	if (apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)) && strings.Contains(err.Error(), "unknown field") {
		return fmt.Errorf("%w; the cluster's CRDs are older than this plugin, so upgrade Sluice there", err)
	}
	if err != nil {
		return err
	}
	if err := printPlan(a, s, p, options.dryRun != dryRunNone); err != nil {
		return err
	}
	if options.dryRun != dryRunNone || !options.wait || len(p.steps) == 0 {
		return nil
	}
	return await(ctx, a, s, p, options.timeout)
}

// keepToNamespace narrows the target to the installations whose reports were read, so that a command
// changes no other than it shows.
func keepToNamespace(s *plugin.Selection) error {
	switch namespace, named := s.Cluster.Namespace, s.Target.OperatorNamespace; {
	case named == "":
		s.Target.OperatorNamespace = namespace
	case namespace != "" && namespace != named:
		return fmt.Errorf("that policy is for operators in namespace %s; leave out -n", named)
	}
	return nil
}

// check refuses a plan that is invalid or would have no effect.
func check(s *plugin.Selection, p *plan, options *editOptions) error {
	for _, step := range p.steps {
		if step.next == nil {
			continue
		}
		if errs := policy.Validate(&step.next.Spec); len(errs) > 0 {
			return fmt.Errorf("the override would be invalid: %w", errs.ToAggregate())
		}
	}
	if len(p.asked) == 0 {
		return nil
	}
	next := p.steps[0].next
	if next.Spec.Target.Windows != nil && next.NeverApplies(s.Now) {
		return errors.New("nothing was changed, because the window would never open; give a later --start, or a longer --for")
	}
	prediction := s.Predict(next, p.appliedTo(s.Policies))
	if !prediction.Matched && options.wait {
		return fmt.Errorf("%w. To store it for an operator that is not running, add --wait=false", s.NoController())
	}
	if !prediction.Matched {
		p.warn("%s", s.NoController())
	}
	for _, loss := range prediction.Lost {
		isLost := func(setting v1alpha1.Setting) bool { return policy.SameSetting(setting, loss.Setting) }
		if !slices.ContainsFunc(p.asked, isLost) || slices.ContainsFunc(prediction.Won, isLost) {
			continue
		}
		fix := "change that policy"
		if priority := loss.Winner.Spec.Priority; priority < math.MaxInt32 {
			fix += fmt.Sprintf(", or add --priority %d", priority+1)
		}
		return fmt.Errorf("nothing was changed: %s; %s", cluster.DescribeLoss(next, &loss), fix)
	}
	return nil
}

// store takes the steps, each only if its override is as it was read.
func store(ctx context.Context, s *plugin.Selection, p *plan, mode dryRun) error {
	if mode == dryRunClient {
		return nil
	}
	writer := s.Cluster.Writer(mode == dryRunServer)
	for _, step := range p.steps {
		old := manifest(step.old, step.old.Spec)
		stored := s.Stored[old.Name]
		if stored != nil {
			old.ResourceVersion = stored.GetResourceVersion()
		}
		if step.next == nil {
			if err := writer.Delete(ctx, old, client.Preconditions{ResourceVersion: &old.ResourceVersion}); client.IgnoreNotFound(err) != nil {
				return err
			}
			continue
		}
		var err error
		next := old.DeepCopy()
		next.Spec = *step.next.Spec.DeepCopy()
		if stored == nil {
			err = writer.Create(ctx, next)
		} else {
			// A patch keeps the settings of a CRD that is newer than the plugin.
			err = writer.Patch(ctx, next, client.MergeFromWithOptions(old, client.MergeFromWithOptimisticLock{}))
		}
		if err != nil {
			return err
		}
		step.next.UID = next.UID
		step.next.Generation = next.Generation
	}
	return nil
}

func manifest(o cluster.Override, spec v1alpha1.ConcurrencyPolicySpec) *v1alpha1.ConcurrencyPolicy {
	object := &v1alpha1.ConcurrencyPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: o.Name, Labels: map[string]string{cluster.OverrideLabel: string(o.Slot)}},
		Spec:       spec,
	}
	object.SetGroupVersionKind(cluster.PolicyKind)
	return object
}
