package diagnosis

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// Note says that a setting does less than it seems to, and what to do about that.
type Note string

func (d *Diagnosis) notes() []Note {
	var notes []Note
	for _, unsupported := range d.settings.Unsupported {
		setting := string(unsupported.Setting)
		if unsupported.Policy != "" {
			setting += " of cpolicy/" + unsupported.Policy
		}
		notes = append(notes, Note(fmt.Sprintf("%s has no effect here: %s", setting, unsupported.Message)))
	}
	for _, note := range []Note{d.PollingNote(d.settings.Limits.Polling), d.UnreachedNote()} {
		if note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

// PollingNote returns "" unless the controller's requeues are too short for the polling to apply to them.
func (d *Diagnosis) PollingNote(polling *v1alpha1.Polling) Note {
	requeues := d.evidence.Requeues
	if polling == nil || requeues == nil {
		return ""
	}
	retries := ptr.Deref(d.evidence.NotReady, Ended{}).Rate
	_, _, threshold := policy.PollingOf(polling)
	if requeues.Delay.duration() >= threshold || 2*retries > requeues.Rate {
		return ""
	}
	including := *polling
	including.Threshold = ptr.To(v1alpha1.Duration((requeues.Delay / 2).duration().Round(time.Millisecond).String()))
	return Note(fmt.Sprintf("its reconciles ask to run again after %s, which is under polling's threshold of %s, so polling leaves them alone; "+
		"to include them, lower the threshold, as in --polling %s", requeues.Delay, threshold, pollingText(&including)))
}

// UnreachedNote returns "" unless some of the controller's requests pass by apiRateLimit.
func (d *Diagnosis) UnreachedNote() Note {
	api := ptr.Deref(d.evidence.API, APIUse{})
	if api.Unreached == 0 {
		return ""
	}
	return Note(fmt.Sprintf("apiRateLimit cannot reach %s of its %s API requests a second; "+
		"the operator must pass the config of that client through sluice.LimitAPICalls", api.Unreached, api.Rate))
}
