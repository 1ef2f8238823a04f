// Package suite runs a Ginkgo suite that has a short form.
package suite

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// Long marks a spec that make test leaves out, and make test-all runs.
var Long = ginkgo.Label("long")

// Run is ginkgo.RunSpecs, but under go test -short it leaves out the Long specs.
func Run(t *testing.T, description string) {
	gomega.RegisterFailHandler(ginkgo.Fail)
	config, _ := ginkgo.GinkgoConfiguration()
	if testing.Short() && config.LabelFilter == "" {
		config.LabelFilter = "!long"
	}
	ginkgo.RunSpecs(t, description, config)
}
