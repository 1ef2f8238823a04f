package policy_test

import (
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// pathsOf lists the settings in a struct, with the fields of the blocks that are inherited one by one.
func pathsOf(prefix string, block reflect.Type) []v1alpha1.Setting {
	var paths []v1alpha1.Setting
	for _, field := range reflect.VisibleFields(block) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if path := v1alpha1.Setting(prefix + name); path == v1alpha1.SettingAsync || path == v1alpha1.SettingBackoff {
			paths = append(paths, pathsOf(name+".", field.Type.Elem())...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

// A field that the table lacks would be accepted and then ignored.
func TestEveryFieldOfLimitsHasARow(t *testing.T) {
	var rows []v1alpha1.Setting
	for _, setting := range policy.Settings {
		rows = append(rows, setting.Name)
	}
	NewWithT(t).Expect(rows).To(Equal(pathsOf("", reflect.TypeFor[v1alpha1.Limits]())))
}

// written gives each setting's Example as a policy has it, and as the plugin prints it.
var written = map[v1alpha1.Setting]struct{ spec, spelled string }{
	"paused":                  {"paused: true", "true"},
	"maxConcurrentReconciles": {"maxConcurrentReconciles: 8", "8"},
	"autoConcurrency":         {"autoConcurrency: {min: 4, max: 64}", "4 to 64"},
	"maxInFlightAsync":        {"maxInFlightAsync: 9", "9"},
	"reconcileTimeout":        {"reconcileTimeout: 2m", "2m"},
	"async.timeout":           {"async: {timeout: 1h}", "1h"},
	"async.whenFull":          {"async: {whenFull: HoldQueue}", "HoldQueue"},
	"backoff.baseDelay":       {"backoff: {baseDelay: 500ms}", "500ms"},
	"backoff.maxDelay":        {"backoff: {maxDelay: 1m}", "1m"},
	"backoff.jitterPercent":   {"backoff: {jitterPercent: 7}", "7"},
	"backoff.quietRetries":    {"backoff: {quietRetries: 0}", "0"},
	"backoff.quietConflicts":  {"backoff: {quietConflicts: true}", "true"},
	"backoff.interruptedBy":   {"backoff: {interruptedBy: SpecChange}", "SpecChange"},
	"backoff.retryRate":       {"backoff: {retryRate: {count: 10, burst: 100}}", "10 per 1s, burst 100"},
	"backoff.maxRetryAfter":   {"backoff: {maxRetryAfter: 10m}", "10m"},
	"debounce":                {"debounce: {quietPeriod: 1s, maxWait: 2s}", "1s, at most 2s"},
	"minInterval":             {"minInterval: 3s", "3s"},
	"polling":                 {"polling: {interval: 5m, jitterPercent: 10, threshold: 30s}", "on, every 5m, jitter 10%, threshold 30s"},
	"rateLimit":               {"rateLimit: {count: 30, per: 1m}", "30 per 1m"},
	"apiRateLimit":            {"apiRateLimit: {count: 25}", "25 per 1s"},
	"adaptive":                {"adaptive: {minConcurrency: 2}", "on, at least 2"},
	"tenancy":                 {"tenancy: {by: Label, label: team}", "by Label team"},
}

func TestEachRowReadsSpellsAndResolvesItsOwnField(t *testing.T) {
	for _, setting := range policy.Settings {
		g, example := NewWithT(t), written[setting.Name]
		g.Expect(example).NotTo(BeZero(), "add %s to this test", setting.Name)
		p := parse("p", `target: {group: "*", kind: "*"}, `+example.spec)
		var parsed v1alpha1.Limits
		g.Expect(setting.Parse(&parsed, setting.Example)).To(Succeed())
		g.Expect(parsed).To(Equal(p.Spec.Limits))
		g.Expect(policy.Values(&p.Spec.Limits)).To(ConsistOf(policy.Value{Setting: setting.Name, Text: example.spelled}))
		g.Expect(resolve(&policy.Controller{}, p).Limits).To(Equal(p.Spec.Limits))
	}
}

func gaugesOf(limits v1alpha1.Limits) map[string]float64 {
	values := map[string]float64{}
	for _, gauge := range policy.Gauges(&limits) {
		values[gauge.Name] = gauge.Value
	}
	return values
}

func TestLimitsKeepTheirSeries(t *testing.T) {
	g := NewWithT(t)
	var all v1alpha1.Limits
	for _, setting := range policy.Settings {
		g.Expect(setting.Parse(&all, setting.Example)).To(Succeed())
	}
	g.Expect(gaugesOf(all)).To(Equal(map[string]float64{
		"max_concurrent_reconciles": 8, "auto_concurrency_min": 4, "auto_concurrency_max": 64, "max_in_flight_async": 9,
		"reconcile_timeout_seconds": 120, "async_timeout_seconds": 3600,
		"backoff_base_delay_seconds": 0.5, "backoff_max_delay_seconds": 60, "backoff_jitter_percent": 7, "backoff_quiet_retries": 0,
		"backoff_retry_rate_per_second": 10, "backoff_max_retry_after_seconds": 600,
		"debounce_quiet_period_seconds": 1, "debounce_max_wait_seconds": 2, "min_interval_seconds": 3,
		"polling_interval_seconds": 300, "polling_jitter_percent": 10, "polling_threshold_seconds": 30,
		"rate_per_second": 0.5, "api_rate_per_second": 25,
	}))
	g.Expect(gaugesOf(parse("defaults", "minInterval: 0s, debounce: {quietPeriod: 2s}, polling: {}").Spec.Limits)).To(Equal(map[string]float64{
		"backoff_quiet_retries": 20, "backoff_max_retry_after_seconds": 3600,
		"debounce_quiet_period_seconds": 2, "debounce_max_wait_seconds": 20, "polling_threshold_seconds": 10,
	}))
}
