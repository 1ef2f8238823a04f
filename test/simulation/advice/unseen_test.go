package advice_test

import (
	"github.com/sluice/sluice/internal/testrig/simservice"
)

// unseen were written after the rules, and no rule was changed for them. If you change one for such a
// scene, move it to seen and write another.
var unseen = []scene{
	{
		name: "hung objects, and the client's QPS", workers: 6, qps: 2,
		groups: []group{{count: 5, work: hangs, role: broken}, {count: 400, edits: 3, work: steps(callsAPI, takes(300*ms))}},
		fixes:  []string{"maxConcurrentReconciles: 32, apiRateLimit: {count: 50}"},
	},
	{
		name: "one namespace's objects fail slowly", workers: 8, maxBackoff: 10 * second,
		groups: []group{{count: 60, namespace: "lab", work: failsAfter(20 * second), role: broken}, {count: 300, edits: 2, work: takes(700 * ms)}},
		fixes:  []string{"budget: {scope: Tenant, maxConcurrentReconciles: 2}", "backoff: {retryRate: {count: 1, per: 20s}}"},
	},
	{
		name: "long healthy work in one namespace", workers: 6, length: 30 * minute,
		groups: []group{
			{count: 12, namespace: "infra", work: takes(4 * minute), every: minute, role: flooding},
			{count: 100, edits: 0.5, work: takes(second)},
		},
		fixes: []string{"budget: {scope: Tenant, maxConcurrentReconciles: 4}"},
	},
	{
		name: "every reconcile takes three minutes", workers: 3, length: 60 * minute,
		groups: []group{{count: 60, work: takes(3 * minute), every: 10 * minute}},
	},
	{
		name: "a timeout that the largest objects miss", workers: 5, policy: "reconcileTimeout: 10s", maxBackoff: 20 * second,
		groups: []group{{count: 4, work: takes(25 * second), every: minute}, {count: 200, edits: 2, work: takes(400 * ms)}},
		fixes:  []string{"reconcileTimeout: 1m", "reconcileTimeout: 1m, maxConcurrentReconciles: 16"},
	},
	{
		name: "objects that are not ready, slow to check, and edits", workers: 3,
		groups: []group{
			{count: 120, work: steps(takes(1500*ms), returns(errNotYet)), retry: 15 * second, notReady: true, role: broken},
			{count: 200, edits: 1.5, work: takes(600 * ms)},
		},
		fixes: []string{"backoff: {retryRate: {count: 1, per: 2s}}"},
	},
	{
		name: "new objects take four steps to become ready", workers: 2,
		groups: []group{{count: 600, edits: 1, work: atFirst(3, steps(takes(second), returns(errNotYet)), takes(second)), retry: 5 * second, notReady: true}},
	},
	{
		name: "an outage begins just after a rise", workers: 2, maxBackoff: 20 * second,
		groups: []group{{count: 250, every: 40 * second, work: between(50*second, 4*minute, failsAfter(3*second), takes(1200*ms))}},
	},
	{
		name: "a rateLimit, and broken objects that use it up", workers: 8, policy: "rateLimit: {count: 4}", maxBackoff: 2 * second,
		groups: []group{{count: 80, work: failsAfter(20 * ms), role: broken}, {count: 200, edits: 2, work: takes(200 * ms)}},
		fixes:  []string{"backoff: {retryRate: {count: 1}}", "rateLimit: {count: 100}"},
	},
	{
		name: "someone cut the limit, and times are uneven", workers: 12, mistake: "maxConcurrentReconciles: 2",
		groups: []group{{count: 300, every: 45 * second, work: drawn(simservice.LogUniform(50*ms, 8*second))}},
	},
	{
		name: "a fifth of the tries fail, and there are too few workers", workers: 5,
		groups: []group{{count: 800, edits: 7, work: sometimes(0.2, failsAfter(4*second), takes(1500*ms))}},
	},
	{
		name: "a service that works off timed-out calls, met with too few workers", workers: 2, maxBackoff: 10 * second,
		service: service{simservice.WithTimeout(6*second, simservice.Queueing), 1500 * ms, 7},
		groups:  []group{endless(300, callsService)},
	},
	{
		name: "a service that grants six calls a second, and polls", workers: 3, service: service{simservice.RateBound(second, 5), 2 * second, 6},
		groups: []group{{count: 500, every: minute, work: callsService}},
	},
	{
		name: "one namespace hangs under a ceiling, later on", workers: 8, ceiling: 12, length: 18 * minute,
		groups: []group{
			{count: 30, namespace: "edge", from: 100 * second, work: failsAfter(2 * minute), role: broken},
			{count: 150, edits: 1, work: takes(1500 * ms)},
		},
		fixes: []string{"budget: {scope: Tenant, maxConcurrentReconciles: 4}"},
	},
	{
		name: "someone set a timeout under the usual time, during a backlog", workers: 6, mistake: "reconcileTimeout: 2s", maxBackoff: 15 * second,
		groups: []group{{count: 400, every: 90 * second, work: drawn(simservice.Uniform(second, 6*second))}},
		fixes:  []string{"reconcileTimeout: 1m, maxConcurrentReconciles: 32"},
	},
}
