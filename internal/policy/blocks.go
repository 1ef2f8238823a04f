package policy

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

// These are the types of the settings that have several fields and are inherited whole.

const (
	// DefaultQuietRetries is backoff.quietRetries while nothing sets it.
	DefaultQuietRetries = 20
	// DefaultMaxRetryAfter is backoff.maxRetryAfter while nothing sets it.
	DefaultMaxRetryAfter = time.Hour
	// defaultQuietPeriods is debounce's maxWait, in quiet periods.
	defaultQuietPeriods  = 10
	defaultPollThreshold = 10 * time.Second
)

// DebounceOf returns a validated debounce, with the default filled in.
func DebounceOf(debounce *v1alpha1.Debounce) (quietPeriod, maxWait time.Duration) {
	quietPeriod = DurationOr(&debounce.QuietPeriod, 0)
	return quietPeriod, DurationOr(debounce.MaxWait, defaultQuietPeriods*quietPeriod)
}

var debounce = valueType[*v1alpha1.Debounce]{
	syntax: Syntax{Pattern: "QUIET[,MAX]"},
	parse: func(text string) (*v1alpha1.Debounce, error) {
		quiet, maxWait, bounded := strings.Cut(text, ",")
		quietPeriod, err := parseDuration(quiet)
		debounce := &v1alpha1.Debounce{QuietPeriod: *quietPeriod}
		if err == nil && bounded {
			debounce.MaxWait, err = parseDuration(maxWait)
		}
		return debounce, err
	},
	format: func(debounce *v1alpha1.Debounce) string {
		return string(debounce.QuietPeriod) + ifSet(", at most %s", debounce.MaxWait)
	},
	check: func(c *checker, path *field.Path, debounce *v1alpha1.Debounce) {
		c.duration(path.Child("quietPeriod"), &debounce.QuietPeriod)
		c.duration(path.Child("maxWait"), debounce.MaxWait)
		if quietPeriod, maxWait := DebounceOf(debounce); debounce.MaxWait != nil {
			c.require(maxWait >= quietPeriod, path.Child("maxWait"), string(*debounce.MaxWait),
				"maxWait is under quietPeriod; raise maxWait, or remove it to get ten quiet periods")
		}
	},
	numbers: func(debounce *v1alpha1.Debounce) []float64 {
		quietPeriod, maxWait := DebounceOf(debounce)
		return []float64{quietPeriod.Seconds(), maxWait.Seconds()}
	},
}

// PollingOf returns a validated polling, with the defaults filled in. An interval of zero keeps the code's delays.
func PollingOf(polling *v1alpha1.Polling) (interval time.Duration, jitterPercent int32, threshold time.Duration) {
	return DurationOr(polling.Interval, 0), valueOr(polling.JitterPercent, 0), DurationOr(polling.Threshold, defaultPollThreshold)
}

var polling = valueType[*v1alpha1.Polling]{
	syntax: Syntax{Pattern: "on|INTERVAL[,JITTER%][,THRESHOLD]"},
	parse: func(text string) (*v1alpha1.Polling, error) {
		var (
			polling v1alpha1.Polling
			errs    [3]error
		)
		parts := strings.Split(text, ",")
		if !strings.EqualFold(parts[0], "on") {
			polling.Interval, errs[0] = parseDuration(parts[0])
		}
		parts = parts[1:]
		if len(parts) > 0 && strings.HasSuffix(parts[0], "%") {
			polling.JitterPercent, errs[1] = pointerTo(ParseNumber)(strings.TrimSuffix(parts[0], "%"))
			parts = parts[1:]
		}
		if len(parts) > 0 {
			polling.Threshold, errs[2] = parseDuration(strings.Join(parts, ","))
		}
		if errors.Join(errs[:]...) != nil {
			return nil, errors.New("write on or an interval, then an optional jitter and threshold, such as on, 10m, on,10% or 10m,10%,30s")
		}
		return &polling, nil
	},
	format: func(polling *v1alpha1.Polling) string {
		return "on" + ifSet(", every %s", polling.Interval) + ifSet(", jitter %d%%", polling.JitterPercent) + ifSet(", threshold %s", polling.Threshold)
	},
	check: func(c *checker, path *field.Path, polling *v1alpha1.Polling) {
		c.positiveDuration(path.Child("interval"), polling.Interval)
		c.number(path.Child("jitterPercent"), polling.JitterPercent, 0, 100)
		c.duration(path.Child("threshold"), polling.Threshold)
	},
	numbers: func(polling *v1alpha1.Polling) []float64 {
		interval, jitterPercent, threshold := PollingOf(polling)
		return []float64{interval.Seconds(), float64(jitterPercent), threshold.Seconds()}
	},
}

