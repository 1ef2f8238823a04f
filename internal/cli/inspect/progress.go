package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/sluice/sluice/internal/cli/output"
)

// progress tells the user on stderr what a source is doing, so that stdout holds only the result.
type progress struct {
	*output.Printer
}

// Wait counts down on a terminal. Elsewhere it prints one line.
func (p progress) Wait(ctx context.Context, duration time.Duration) error {
	const (
		message   = "Took the first reading. The second follows in %s."
		clearLine = "\r\x1b[K"
	)
	end := time.Now().Add(duration)
	var ticks <-chan time.Time
	if printers.AllowsColorOutput(p.ErrOut) {
		ticks = time.Tick(time.Second)
		p.say(message, duration)
		defer p.say(clearLine)
	} else {
		p.say(message+"\n", duration)
	}
	over := time.After(duration)
	for {
		select {
		case <-ticks:
			p.say(clearLine+message, time.Until(end).Round(time.Second))
		case <-over:
			return nil
		case <-ctx.Done():
			return errors.New("interrupted before the second reading")
		}
	}
}

func (p progress) say(format string, args ...any) {
	_, _ = fmt.Fprintf(p.ErrOut, format, args...) // The result does not depend on it.
}
