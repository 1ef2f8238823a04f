package plugin

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// AddWindowFlags adds the flags that give a target a window.
func AddWindowFlags(command *cobra.Command, sel *Selector) {
	flags := command.Flags()
	flags.Var(textFlag(&sel.window.Schedule, "CRON"), "schedule", "Only in a window that opens on this schedule, such as '0 18 * * FRI'")
	flags.Var(textFlag(&sel.window.TimeZone, "ZONE"), "time-zone", "The zone of --schedule, such as Europe/Berlin (default UTC)")
	flags.Var(Optional(&sel.window.Start, "TIME", parseStart), "start", "Only in a window that opens once, such as at 2027-12-20T00:00:00Z")
	flags.Var(textFlag(&sel.window.Duration, "DURATION"), "duration", "How long the window of --schedule or --start stays open, such as 62h")
}

// textFlag refuses an empty value, which is what an unset shell variable gives. Without its window,
// a command would take effect at once.
func textFlag(to *string, pattern string) *FlagValue {
	return &FlagValue{policy.Syntax{Pattern: pattern}, func(text string) error {
		if text == "" {
			return errors.New("it is empty; give a value, or leave the flag out")
		}
		*to = text
		return nil
	}}
}

func parseStart(text string) (metav1.Time, error) {
	start, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return metav1.Time{}, errors.New("write a date, a time and an offset, such as 2027-12-20T00:00:00Z or 2027-12-20T00:00:00+01:00")
	}
	return metav1.NewTime(start.Truncate(time.Second)), nil
}

// addWindow gives the target the window of the flags, if there are any.
func (sel *Selector) addWindow(target *v1alpha1.Target) error {
	switch {
	case sel.window == v1alpha1.Window{}:
		return nil
	case sel.window.Schedule == "" && sel.window.Start == nil:
		return errors.New("a window needs --schedule or --start; for an override that begins now and then ends, use --for")
	case target.Windows != nil:
		return errors.New("that policy has windows of its own; name its kind instead, or leave out --schedule and --start")
	}
	if errs := policy.ValidateWindow(&sel.window); len(errs) > 0 {
		return fmt.Errorf("--%s: %s", FlagName(v1alpha1.Setting(errs[0].Field)), errs[0].Detail)
	}
	target.Windows = &v1alpha1.Windows{sel.window}
	return nil
}
