package cluster

import (
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/output"
)

// windowFlags spells a target's windows as flags. A command takes only one window, so a target with
// more needs cpolicy/NAME.
func windowFlags(target v1alpha1.Target) (words []string) {
	for _, window := range ValueOf(target.Windows) {
		if window.Start != nil {
			words = append(words, "--start", window.Start.UTC().Format(time.RFC3339))
		} else {
			words = append(words, "--schedule", output.ShellWord(window.Schedule))
		}
		words = append(words, "--duration", output.ShellWord(window.Duration))
		if window.TimeZone != "" {
			words = append(words, "--time-zone", output.ShellWord(window.TimeZone))
		}
	}
	return words
}
