//go:build newest

package main

import (
	"flag"

	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

func init() {
	flag.BoolFunc("throttling-metrics", "Serve the client's waits, as controller-runtime can from v0.25.", func(string) error {
		metrics.RegisterRESTClientMetrics(metrics.MetricRateLimiterLatency)
		return nil
	})
}
