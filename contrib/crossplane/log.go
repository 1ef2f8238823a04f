package crossplane

import (
	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/pkg/sluice"
)

// logThrough sends Sluice's own lines to the provider's logger, because most providers discard
// controller-runtime's log.
func logThrough(mgr manager.Manager, log logging.Logger) {
	if log == nil || log == logging.NewNopLogger() {
		return
	}
	// This fails if the manager is already set up, whose options then stand. The builder reports
	// any other cause, since it meets that too.
	_ = sluice.Setup(mgr, sluice.Options{Logger: logr.New(logSink{log})})
}

// logSink writes to a Crossplane logger, which has no names, no errors and two levels.
type logSink struct{ log logging.Logger }

func (logSink) Init(logr.RuntimeInfo) {}

func (logSink) Enabled(int) bool { return true }

func (s logSink) Info(level int, message string, keysAndValues ...any) {
	if level > 0 {
		s.log.Debug(message, keysAndValues...)
	} else {
		s.log.Info(message, keysAndValues...)
	}
}

func (s logSink) Error(err error, message string, keysAndValues ...any) {
	s.log.WithValues("error", err).Info(message, keysAndValues...)
}

func (s logSink) WithValues(keysAndValues ...any) logr.LogSink {
	return logSink{s.log.WithValues(keysAndValues...)}
}

func (s logSink) WithName(name string) logr.LogSink { return s.WithValues("component", name) }
