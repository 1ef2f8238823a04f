package policy

import (
	"errors"
	"regexp"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

const maxDuration = 24 * time.Hour

var (
	// durationSpelling is the schema's pattern, which is stricter than time.ParseDuration.
	durationSpelling = regexp.MustCompile(`^(\d+(\.\d+)?([nuµm]?s|m|h))+$`)
	errDuration      = errors.New("write a duration of at most 24h with a unit, such as 500ms, 30s, 5m or 1h30m")
)

// ParseDuration reads a duration as the schema does.
func ParseDuration(text v1alpha1.Duration) (time.Duration, error) {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed > maxDuration || !durationSpelling.MatchString(string(text)) {
		return 0, errDuration
	}
	return parsed, nil
}

// DurationOr returns a validated duration, or the fallback if it is absent.
func DurationOr(text *v1alpha1.Duration, fallback time.Duration) time.Duration {
	if text == nil {
		return fallback
	}
	parsed, err := time.ParseDuration(string(*text))
	if err != nil {
		return fallback
	}
	return parsed
}
