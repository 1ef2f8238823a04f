package schema_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/policy"
)

// manifestOf completes a spec's fields, adding a target or a setting if they are only the other.
func manifestOf(fields string) string {
	switch {
	case !strings.HasPrefix(fields, "target:"):
		fields = "target: {group: apps, kind: Deployment}, " + fields
	case !strings.Contains(fields, "},"):
		fields += ", paused: true"
	}
	return policyHeader + "spec: {" + strings.TrimSuffix(fields, ",") + "}\n"
}

// expectRefusal checks that one line of kubectl's answer names the field, and then the fix.
func expectRefusal(ctx SpecContext, fields, field, fix string) {
	GinkgoHelper()
	output, err := dryRun(ctx, manifestOf(fields))
	Expect(err).To(HaveOccurred())
	Expect(output).To(MatchRegexp(regexp.QuoteMeta(field) + `[:"].*` + regexp.QuoteMeta(fix)))
	Expect(output).NotTo(ContainSubstring("evaluating rule"), "a rule failed to run, so its message may not apply")
}

func describe(fields string, _ ...string) string { return fields }

const (
	stopFix     = "to stop all work, set paused: true"
	liftFix     = "to lift the limit, remove it, or list it under unset"
	periodFix   = "700 a week is count: 100, per: 24h"
	durationFix = "such as 500ms, 30s, 5m or 1h30m"
	groupFix    = "write the API group alone"
	kindFix     = "write one kind as a manifest spells it"
)