var autoConcurrency = valueType[*v1alpha1.AutoConcurrency]{
	syntax: Syntax{Pattern: "[MIN,]MAX"},
	parse: func(text string) (*v1alpha1.AutoConcurrency, error) {
		var (
			auto v1alpha1.AutoConcurrency
			errs [2]error
		)
		if least, most, both := strings.Cut(text, ","); both {
			auto.Min, errs[0] = pointerTo(ParseNumber)(least)
			text = most
		}
		auto.Max, errs[1] = ParseNumber(text)
		if errors.Join(errs[:]...) != nil {
			return nil, errors.New("write the most concurrency, or the least and the most, such as 64 or 4,64")
		}
		return &auto, nil
	},
	format: func(auto *v1alpha1.AutoConcurrency) string {
		return fmt.Sprintf("%d to %d", valueOr(auto.Min, 1), auto.Max)
	},
	check: func(c *checker, path *field.Path, auto *v1alpha1.AutoConcurrency) {
		c.number(path.Child("max"), &auto.Max, 1, MaxLimit)
		c.number(path.Child("min"), auto.Min, 1, MaxLimit)
		if auto.Min != nil {
			c.require(*auto.Min <= auto.Max, path.Child("min"), fmt.Sprint(*auto.Min), "min is over max; lower min or raise max")
		}
	},
	numbers: func(auto *v1alpha1.AutoConcurrency) []float64 {
		return []float64{float64(valueOr(auto.Min, 1)), float64(auto.Max)}
	},
}

var adaptive = valueType[*v1alpha1.Adaptive]{
	syntax: Syntax{Pattern: "MIN", Bare: "1"},
	parse: func(text string) (*v1alpha1.Adaptive, error) {
		least, err := ParseNumber(text)
		return &v1alpha1.Adaptive{MinConcurrency: &least}, err
	},
	format: func(adaptive *v1alpha1.Adaptive) string {
		return "on" + ifSet(", at least %d", adaptive.MinConcurrency)
	},
	check: func(c *checker, path *field.Path, adaptive *v1alpha1.Adaptive) {
		c.number(path.Child("minConcurrency"), adaptive.MinConcurrency, 1, MaxLimit)
	},
}

var tenantSources = []v1alpha1.TenantSource{v1alpha1.TenantByNamespace, v1alpha1.TenantByLabel, v1alpha1.TenantByOperator}

var tenancy = valueType[*v1alpha1.Tenancy]{
	syntax: Syntax{Pattern: "Namespace|Operator|Label=KEY"},
	parse: func(text string) (*v1alpha1.Tenancy, error) {
		text, label, _ := strings.Cut(text, "=")
		by, err := ParseChoice(text, tenantSources...)
		if err != nil {
			return nil, errors.New("write Namespace, Operator or Label=KEY")
		}
		return &v1alpha1.Tenancy{By: by, Label: label}, nil
	},
	format: func(tenancy *v1alpha1.Tenancy) string {
		return strings.TrimSpace(fmt.Sprintf("by %s %s", tenancy.By, tenancy.Label))
	},
	check: func(c *checker, path *field.Path, tenancy *v1alpha1.Tenancy) {
		c.require(tenancy.By != "", path.Child("by"), "", "write Namespace, Label or Operator")
		oneOf(c, path.Child("by"), tenancy.By, tenantSources...)
		c.require((tenancy.By == v1alpha1.TenantByLabel) == (tenancy.Label != ""), path.Child("label"), tenancy.Label,
			"label goes with by: Label and nothing else, as in {by: Label, label: team}")
	},
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

// ifSet formats a value, or returns "" if it is absent.
func ifSet[T any](format string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}
