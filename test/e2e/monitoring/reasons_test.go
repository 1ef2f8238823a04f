package monitoring_test

import (
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// notLimits are the waits that go on in a controller that keeps up, or that have an alert of their own.
var notLimits = []string{
	"Startup", "Shutdown", "Paused", "Backoff", "Busy", "SpecChange", "Debounce", "MinInterval", "Scheduled", "OwnReconcile",
}

var _ = It("counts every reason that is a limit towards SluiceSaturated", func() {
	var limits []string
	for _, match := range regexp.MustCompile(`WaitReason = "(\w+)"`).FindAllSubmatch(read("api", "v1alpha1", "load_types.go"), -1) {
		if reason := string(match[1]); !slices.Contains(notLimits, reason) {
			limits = append(limits, reason)
		}
	}
	counted := regexp.MustCompile(`reason=~"(.*?)"`).FindSubmatch(read("config", "monitoring", "alerts.yaml"))[1]
	Expect(strings.Split(string(counted), "|")).To(ConsistOf(limits), "add a new reason to the alert, or to notLimits")
})
