package crossplane

import (
	"errors"
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
)

func TestTheProvidersLoggerGetsErrorsValuesAndLevels(t *testing.T) {
	var lines []string
	providers := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{Verbosity: 1})
	log := logr.New(logSink{logging.NewLogrLogger(providers)}).WithName("sluice")

	log.Error(errors.New("bad field"), "Skipping", "policy", "p")
	log.V(2).Info("Detail")
	NewWithT(t).Expect(lines).To(Equal([]string{
		`"level"=0 "msg"="Skipping" "component"="sluice" "error"="bad field" "policy"="p"`,
		`"level"=1 "msg"="Detail" "component"="sluice"`,
	}))
}
