package enforcement

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// selectionKey is a policy's key in a report's spec.selections. Programs of every version must agree on it.
func selectionKey(uid types.UID) string {
	hash := sha256.Sum256([]byte(uid))
	return base64.RawURLEncoding.EncodeToString(hash[:6])
}

// AddSelection says in a report that its process has applied a policy with objects.
func AddSelection(spec *v1alpha1.ConcurrencyReportSpec, version v1alpha1.PolicyVersion) {
	if spec.Selections == nil {
		spec.Selections = map[string]int64{}
	}
	spec.Selections[selectionKey(version.UID)] = version.Generation
}

// AddEmptySelections says in a report that these policies, which spec.policies leaves out, select nothing.
func AddEmptySelections(spec *v1alpha1.ConcurrencyReportSpec, policies []*policy.Policy) {
	for _, p := range policies {
		spec.EmptySelections = append(spec.EmptySelections, selectionKey(p.UID))
	}
	slices.Sort(spec.EmptySelections)
}

// selectionIn returns what a report's spec.selections says of a policy, at any generation, or nil.
func selectionIn(spec *v1alpha1.ConcurrencyReportSpec, version v1alpha1.PolicyVersion) *v1alpha1.AppliedPolicy {
	if len(spec.Selections) == 0 {
		return nil
	}
	key := selectionKey(version.UID)
	generation, listed := spec.Selections[key]
	if !listed {
		return nil
	}
	version.Generation = generation
	_, empty := slices.BinarySearch(spec.EmptySelections, key)
	return &v1alpha1.AppliedPolicy{PolicyVersion: version, SelectsNothing: empty}
}

// addSelections indexes those of the policies that the report has in spec.selections.
func (pr *process) addSelections(policies []*policy.Policy) {
	for _, p := range policies {
		entry := selectionIn(&pr.Spec, p.PolicyVersion)
		if entry == nil {
			continue
		}
		pr.selections[p.UID] = true
		if pr.applied[p.UID] == nil {
			pr.applied[p.UID] = entry
		}
	}
}

func (pr *process) hasApplied(p *policy.Policy) bool {
	return includes(pr.applied[p.UID], p.PolicyVersion)
}

// agreesOnObjects is agrees for a decision about the objects of one target.
func (r replica) agreesOnObjects(p *policy.Policy, d *decision) bool {
	switch {
	case d.Winner == p:
		return p.Spec.Target.Objects == nil || r.decidesForObjects(p, d)
	case r.decidesForObjects(p, d):
		return false
	case d.Winner.Spec.Target.Objects != nil:
		return r.decidesForObjects(d.Winner, d)
	default:
		// With spec.selections, a policy that is not known to decide may yet do so.
		return !r.process.selections[p.UID] || (r.process.hasApplied(d.Winner) && r.pausePolicy() == d.Winner.Name)
	}
}

// decidesForObjects reports whether the replica is known to let a policy decide the setting.
func (r replica) decidesForObjects(p *policy.Policy, d *decision) bool {
	if !r.process.selections[p.UID] {
		return slices.ContainsFunc(r.controller.ObjectSources, func(source v1alpha1.LimitSource) bool {
			return source.Policy == p.Name && slices.Contains(source.Settings, d.Setting)
		})
	}
	if !r.process.hasApplied(p) || slices.Contains(r.process.applied[p.UID].OverriddenSettings, d.Setting) {
		return false
	}
	if d.Setting != v1alpha1.SettingPaused {
		return true
	}
	// A pause has one more rival: the policy that decides it for the whole controller.
	rival := r.pausePolicy()
	return rival == "" || slices.ContainsFunc(d.Losers, func(loser *policy.Policy) bool {
		return loser.Name == rival && r.process.hasApplied(loser) && policy.Compare(p, loser) < 0
	})
}

// pausePolicy returns the policy that the replica names for paused of the whole controller, or "".
func (r replica) pausePolicy() string {
	return r.sourceOf(&decision{Decision: &policy.Decision{Setting: v1alpha1.SettingPaused}})
}
