package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
)

const (
	// maxBytes leaves room for metadata and status under etcd's limit of 1.5 MiB.
	maxBytes = 1200 << 10
	// The rest are the bounds in the report's schema.
	maxItems       = 5000
	maxSkipped     = 100
	maxUngoverned  = 100
	maxUnknown     = 16
	maxWaiting     = 64
	maxUnsupported = 16
	maxWatched     = 100
)

// truncate returns a copy that is within the schema's bounds. Otherwise one long string would make
// the API server refuse the whole report.
func truncate(whole v1alpha1.ConcurrencyReportSpec) v1alpha1.ConcurrencyReportSpec {
	spec := whole.DeepCopy()
	spec.Instance = clip(spec.Instance, 253)
	spec.SkippedPolicies = first(spec.SkippedPolicies, maxSkipped)
	for i := range spec.SkippedPolicies {
		spec.SkippedPolicies[i].Message = clip(spec.SkippedPolicies[i].Message, 1024)
	}
	spec.Ungoverned = first(spec.Ungoverned, maxUngoverned)
	for i := range spec.Ungoverned {
		c := &spec.Ungoverned[i]
		c.Name = clip(c.Name, 512)
		c.Message = clip(c.Message, 256)
	}
	for i := range spec.Policies {
		unknown := first(spec.Policies[i].UnknownSettings, maxUnknown)
		for j := range unknown {
			unknown[j] = clip(unknown[j], 128)
		}
		spec.Policies[i].UnknownSettings = unknown
	}
	for i := range spec.Controllers {
		c := &spec.Controllers[i]
		c.Name = clip(c.Name, 512)
		c.Load.Waiting = largestWaiting(c.Load.Waiting)
		c.Load.LongestWaiting.Key = clip(c.Load.LongestWaiting.Key, 512)
		c.Load.LongestRunning.Key = clip(c.Load.LongestRunning.Key, 512)
		for j := range c.Load.Namespaces {
			c.Load.Namespaces[j].Name = clip(c.Load.Namespaces[j].Name, 63)
		}
		c.ObjectSources = first(c.ObjectSources, maxItems)
		c.Unsupported = first(c.Unsupported, maxUnsupported)
		c.WatchedKinds = first(c.WatchedKinds, maxWatched)
		for j := range c.Unsupported {
			c.Unsupported[j].Message = clip(c.Unsupported[j].Message, 256)
		}
	}
	spec.Abridged = max(len(spec.Controllers), len(spec.Policies), len(spec.Selections), len(spec.Budgets)) > maxItems
	if len(spec.Selections) > maxItems {
		for _, key := range slices.Sorted(maps.Keys(spec.Selections))[maxItems:] {
			delete(spec.Selections, key)
		}
	}
	spec.Controllers = first(spec.Controllers, maxItems)
	spec.Policies = first(spec.Policies, maxItems)
	spec.Budgets = first(spec.Budgets, maxItems)
	spec.EmptySelections = first(spec.EmptySelections, maxItems)
	abridge(spec)
	return *spec
}

// abridge drops the details of controllers, from the last, and only then whole ones. Their names
// and the list of policies are what status is computed from.
func abridge(spec *v1alpha1.ConcurrencyReportSpec) {
	excess := sizeOf(spec) - maxBytes
	spec.Abridged = spec.Abridged || excess > 0
	for i := len(spec.Controllers) - 1; i >= 0 && excess > 0; i-- {
		c := &spec.Controllers[i]
		excess -= sizeOf(c)
		c.Defaults = v1alpha1.ReportedLimits{}
		c.Limits = v1alpha1.ReportedLimits{}
		c.Sources = nil
		c.ObjectSources = nil
		dropFigures(&c.Load)
		// The count is of no use without the key.
		c.Load.Hung = 0
		excess += sizeOf(c)
	}
	for last := len(spec.Controllers) - 1; last >= 0 && excess > 0; last-- {
		excess -= sizeOf(&spec.Controllers[last])
		spec.Controllers = spec.Controllers[:last]
	}
}

func sizeOf[T v1alpha1.ConcurrencyReportSpec | v1alpha1.ControllerReport](part *T) int {
	// These types hold nothing that fails to encode.
	encoded, _ := json.Marshal(part)
	return len(encoded)
}

func first[T any](items []T, limit int) []T {
	return items[:min(len(items), limit)]
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// largestWaiting keeps the largest counts, if many policies each hold some keys back.
func largestWaiting(waiting []v1alpha1.WaitingKeys) []v1alpha1.WaitingKeys {
	if len(waiting) > maxWaiting {
		slices.SortStableFunc(waiting, func(a, b v1alpha1.WaitingKeys) int { return cmp.Compare(b.Count, a.Count) })
	}
	return first(waiting, maxWaiting)
}
