module github.com/sluice/sluice/test/performance/peers

go 1.25.0

require (
	github.com/failsafe-go/failsafe-go v0.9.8
	github.com/sluice/sluice v0.0.0
	k8s.io/client-go v0.35.3
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/influxdata/tdigest v0.0.1 // indirect
	golang.org/x/time v0.9.0 // indirect
	k8s.io/apimachinery v0.35.3 // indirect
	k8s.io/klog/v2 v2.130.1 // indirect
	k8s.io/utils v0.0.0-20251002143259-bc988d571ff4 // indirect
)

replace github.com/sluice/sluice => ../../..
