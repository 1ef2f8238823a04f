// Package limits gives the test provider's governed controllers their options.
package limits

import (
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/contrib/crossplane/upjet"
	"github.com/sluice/sluice/pkg/sluice"
)

// Options is called by each generated controller.
func Options(schema.GroupVersionKind) upjet.Options {
	return upjet.Options{Classify: classify}
}

var retryAfter = regexp.MustCompile(`retry after (\w+)`)

func classify(err error) error {
	if match := retryAfter.FindStringSubmatch(err.Error()); match != nil {
		delay, _ := time.ParseDuration(match[1]) // Zero means an ordinary backoff.
		return sluice.Throttled(err, delay)
	}
	if strings.Contains(err.Error(), "operation in progress") {
		return sluice.Busy(err)
	}
	return err
}