var _ = DescribeTable("The schema and the library both refuse",
	func(ctx SpecContext, fields, field, fix string) {
		expectRefusal(ctx, fields, field, fix)
		_, err := policy.Decode(parse(manifestOf(fields)))
		Expect(err).To(MatchError(ContainSubstring(field[strings.LastIndex(field, ".")+1:])))
	},
	describe,
	Entry(nil, "maxConcurrentReconciles: 0", "spec.maxConcurrentReconciles", stopFix),
	Entry(nil, "maxConcurrentReconciles: -1", "spec.maxConcurrentReconciles", liftFix),
	Entry(nil, "maxConcurrentReconciles: 10001", "spec.maxConcurrentReconciles", liftFix),
	Entry(nil, "maxConcurrentReconciles: 4294967297", "spec.maxConcurrentReconciles", ""),
	Entry(nil, "maxConcurrentReconciles: '8'", "spec.maxConcurrentReconciles", "must be of type integer"),
	Entry(nil, "maxConcurrentReconciles: 1.5", "spec.maxConcurrentReconciles", "must be of type integer"),
	Entry(nil, "maxInFlightAsync: 0", "spec.maxInFlightAsync", stopFix),
	Entry(nil, "maxInFlightAsync: 10001", "spec.maxInFlightAsync", liftFix),
	Entry(nil, "paused: 'true'", "spec.paused", "must be of type boolean"),

	Entry(nil, "minInterval: 3d", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: 5", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: '5'", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: 0", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: ''", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: -1s", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: 5 s", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: PT5S", "spec.minInterval", durationFix),
	Entry(nil, "minInterval: 24h1ns", "spec.minInterval", durationFix),

	Entry(nil, "async: {timeout: 3d}", "spec.async.timeout", durationFix),
	Entry(nil, "async: {timeout: 0s}", "spec.async.timeout", "unset: [async.timeout]"),
	Entry(nil, "async: {timeout: 0.1ns}", "spec.async.timeout", "above zero"),
	Entry(nil, "async: {whenFull: Drop}", "spec.async.whenFull", `"Park", "HoldQueue"`),

	Entry(nil, "backoff: {baseDelay: 1s, maxDelay: 3d}", "spec.backoff.maxDelay", durationFix),
	Entry(nil, "backoff: {baseDelay: 5, maxDelay: 1m}", "spec.backoff.baseDelay", durationFix),
	Entry(nil, "backoff: {baseDelay: 5mss, maxDelay: 1m}", "spec.backoff.baseDelay", durationFix),
	Entry(nil, "backoff: {baseDelay: 2m, maxDelay: 90s}", "spec.backoff.baseDelay", "lower baseDelay or raise maxDelay"),
	Entry(nil, "backoff: {baseDelay: 1s}", "spec.backoff.maxDelay", "such as maxDelay: 5m"),
	Entry(nil, "backoff: {baseDelay: 0s, maxDelay: 1m}", "spec.backoff.baseDelay", "above zero, such as 1s"),
	Entry(nil, "backoff: {maxDelay: 0m0s}", "spec.backoff.maxDelay", "above zero, such as 5m"),
	Entry(nil, "backoff: {jitterPercent: 101}", "spec.backoff.jitterPercent", "from 0 to 100"),
	Entry(nil, "backoff: {jitterPercent: -1}", "spec.backoff.jitterPercent", "from 0 to 100"),
	Entry(nil, "backoff: {quietRetries: -1}", "spec.backoff.quietRetries", "from 0 to 10000"),
	Entry(nil, "backoff: {quietRetries: 10001}", "spec.backoff.quietRetries", "from 0 to 10000"),
	Entry(nil, "backoff: {interruptedBy: Never}", "spec.backoff.interruptedBy", `"AnyEvent", "SpecChange"`),

	Entry(nil, "debounce: {quietPeriod: 2s, maxWait: 1s}", "spec.debounce.maxWait", "raise maxWait, or remove it"),
	Entry(nil, "debounce: {quietPeriod: 2, maxWait: 1m}", "spec.debounce.quietPeriod", durationFix),
	Entry(nil, "debounce: {quietPeriod: 2s, maxWait: 1.m}", "spec.debounce.maxWait", durationFix),
	Entry(nil, "debounce: {quietPeriod: 2s, maxWait: 1hs}", "spec.debounce.maxWait", durationFix),
	Entry(nil, "debounce: {maxWait: 1s}", "spec.debounce.quietPeriod", "Required value"),
	Entry(nil, "rateLimit: {count: 0}", "spec.rateLimit.count", stopFix),
	Entry(nil, "rateLimit: {count: -1}", "spec.rateLimit.count", liftFix),
	Entry(nil, "rateLimit: {count: 700, per: 168h}", "spec.rateLimit.per", periodFix),
	Entry(nil, "rateLimit: {count: 700, per: 7d}", "spec.rateLimit.per", periodFix),
	Entry(nil, "rateLimit: {count: 1000001}", "spec.rateLimit.count", "from 1 to 1000000"),
	Entry(nil, "rateLimit: {count: 1, per: 0s}", "spec.rateLimit.per", "above zero and of at most 24h, such as 1s or 1m"),
	Entry(nil, "rateLimit: {count: 1, per: s}", "spec.rateLimit.per", durationFix),
	Entry(nil, "rateLimit: {count: 1, burst: 0}", "spec.rateLimit.burst", "from 1 to 1000000"),
	Entry(nil, "rateLimit: {per: 1s}", "spec.rateLimit.count", "Required value"),
	Entry(nil, "apiRateLimit: {count: 0}", "spec.apiRateLimit.count", stopFix),
	Entry(nil, "adaptive: {minConcurrency: 0}", "spec.adaptive.minConcurrency", "from 1 to 10000"),

	Entry(nil, "autoConcurrency: {min: 2}", "spec.autoConcurrency.max", "Required value"),
	Entry(nil, "autoConcurrency: {max: 10001}", "spec.autoConcurrency.max", "from 1 to 10000"),
	Entry(nil, "autoConcurrency: {min: 5, max: 4}", "spec.autoConcurrency.min", "lower min or raise max"),
	Entry(nil, "maxConcurrentReconciles: 2, autoConcurrency: {max: 4}", "spec.autoConcurrency", "remove one of the two"),
	Entry(nil, "reconcileTimeout: 0s", "spec.reconcileTimeout", "unset: [reconcileTimeout]"),
	Entry(nil, "polling: {interval: 0s}", "spec.polling.interval", "above zero, such as 10m"),
	Entry(nil, "polling: {jitterPercent: 101}", "spec.polling.jitterPercent", "from 0 to 100"),
	Entry(nil, "polling: {threshold: 10}", "spec.polling.threshold", durationFix),
	Entry(nil, "backoff: {retryRate: {count: 0}}", "spec.backoff.retryRate.count", stopFix),
	Entry(nil, "backoff: {maxRetryAfter: 0s}", "spec.backoff.maxRetryAfter", "above zero, such as 10m"),

	Entry(nil, "tenancy: {by: Team}", "spec.tenancy.by", `"Namespace", "Label", "Operator"`),
	Entry(nil, "tenancy: {label: team}", "spec.tenancy.by", "Required value"),
	Entry(nil, "tenancy: {by: Label}", "spec.tenancy.label", "{by: Label, label: team}"),
	Entry(nil, "tenancy: {by: Namespace, label: team}", "spec.tenancy.label", "{by: Label, label: team}"),
	Entry(nil, "budget: {scope: Node, maxInFlightAsync: 1}", "spec.budget.scope", `"Process", "Tenant", "Cluster"`),
	Entry(nil, "budget: {maxConcurrentReconciles: 0}", "spec.budget.maxConcurrentReconciles", stopFix),
	Entry(nil, "budget: {maxInFlightAsync: 10001}", "spec.budget.maxInFlightAsync", liftFix),
	Entry(nil, "budget: {rateLimit: {count: 1, per: 0s}}", "spec.budget.rateLimit.per", "above zero"),

	Entry(nil, "target: {group: apps/v1, kind: Deployment}", "spec.target.group", "a version goes in target.version"),
	Entry(nil, "target: {group: Apps, kind: Deployment}", "spec.target.group", groupFix),
	Entry(nil, "target: {group: 's3.*', kind: Bucket}", "spec.target.group", groupFix),
	Entry(nil, "target: {group: '*example.com', kind: Bucket}", "spec.target.group", groupFix),
	Entry(nil, "target: {group: apps}", "spec.target.kind", "Required value"),
	Entry(nil, "target: {kind: ''}", "spec.target.kind", kindFix),
	Entry(nil, "target: {kind: deployments.apps}", "spec.target.kind", kindFix),
	Entry(nil, "target: {kind: 'Pod,Secret'}", "spec.target.kind", kindFix),
	Entry(nil, "target: {kind: 'Bucket*'}", "spec.target.kind", kindFix),
	Entry(nil, "target: {kind: Deployment, version: apps/v1}", "spec.target.version", "write the version alone"),
	Entry(nil, "target: {kind: Pod, version: '*'}", "spec.target.version", "remove it to match any"),
	Entry(nil, "target: {kind: Pod, namespace: a}", "spec.target.namespace", ""),
	Entry(nil, "target: {kind: Pod, operatorNamespace: '*'}", "spec.target.operatorNamespace", "remove operatorNamespace to match any"),
)

var _ = It("refuses a duration that overflows", func(ctx SpecContext) {
	_, err := dryRun(ctx, manifestOf("minInterval: 9999999999h"))
	Expect(err).To(MatchError(MatchRegexp("spec.minInterval: .*" + durationFix)))
})

// These are mistakes, but cannot harm a host. The library lets them by, since a policy written for
// a later version, with the settings that this one lacks taken out, can look the same.
var _ = DescribeTable("The schema alone refuses",
	func(ctx SpecContext, fields, field, fix string) {
		expectRefusal(ctx, fields, field, fix)
		Expect(policy.Decode(parse(manifestOf(fields)))).NotTo(BeNil())
	},
	describe,
	Entry("no setting at all", "target: {kind: Pod},", "spec", "add a setting, such as maxConcurrentReconciles: 8"),
	Entry(nil, "priority: 5", "spec", "add a setting"),
	Entry(nil, "maxConcurrentReconciles: null", "spec", "add a setting"),
	Entry(nil, "unset: []", "spec", "add a setting"),
	Entry(nil, "async: {}", "spec.async", "set timeout or whenFull"),
	Entry(nil, "backoff: {}", "spec.backoff", "such as maxDelay: 1m"),
	Entry(nil, "budget: {scope: Cluster}", "spec.budget", "set maxConcurrentReconciles, maxInFlightAsync or rateLimit"),
	Entry(nil, "maxConcurentReconciles: 8", "spec.maxConcurentReconciles", ""),
	Entry(nil, "unset: [ratelimit]", "spec.unset[0]", `"rateLimit"`),
	Entry(nil, "unset: [paused, paused]", "spec.unset[1]", "Duplicate value"),
	Entry(nil, "paused: true, unset: [paused]", "spec.unset", "remove it from one of the two places"),
	Entry(nil, "backoff: {maxDelay: 1m}, unset: [backoff.maxDelay]", "spec.unset", "remove it from one of the two places"),
	Entry(nil, "maxConcurrentReconciles: 4, adaptive: {minConcurrency: 5}", "spec.adaptive.minConcurrency", "lower it, or raise the limit"),
	Entry(nil, "maxInFlightAsync: 4, adaptive: {minConcurrency: 5}", "spec.adaptive.minConcurrency", "lower it, or raise the limit"),
	Entry(nil, "tenancy: {by: Label, label: team=a}", "spec.tenancy.label", "write a label's key alone"),
	Entry(nil, "target: {kind: Pod, operator: '*'}", "spec.target.operator", "remove operator to match any"),
	Entry(nil, "target: {kind: Pod, controller: '*'}", "spec.target.controller", "remove controller to match any"),
)

var _ = DescribeTable("The schema refuses an expiresAt that Go's clients could not read",
	func(ctx SpecContext, text string) {
		fields := "paused: true, expiresAt: '" + text + "'"
		expectRefusal(ctx, fields, "spec.expiresAt", "")
		Expect(policy.Decode(parse(manifestOf(fields)))).Error().To(HaveOccurred())
	},
	describe,
	Entry(nil, "30m"),
	Entry(nil, "2027-01-01"),
	Entry(nil, "2027-01-01T00:00:00"),
	Entry(nil, "2027-01-01t00:00:00z"),
	Entry(nil, "2027-02-30T00:00:00Z"),
	Entry(nil, "2027-01-01T24:00:00Z"),
)

var _ = DescribeTable("The schema and the library both accept",
	func(ctx SpecContext, fields string) {
		Expect(dryRun(ctx, manifestOf(fields))).To(ContainSubstring("created"))
		Expect(policy.Decode(parse(manifestOf(fields)))).To(HaveField("Unknown", BeEmpty()))
	},
	describe,
	Entry(nil, "maxConcurrentReconciles: 1, maxInFlightAsync: 10000"),
	Entry(nil, "maxConcurrentReconciles: 10000, maxInFlightAsync: 1"),
	Entry(nil, "paused: false"),
	Entry(nil, "minInterval: 0s"),
	Entry(nil, "debounce: {quietPeriod: 0s}"),
	Entry(nil, "adaptive: {}"),
	Entry(nil, "polling: {}"),
	Entry(nil, "unset: [budget]"),
	Entry(nil, "minInterval: 500µs, async: {timeout: 24h}, debounce: {quietPeriod: 1.5s, maxWait: 1h30m}"),
	Entry(nil, "minInterval: 86400000000000ns, async: {timeout: 1ns}, backoff: {maxDelay: 23h59m59.999999999s}"),
	Entry(nil, "backoff: {baseDelay: 60s, maxDelay: 1m0s, jitterPercent: 100, quietRetries: 0}"),
	Entry(nil, "debounce: {quietPeriod: 1s, maxWait: 1000ms}"),
	Entry(nil, "backoff: {jitterPercent: 0}, unset: [backoff]"),
	Entry(nil, "rateLimit: {count: 1000000, burst: 1, per: 24h}"),
	Entry(nil, "maxConcurrentReconciles: 4, adaptive: {minConcurrency: 4}"),
	Entry(nil, "paused: true, priority: -5, expiresAt: '2027-01-01T09:00:00.5+09:00'"),
	Entry(nil, "target: {kind: Pod}"),
	Entry(nil, "target: {group: '', kind: Pod, version: ''}"),
	Entry(nil, "target: {group: '*', kind: '*'}"),
	Entry(nil, "target: {group: '*.aws.upbound.io', kind: VPC, controller: 'managed/ec2.aws.upbound.io/v1beta1, kind=vpc'}"),
)

var _ = It("The help of count says how to write half a start a second", func(ctx SpecContext) {
	expectRefusal(ctx, "rateLimit: {count: 0.5}", "spec.rateLimit.count", "must be of type integer")
	// A new CRD takes a moment to reach the OpenAPI document.
	Eventually(func() (string, error) { return plane.Kubectl(ctx, "", "explain", "cpolicy.spec.rateLimit.count") }, "1m").
		Should(MatchRegexp(`count:\s+1,\s+per:\s+2s`))
})
