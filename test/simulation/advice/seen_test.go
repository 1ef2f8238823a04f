package advice_test

import (
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/testrig/simservice"
	"github.com/sluice/sluice/pkg/sluice"
)

var (
	nothing = ptr.To("")

	anEditASecond = group{count: 200, edits: 1, work: takes(100 * ms)}
	// failingHealthChecks hold a worker for five minutes each, as those of a Kustomization can.
	failingHealthChecks = group{count: 20, namespace: "shop", work: hidesFailureAfter(5 * minute), retry: 10 * second, notReady: true, role: broken}
	// collapsing works off even the calls that have timed out, as an admission webhook does.
	collapsing = service{simservice.WithTimeout(10*second, simservice.Queueing), 500 * ms, 4}
)

// endless are objects that ask for their next reconcile at once.
func endless(count int, w work) group {
	return group{count: count, every: ms, work: w}
}

// seen are the scenes that the rules were made on.
var seen = []scene{
	{
		name: "a few peers are unreachable", workers: 10, maxBackoff: second,
		groups: []group{{count: 40, work: failsAfter(2 * second), role: broken}, anEditASecond},
		says:   "The same objects fail", fixes: []string{"backoff: {retryRate: {count: 1}}"},
	},
	{
		name: "every object fails its first try", workers: 10,
		groups: []group{{count: 600, every: minute, work: atFirst(1, failsAfter(2*second), takes(2*second))}},
	},
	{
		name: "every object is busy at first", workers: 10,
		groups: []group{{count: 600, every: minute, work: atFirst(1, steps(takes(2*second), returns(sluice.Busy(errFailed))), takes(2*second))}},
	},
	{
		name: "one long healthy reconcile", workers: 1,
		groups: []group{{count: 1, work: takes(55 * second), every: 10 * second}, {count: 5, work: takes(50 * ms), every: 10 * second}},
		ends:   ptr.To("maxConcurrentReconciles=2"),
	},
	{
		name: "a timeout that no reconcile meets", workers: 10, policy: "reconcileTimeout: 1s", maxBackoff: 10 * second,
		groups: []group{{count: 100, work: takes(1500 * ms), every: 30 * second}},
		says:   "reconcileTimeout (cpolicy/git) cancelled", ends: ptr.To("reconcileTimeout=4s"), fixes: []string{"reconcileTimeout: 1m"},
	},
	{
		name: "one namespace fails its health checks", workers: 16,
		groups: []group{failingHealthChecks, {count: 180, work: takes(500 * ms), every: minute, from: second}},
		says:   "Namespace shop has 16", last: "Leave the budget", fixes: []string{"budget: {scope: Tenant, maxConcurrentReconciles: 4}"},
	},
	{
		name: "the same under a tenant budget", workers: 16, policy: "budget: {scope: Tenant, maxConcurrentReconciles: 4}",
		groups: []group{failingHealthChecks, {count: 180, work: takes(500 * ms), every: minute, from: second}},
		last:   "Leave the budget, and look at the objects in shop", ends: nothing,
	},
	{
		name: "no object is ready", workers: 4,
		groups: []group{{count: 200, work: steps(takes(100*ms), returns(errNotYet)), retry: 30 * second, notReady: true, role: broken}, anEditASecond},
		last:   "found their object not ready", ends: nothing,
	},
	{
		name: "200 objects, every minute, 2.5 s each", workers: 4,
		groups: []group{{count: 200, work: takes(2500 * ms), every: minute}},
		says:   "needs about 10", ends: ptr.To("maxConcurrentReconciles=1[01]"),
	},
	{
		name: "workers wait for a service, and come free by themselves", workers: 4, ceiling: 4, policy: "reconcileTimeout: 20s",
		groups: []group{{count: 200, edits: 2, work: steps(blockedUntil(3*minute), takes(100*ms))}},
		says:   "ignores its context", ends: nothing,
	},
	{
		name: "one worker, and edits for six", workers: 1,
		groups: []group{{count: 500, edits: 6, work: takes(second)}},
	},
	{
		name: "a service that queues beyond 12", workers: 4, service: service{simservice.Queueing, 2 * second, 12},
		groups: []group{endless(500, callsService)}, last: "More workers would not help",
	},
	{
		name: "128 workers overload a webhook", workers: 128, service: collapsing, maxBackoff: 5 * second,
		groups: []group{endless(500, callsService)}, says: "So they overload something",
	},
	{
		name: "someone raised the limit into overload", workers: 8, service: collapsing, maxBackoff: 5 * second, mistake: "maxConcurrentReconciles: 128",
		groups: []group{endless(500, callsService)}, says: "Undo the last change", ends: ptr.To("maxConcurrentReconciles=8"),
	},
	{
		name: "the client's QPS", workers: 8, qps: 1,
		groups: []group{{count: 100, work: steps(callsAPI, takes(500*ms)), every: 30 * second}},
		says:   "API client's QPS", fixes: []string{"apiRateLimit: {count: 100}"},
	},
	{
		name: "someone lowered apiRateLimit", workers: 2, mistake: "apiRateLimit: {count: 1}",
		groups: []group{{count: 150, work: steps(callsAPI, takes(500*ms)), every: 45 * second}},
		says:   "Undo the last change", fixes: []string{"apiRateLimit: {count: 100}"},
	},
	{
		name: "a rateLimit under the need", workers: 8, policy: "rateLimit: {count: 1}",
		groups: []group{{count: 300, edits: 3, work: takes(200 * ms)}},
		says:   "Its rateLimit", fixes: []string{"rateLimit: {count: 100}"},
	},
	{
		name: "polls fill the ceiling", workers: 2, ceiling: 2,
		groups: []group{{count: 200, work: takes(second), every: 20 * second, role: flooding}, {count: 50, edits: 0.5, work: takes(100 * ms)}},
		says:   "WithCeiling", fixes: []string{"polling: {}"},
	},
	{
		name: "eight objects hang for good", workers: 4,
		groups: []group{{count: 8, work: hangs, role: broken}, anEditASecond},
		says:   "seem to hang", fixes: []string{"reconcileTimeout: 5s"},
	},
	{
		name: "a hang now and then, at the ceiling", workers: 2, ceiling: 2, length: 45 * minute,
		groups: []group{{count: 100, edits: 0.5, work: sometimes(0.01, hangs, takes(100*ms))}},
		says:   "Cancel and retry", fixes: []string{"reconcileTimeout: 5s"},
	},
	{
		name: "too few async slots", workers: 4, policy: "maxInFlightAsync: 5",
		groups: []group{{count: 300, edits: 1, work: asynchronously(takes(15 * second))}},
		says:   "async calls", fixes: []string{"maxInFlightAsync: 100"},
	},
	{
		name: "a service throttles", workers: 32, service: service{simservice.Refusing(10 * ms), second, 6},
		groups: []group{endless(200, throttledBy(callsService, 5*second))},
		says:   "asked it to wait", fixes: []string{"adaptive: {}"},
	},
	{
		name: "an outage of four minutes", workers: 10, maxBackoff: 30 * second,
		groups: []group{{count: 200, every: 30 * second, work: between(minute, 5*minute, failsAfter(5*second), takes(second))}},
		says:   "Nothing shows whether the load",
	},
	{
		name: "one namespace floods with healthy work", workers: 4,
		groups: []group{{count: 5000, namespace: "batch", work: takes(second), role: flooding}, anEditASecond},
		says:   "Namespace batch", fixes: []string{"tenancy: {by: Namespace}"},
	},
	{
		name: "a budget under the need", workers: 32, policy: "budget: {maxConcurrentReconciles: 2}",
		groups: []group{{count: 300, edits: 3, work: takes(2 * second)}},
		says:   "A budget for reconciles", fixes: []string{"budget: {maxConcurrentReconciles: 32}"},
	},
	{
		name: "unreachable peers, and too few workers", workers: 4, maxBackoff: second,
		groups: []group{{count: 30, work: failsAfter(3 * second), role: broken}, {count: 300, edits: 4, work: takes(2 * second)}},
	},
	{
		name: "a service that refuses beyond 20", workers: 3, service: service{simservice.Refusing(50 * ms), 2 * second, 20}, maxBackoff: 10 * second,
		groups: []group{endless(400, callsService)}, fixes: []string{"maxConcurrentReconciles: 20"},
		says: "seem to overload something", last: "They succeed now",
	},
	{
		name: "a service that thrashes beyond 10", workers: 2, maxBackoff: 10 * second,
		service: service{simservice.WithTimeout(15*second, simservice.Slowing(func(load float64) float64 { return max(1, load*load) })), 2 * second, 10},
		groups:  []group{endless(400, callsService)}, fixes: []string{"maxConcurrentReconciles: 10"},
	},
	{
		name: "two namespaces flood a service that queues", workers: 10, service: service{simservice.Queueing, second, 8},
		groups: []group{
			{count: 400, namespace: "ci", every: ms, work: callsService, role: flooding},
			{count: 300, namespace: "preview", every: ms, work: callsService, role: flooding},
			{count: 100, edits: 0.5, work: callsService},
		},
		fixes: []string{"tenancy: {by: Namespace}"},
	},
}
