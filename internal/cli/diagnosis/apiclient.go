package diagnosis

import (
	"fmt"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const (
	// apiBoundShare is the share of their time that workers must wait for the API client for it to
	// be the cause. It is small because they wait only while the client has no request to spare,
	// and from then on each further worker adds nothing but waiting.
	apiBoundShare = 0.1
	// These bound one step of an API rate. The API server's capacity is unknown.
	leastAPIGrowth, mostAPIGrowth = 2, 4
)

// waitingRequests returns how many requests wait for a limit in the client, on average.
func (d *Diagnosis) waitingRequests() float64 {
	requests := d.controller.Load.Recent.APIRequests
	if requests.Count == 0 && d.heldRequests > d.slots.running/2 {
		// Older versions count no waits.
		return float64(d.heldRequests)
	}
	return float64(secondsOf(requests.WaitedMilliseconds) / max(secondsOf(requests.SpanMilliseconds), 1))
}

// apiWaitShare returns the share of the workers' time that goes on waiting in the API client.
func (d *Diagnosis) apiWaitShare() float64 {
	if d.slots.running == 0 {
		return 0
	}
	// Waits are counted as they end, so they are compared with the work that has ended. That means
	// little if it is a small part of what runs.
	work, busy := workOf(d.slots.recent), float64(d.slots.running)
	if work != (Work{}) {
		busy = max(float64(work.Done+work.Errors)*float64(work.Mean), busy/4)
	}
	return min(d.waitingRequests()/busy, 1)
}

// boundByAPIRateLimit needs no long waits, since that rate is known and can be compared.
func (d *Diagnosis) boundByAPIRateLimit() bool {
	rate, waitsLong := d.controller.Limits.APIRateLimit, d.apiWaitShare() >= apiBoundShare
	if rate == nil || !d.controller.Load.Recent.APIRequests.Adjustable {
		return waitsLong && d.heldRequests > 0
	}
	allowed, _ := policy.RateOf(rate)
	return waitsLong || (d.full && float64(d.Figures.API.Rate) >= allowed*(1-apiBoundShare))
}

func (d *Diagnosis) adviseOnAPIClient() Advice {
	limit, share := "the API client's own QPS", d.apiWaitShare()
	if d.Cause == APIRateLimit {
		limit = string(v1alpha1.SettingAPIRateLimit)
	}
	advice := Advice{Diagnosis: fmt.Sprintf("Its %s spend %.0f%% of their time waiting for %s. More workers would not help.", d.slots.work, 100*share, limit)}

	present := float64(d.Figures.API.Rate)
	if rate := d.controller.Limits.APIRateLimit; d.Cause == APIRateLimit && rate != nil {
		perSecond, _ := policy.RateOf(rate)
		present = max(present, perSecond)
	}
	// This is what the same workers would send if they never waited.
	wanted := rateText(present * min(max(headroom/(1-share), leastAPIGrowth), mostAPIGrowth))
	if d.Cause == ClientQPS && !d.controller.Load.Recent.APIRequests.Adjustable {
		advice.Fix = fmt.Sprintf("Raise the QPS in the operator's rest.Config to %s; many operators have a flag such as --kube-api-qps. "+
			"A policy can do that only for the manager's own client under sluice.NewManager, or for a config from sluice.LimitAPICalls.", wanted)
		return advice
	}
	advice.Fix = fmt.Sprintf("Allow %s requests a second, if the API server can take them.", wanted)
	advice.Change = &Change{Setting: v1alpha1.SettingAPIRateLimit, Value: wanted}
	return advice
}
