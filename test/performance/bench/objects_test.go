package bench

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluicetest"
)

// applyTo puts a policy for some objects in force.
func (h *host) applyTo(name, objects, settings string) {
	var spec v1alpha1.ConcurrencyPolicySpec
	h.Expect(yaml.UnmarshalStrict([]byte("{target: {kind: Secret, objects: "+objects+"}, "+settings+"}"), &spec)).To(Succeed())
	h.Expect(sluicetest.Apply(h.b.Context(), h.mgr, name, spec)).To(Succeed())
}

// BenchmarkPausedObjects is BenchmarkNoOp while 100,000 other keys are paused by a label selector.
// Each key is looked up in the cache. None has an object there, so the selector asks for a missing label.
func BenchmarkPausedObjects(b *testing.B) {
	keys := keysIn(10, 100_000)
	b.Run("no-policy", throughput(1, governedWithCache, sixteenWorkers, keys))
	b.Run("100000-paused", func(b *testing.B) {
		h, counter := newHost(b), newCountdown()
		queues := h.add(1, governedWithCache, counter.Reconcile)
		h.apply(sixteenWorkers)
		h.applyTo("freeze", "{namespaces: [frozen], selector: {matchExpressions: [{key: thawed, operator: DoesNotExist}]}}", "paused: true")
		for _, key := range keys {
			key.Namespace = "frozen"
			queues[0].Add(key)
		}
		h.measure(queues, counter, keys)
		h.Expect(queues[0].Len()).To(Equal(len(keys)))
	})
}

// BenchmarkSelectingPolicies is BenchmarkNoOp with every key under a cap on selected objects.
func BenchmarkSelectingPolicies(b *testing.B) {
	measure := func(policies, namespaces int, objects func(i int) string) func(*testing.B) {
		return func(b *testing.B) {
			h, counter := newHost(b), newCountdown()
			queues := h.add(1, governed, counter.Reconcile)
			h.apply(sixteenWorkers)
			for i := range policies {
				h.applyTo(fmt.Sprint("cap-", i), objects(i), sixteenWorkers)
			}
			h.measure(queues, counter, keysIn(namespaces, 100_000))
		}
	}
	ownNamespace := func(i int) string { return fmt.Sprintf("{namespaces: [ns%d]}", i) }
	b.Run("1", measure(1, 1, ownNamespace))
	b.Run("100-with-a-namespace-each", measure(100, 100, ownNamespace))
	b.Run("100-that-all-select-every-key", measure(100, 1, func(i int) string { return fmt.Sprintf("{namespaces: [ns0, other%d]}", i) }))
}
