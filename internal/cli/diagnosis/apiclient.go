package diagnosis

import (
	"fmt"

	"k8s.io/utils/ptr"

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
	// leastAPIRate is client-go's default, which any API server can take.
	leastAPIRate = 5
)

// waitingRequests returns how many requests wait for a limit in the client, on average.
func (d *Diagnosis) waitingRequests() float64 {
	if d.evidence.API == nil {
		// A wait is counted when it ends, and under a very low rate none has.
		return float64(d.heldRequests)
	}
	return d.evidence.API.Waiting
}

// apiWaitShare returns the share of the workers' time that goes on waiting in the API client.
func (d *Diagnosis) apiWaitShare() float64 {
	if d.pool.running == 0 {
		return 0
	}
	// Waits are counted as they end, so they are compared with the work that has ended. That means
	// little if it is a small part of what runs.
	busy := float64(d.pool.running)
	if d.pool.ended.Rate > 0 {
		busy = max(d.pool.ended.busy(), busy/4)
	}
	return min(d.waitingRequests()/busy, 1)
}

// boundByAPIRateLimit needs no long waits, since that rate is known and can be compared.
func (d *Diagnosis) boundByAPIRateLimit() bool {
	rate := d.settings.Limits.APIRateLimit
	api := ptr.Deref(d.evidence.API, APIUse{})
	waitsLong := d.apiWaitShare() >= apiBoundShare
	if rate == nil || !api.Adjustable {
		return waitsLong && (d.heldRequests > 0 || api.UnderPolicy)
	}
	allowed, _ := policy.RateOf(rate)
	return waitsLong || (d.full && float64(api.Rate-api.Unreached) >= allowed*(1-apiBoundShare))
}

func (d *Diagnosis) adviseOnAPIClient() *Advice {
	limit := "the API client's own QPS"
	if d.Cause == APIRateLimit {
		limit = string(v1alpha1.SettingAPIRateLimit)
	}
	share := d.apiWaitShare()
	api := ptr.Deref(d.evidence.API, APIUse{})
	advice := &Advice{Diagnosis: fmt.Sprintf("Its %s spend %.0f%% of their time waiting for %s. More workers would not help.", d.pool.work, 100*share, limit)}

	present := float64(api.Rate - api.Unreached)
	if rate := d.settings.Limits.APIRateLimit; d.Cause == APIRateLimit && rate != nil {
		perSecond, _ := policy.RateOf(rate)
		present = max(present, perSecond)
	}
	// This is what the same workers would send if they never waited.
	wanted := rateText(max(present*min(max(headroom/(1-share), leastAPIGrowth), mostAPIGrowth), leastAPIRate))
	if d.Cause == ClientQPS && !api.Adjustable {
		advice.Fix = fmt.Sprintf("Raise the QPS in the operator's rest.Config to %s; many operators have a flag such as --kube-api-qps.", wanted)
		if d.evidence.Settings != nil {
			advice.Fix += " A policy can do that only for the manager's own client under sluice.NewManager, or for a config from sluice.LimitAPICalls."
		}
		return advice
	}
	advice.Fix = fmt.Sprintf("Allow %s requests a second, if the API server can take them.", wanted)
	advice.Changes = []Change{{Setting: v1alpha1.SettingAPIRateLimit, Value: wanted}}
	return advice
}
