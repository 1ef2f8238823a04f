package provider_test

import (
	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

// The suite discards controller-runtime's log, as providers do.
var _ = It("A provider that lacks Sluice's RBAC rules finds the cause in its own log", func() {
	log := gbytes.NewBuffer()
	logger := funcr.New(func(_, line string) { _, _ = log.Write([]byte(line + "\n")) }, funcr.Options{})
	p := (&provider{user: "unbound", noSetup: true, logger: logging.NewLogrLogger(logger)}).start()
	p.setUp(sdkKind)

	Eventually(log.Contents).Should(And(
		MatchRegexp(`Cannot read policies.*concurrencypolicies.* is forbidden`),
		MatchRegexp(`Cannot write the report.*concurrencyreports.* is forbidden`)))
})
