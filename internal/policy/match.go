package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Wildcard matches every group or every kind.
const Wildcard = "*"

// Matches reports whether the target selects the controller, or some of its objects.
func Matches(target *v1alpha1.Target, controller *Controller) bool {
	if controller.Kind.Kind == "" && target.Group != Wildcard {
		// It has no kind, so its empty group is not the core group.
		return false
	}
	return (target.Kind == Wildcard || target.Kind == controller.Kind.Kind) &&
		MatchesGroup(target.Group, controller.Kind.Group) &&
		(target.Version == "" || target.Version == controller.Kind.Version) &&
		(target.Operator == "" || target.Operator == controller.Operator) &&
		(target.OperatorNamespace == "" || target.OperatorNamespace == controller.Namespace) &&
		(target.Controller == "" || target.Controller == controller.Name)
}

// MatchesWatchedKind reports whether the target misses a controller only because that has no kind,
// and would select it if its kind were one that it watches.
func MatchesWatchedKind(target *v1alpha1.Target, controller *Controller) bool {
	return !Matches(target, controller) && slices.ContainsFunc(controller.WatchedKinds, func(kind v1alpha1.WatchedKind) bool {
		withKind := *controller
		withKind.Kind = schema.GroupVersionKind(kind)
		return Matches(target, &withKind)
	})
}

// MatchesGroup reports whether a target's group, which may start with a wildcard, selects the group.
func MatchesGroup(pattern, group string) bool {
	if suffix, wild := strings.CutPrefix(pattern, Wildcard); wild {
		return strings.HasSuffix(group, suffix)
	}
	return pattern == group
}

// Covers reports whether wide selects all that narrow can, whenever it can.
func Covers(wide, narrow v1alpha1.Target) bool {
	return Matches(&wide, ControllerLike(narrow)) && CoversObjects(wide.Objects, narrow.Objects) &&
		(wide.Windows == nil || SameWindows(wide, narrow))
}

// ControllerLike reads a target's wildcards and blanks as names, which only targets at least as
// wide match.
func ControllerLike(target v1alpha1.Target) *Controller {
	return &Controller{
		Operator:  target.Operator,
		Namespace: target.OperatorNamespace,
		Name:      target.Controller,
		Kind:      schema.GroupVersionKind{Group: target.Group, Version: target.Version, Kind: target.Kind},
	}
}
