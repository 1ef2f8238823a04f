package promises

import (
	"fmt"
	"time"
)

const (
	everything  = `group: "*", kind: "*"`
	inNamespace = ", objects: {namespaces: [shop]}"
	withLabel   = ", objects: {selector: {matchLabels: {tier: batch}}}"
	// These two budgets have only releases in common.
	wholeGroup   = `group: a.example.com, kind: "*"`
	wholeVersion = everything + ", version: v1"
)

var (
	// objectSettings are those that a policy with objects may have.
	objectSettings = []string{
		"paused: true", "paused: false", "paused: false, priority: 10",
		"maxConcurrentReconciles: 1", "maxConcurrentReconciles: 2", "maxConcurrentReconciles: 7",
		"rateLimit: {count: 20}", "rateLimit: {count: 1, per: 7s, burst: 3}",
	}
	backoffSettings = []string{
		"backoff: {baseDelay: 1s, maxDelay: 2s}", "backoff: {maxDelay: 1s}",
		"backoff: {baseDelay: 2s, maxDelay: 1m, jitterPercent: 20}",
		"backoff: {baseDelay: 1s, maxDelay: 5s, retryRate: {count: 30}}",
	}
	otherSettings = []string{
		"maxConcurrentReconciles: 3, priority: 10", "autoConcurrency: {min: 2, max: 9}",
		"unset: [paused, maxConcurrentReconciles], priority: 10",
		"backoff: {retryRate: {count: 1, per: 3s}}", "backoff: {maxRetryAfter: 5m}",
		"debounce: {quietPeriod: 20s, maxWait: 1m}", "minInterval: 90s", "polling: {}", "reconcileTimeout: 2m",
		"tenancy: {by: Namespace}",
		"budget: {maxConcurrentReconciles: 2}", "budget: {maxConcurrentReconciles: 6, rateLimit: {count: 5}}",
		"budget: {scope: Tenant, maxConcurrentReconciles: 1}", "budget: {scope: Tenant, rateLimit: {count: 3}}",
	}
	apiFaults = []apiFault{refused, closed, forbidden, overloaded, proxyAbsent, slowLists, stalled, crdMissing}
)

func ofKind(w *workload) string { return fmt.Sprintf("group: %s, kind: %s", w.kind.Group, w.kind.Kind) }

func (s *scenario) randomTarget() string {
	load := oneOf(s, workloads...)
	return oneOf(s, everything, everything, wholeGroup, wholeVersion, ofKind(load), ofKind(load), everything+", controller: "+load.name())
}

// randomPolicy adds one that begins within that time, and is edited once.
func (s *scenario) randomPolicy(within time.Duration) {
	target, settings := s.randomTarget(), objectSettings
	switch s.random.IntN(8) {
	case 0, 1:
		target += oneOf(s, inNamespace, withLabel)
	case 2, 3:
	case 4:
		settings = backoffSettings
	default:
		settings = otherSettings
	}
	from := between(s.random, 0, within)
	lasts := between(s.random, time.Minute, 15*time.Minute)
	edit := s.policy(from, from+lasts, target, oneOf(s, settings...))
	edit(from+lasts/2, oneOf(s, settings...))
}

// freeze pauses, and then restarts the operator while policies are hard to read.
func (s *scenario) freeze() time.Duration {
	s.policy(0, 9*time.Minute, everything+oneOf(s, "", inNamespace, withLabel, withLabel), "paused: true")
	s.apiFault(4*time.Minute, 4*time.Minute+oneOf(s, 15*time.Second, 30*time.Second, 100*time.Second, 200*time.Second), oneOf(s, apiFaults...))
	s.restart(4 * time.Minute)
	return 10 * time.Minute
}

// failingService has every secret fail under a backoff, which goes while they still do.
func (s *scenario) failingService() time.Duration {
	edit := s.policy(0, 3*time.Minute, oneOf(s, everything, ofKind(secrets)), "backoff: {baseDelay: 1s, maxDelay: 2s}")
	edit(time.Minute, oneOf(s, backoffSettings...))
	s.serviceDown(10*time.Second, 4*time.Minute, secrets)
	return 20 * time.Minute
}

func (s *scenario) timeouts() time.Duration {
	edit := s.policy(0, 20*time.Minute, oneOf(s, everything, ofKind(certificates)), "reconcileTimeout: 1m")
	edit(10*time.Minute, "reconcileTimeout: "+oneOf(s, "10s", "2m"))
	return 20 * time.Minute
}

func (s *scenario) polls() time.Duration {
	s.policy(0, 25*time.Minute, everything, "polling: "+oneOf(s, "{interval: 10m}", "{jitterPercent: 50}", "{interval: 2m, jitterPercent: 10}"))
	s.serviceDown(12*time.Minute, 18*time.Minute, releases)
	return 25 * time.Minute
}

// apiTrouble has a limit in force, and an edit of it waiting, while the API server fails.
func (s *scenario) apiTrouble() time.Duration {
	edit := s.policy(0, 7*time.Minute, s.randomTarget(), oneOf(s, objectSettings...))
	s.apiFault(time.Minute, 4*time.Minute, oneOf(s, apiFaults...))
	edit(2*time.Minute, oneOf(s, objectSettings...))
	return 7 * time.Minute
}

func (s *scenario) badPolicy() time.Duration {
	edit := s.policy(0, 6*time.Minute, s.randomTarget(), oneOf(s, objectSettings...))
	edit(time.Minute, invalidSetting)
	s.restart(4 * time.Minute)
	return 6 * time.Minute
}

func (s *scenario) raise() time.Duration {
	s.policy(0, 12*time.Minute, everything, "maxConcurrentReconciles: 10")
	s.policy(6*time.Minute, 12*time.Minute, ofKind(backups), "maxConcurrentReconciles: 3")
	return 12 * time.Minute
}

func (s *scenario) twoBudgets() time.Duration {
	return s.twoLimits(wholeGroup, wholeVersion, "budget: {maxConcurrentReconciles: 1}")
}

func (s *scenario) twoSelections() time.Duration {
	return s.twoLimits(ofKind(builds)+inNamespace, ofKind(builds)+withLabel, "maxConcurrentReconciles: 1")
}

// twoLimits puts some keys under two limits, and keeps each full with other slow work.
func (s *scenario) twoLimits(oneTarget, otherTarget, settings string) time.Duration {
	longWork := oneOf(s, 70*time.Second, 70*time.Second, 70*time.Second, 5*time.Minute)
	length := 10*time.Minute + (mostTurns+10)*longWork
	s.add(0, "long work takes "+longWork.String(), func(w *world) { w.longWork = longWork })
	s.add(length-time.Second, "long work takes 10m", func(w *world) { w.longWork = 10 * time.Minute })
	s.policy(0, length, oneTarget, settings)
	s.policy(0, length, otherTarget, settings)
	return length
}

// throttling has a service ask for a day's rest. Other incidents go on meanwhile.
func (s *scenario) throttling() time.Duration {
	s.serviceDown(0, time.Minute, certificates)
	return 5 * time.Minute
}
