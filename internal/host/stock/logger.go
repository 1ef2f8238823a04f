package stock

import (
	"runtime"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kindSink is a log sink that remembers the kind among its values. A controller keeps no other
// record of what its builder's For was given. Any value but those of the builder gives back the plain sink.
type kindSink struct {
	logr.LogSink

	kind schema.GroupKind
}

func (s kindSink) WithValues(keysAndValues ...any) logr.LogSink {
	s.LogSink = s.LogSink.WithValues(keysAndValues...)
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		value, _ := keysAndValues[i+1].(string)
		switch keysAndValues[i] {
		case "controller":
		case "controllerGroup":
			s.kind.Group = value
		case "controllerKind":
			s.kind.Kind = value
		default:
			return s.LogSink
		}
	}
	return s
}

// RememberingKind is for a manager's GetLogger. If controller-runtime's builder is the caller, it
// returns a logger for LoggedKind to read. Any other caller gets the logger as it is.
func RememberingKind(log logr.Logger) logr.Logger {
	// The manager may be inside a wrapper or two.
	var callers [3]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, packages+"builder.") {
			return log.WithSink(kindSink{LogSink: log.GetSink()})
		}
	}
	return log
}

// LoggedKind returns the kind that was given to For, which may be empty, and the logger as it would
// be without Sluice.
func LoggedKind(log logr.Logger) (schema.GroupKind, logr.Logger) {
	if sink, ok := log.GetSink().(kindSink); ok {
		return sink.kind, log.WithSink(sink.LogSink)
	}
	return schema.GroupKind{}, log
}
