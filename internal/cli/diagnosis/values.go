package diagnosis

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// These are the bounds of a policy's values.
const (
	leastRate       = 1.0 / 3600
	mostRate        = 1_000_000
	longestDuration = 24 * time.Hour
)

// FlagValue spells one of the limits as its flag takes it, or returns "" if it is not set.
func FlagValue(limits *v1alpha1.Limits, setting v1alpha1.Setting) string {
	var text string
	for _, value := range policy.Values(limits) {
		if value.Setting == setting {
			text = value.Text
		}
	}
	if text == "" {
		return ""
	}
	switch setting {
	case v1alpha1.SettingAutoConcurrency:
		return fmt.Sprintf("%d,%d", ptr.Deref(limits.AutoConcurrency.Min, 1), limits.AutoConcurrency.Max)
	case v1alpha1.SettingRetryRate:
		return rateFlag(limits.Backoff.RetryRate)
	case v1alpha1.SettingRateLimit:
		return rateFlag(limits.RateLimit)
	case v1alpha1.SettingAPIRateLimit:
		return rateFlag(limits.APIRateLimit)
	case v1alpha1.SettingDebounce:
		return string(limits.Debounce.QuietPeriod) + ifSet(",%s", limits.Debounce.MaxWait)
	case v1alpha1.SettingPolling:
		return pollingText(limits.Polling)
	case v1alpha1.SettingAdaptive:
		return fmt.Sprint(ptr.Deref(limits.Adaptive.MinConcurrency, 1))
	case v1alpha1.SettingTenancy:
		return strings.TrimSuffix(fmt.Sprintf("%s=%s", limits.Tenancy.By, limits.Tenancy.Label), "=")
	}
	return text
}

func ifSet[T any](format string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}

func pollingText(polling *v1alpha1.Polling) string {
	return string(ptr.Deref(polling.Interval, "on")) + ifSet(",%d%%", polling.JitterPercent) + ifSet(",%s", polling.Threshold)
}

func rateFlag(rate *v1alpha1.Rate) string {
	return fmt.Sprint(rate.Count) + ifSet("/%s", rate.Per) + ifSet(",%d", rate.Burst)
}

// doubled spells twice a rate, with the same period and burst.
func doubled(rate *v1alpha1.Rate) string {
	twice := *rate
	twice.Count = int32(min(2*int64(rate.Count), mostRate))
	return rateFlag(&twice)
}

// rateText keeps two digits at most, since a rate that is worked out is no more exact than that.
func rateText(perSecond float64) string {
	perSecond = min(max(perSecond, leastRate), mostRate)
	if perSecond < 3 {
		return "1/" + time.Duration(float64(time.Second)/perSecond).Truncate(time.Second/10).String()
	}
	step := math.Pow(10, max(math.Floor(math.Log10(perSecond))-1, 0))
	return strconv.Itoa(int(math.Ceil(perSecond/step) * step))
}

// durationText spells a time in whole minutes, or else seconds.
func durationText(d time.Duration) string {
	d = min(d, longestDuration)
	if d < time.Minute {
		return fmt.Sprintf("%.0fs", math.Ceil(d.Seconds()))
	}
	return fmt.Sprintf("%.0fm", math.Ceil(d.Minutes()))
}
