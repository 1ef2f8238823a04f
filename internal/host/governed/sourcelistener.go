package governed

import (
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// sourceListener is a logr.LogSink that passes every line on, and tells of the sources in them.
type sourceListener struct {
	log   logr.Logger
	heard func(source.Source)
}

func (sourceListener) Init(logr.RuntimeInfo) {}

func (l sourceListener) Enabled(level int) bool { return level == 0 || l.log.V(level).Enabled() }

func (l sourceListener) Info(level int, message string, keysAndValues ...any) {
	for _, value := range keysAndValues {
		if src, ok := value.(source.Source); ok {
			l.heard(src)
		}
	}
	l.log.V(level).Info(message, keysAndValues...)
}

func (l sourceListener) Error(err error, message string, keysAndValues ...any) {
	l.log.Error(err, message, keysAndValues...)
}

func (l sourceListener) WithValues(keysAndValues ...any) logr.LogSink {
	return sourceListener{l.log.WithValues(keysAndValues...), l.heard}
}

func (l sourceListener) WithName(name string) logr.LogSink {
	return sourceListener{l.log.WithName(name), l.heard}
}
