package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

var errRate = errors.New("write a count with an optional period and burst, such as 50, 0.5, 100/1m or 50/1s,200")

// RateOf returns a validated rate as a token bucket, with the defaults filled in.
func RateOf(rate *v1alpha1.Rate) (perSecond float64, burst int) {
	return float64(rate.Count) / DurationOr(rate.Per, time.Second).Seconds(), int(valueOr(rate.Burst, rate.Count))
}

var rate = valueType[*v1alpha1.Rate]{
	syntax: Syntax{Pattern: "N[/PER][,BURST]"},
	parse:  parseRate,
	format: func(rate *v1alpha1.Rate) string {
		return fmt.Sprintf("%d per %s", rate.Count, valueOr(rate.Per, "1s")) + ifSet(", burst %d", rate.Burst)
	},
	check: func(c *checker, path *field.Path, rate *v1alpha1.Rate) {
		c.number(path.Child("count"), &rate.Count, 1, maxCount)
		if rate.Per != nil {
			period, err := ParseDuration(*rate.Per)
			c.require(err == nil && period > 0, path.Child("per"), string(*rate.Per), "write a period above zero and of at most 24h, "+
				"such as 1s or 1m; for a longer one, divide the count: 700 a week is count: 100, per: 24h")
		}
		c.number(path.Child("burst"), rate.Burst, 1, maxCount)
	},
	numbers: func(rate *v1alpha1.Rate) []float64 {
		perSecond, _ := RateOf(rate)
		return []float64{perSecond}
	},
}

// parseRate reads N[/PER][,BURST]. It leaves the bounds to check, whose messages say more.
func parseRate(text string) (*v1alpha1.Rate, error) {
	var rate v1alpha1.Rate
	text, burst, hasBurst := strings.Cut(text, ",")
	countText, per, hasPer := strings.Cut(text, "/")
	count, err := strconv.ParseFloat(countText, 64)
	if err != nil || math.IsNaN(count) || count < 0 || count > math.MaxInt32 {
		return nil, errRate
	}
	period := time.Second
	if hasPer {
		if per == "s" || per == "m" || per == "h" {
			per = "1" + per
		}
		period, err = time.ParseDuration(per)
		if err != nil {
			return nil, errRate
		}
		rate.Per = (*v1alpha1.Duration)(&per)
	}
	if hasBurst {
		rate.Burst, err = pointerTo(ParseNumber)(burst)
		if err != nil {
			return nil, errRate
		}
	}

	// A policy's count is whole, so round it up and lengthen the period to match.
	rate.Count = int32(math.Ceil(count))
	if whole := float64(rate.Count); whole != count {
		// The bound prevents an overflow, and is itself too long to pass the check.
		longer := min(float64(period)*whole/count, float64(2*maxDuration))
		per = time.Duration(math.Round(longer)).String()
		rate.Per = (*v1alpha1.Duration)(&per)
	}
	return &rate, nil
}
