package source

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// URL reads a metrics page twice, a duration apart.
func URL(ctx context.Context, server Server, duration time.Duration, observer Observer) (Process, error) {
	address, client, err := server.connect()
	if err != nil {
		return Process{}, fmt.Errorf("--url: %w", err)
	}
	if address.Path == "" {
		address.Path = "/metrics"
	}
	process := Process{Name: address.Redacted()}
	err = readTwice(ctx, &process, client, address.String(), func() error { return observer.Wait(ctx, duration) })
	switch {
	case isRefusal(err):
		return Process{}, fmt.Errorf("reading %s: %w; give --token-file with the token of a service account that is bound to %s", process.Name, err, metricsRule)
	case err != nil:
		return Process{}, fmt.Errorf("reading %s: %w", process.Name, withTLSFix(err))
	}
	return process, nil
}

func readTwice(ctx context.Context, process *Process, client *http.Client, address string, wait func() error) error {
	before, err := getPage(ctx, client, address)
	if err != nil {
		return err
	}
	if err := usable(before.Reading); err != nil {
		return err
	}
	if err := wait(); err != nil {
		return err
	}
	after, err := getPage(ctx, client, address)
	if err != nil {
		return secondReadingError(err)
	}
	return process.setReadings(before, after)
}

func secondReadingError(err error) error {
	return fmt.Errorf("the second reading failed, as it does if the operator stops or restarts: %w", err)
}
