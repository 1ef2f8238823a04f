package webhook

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// shortestTypo keeps short names that differ by one letter, such as VPC and VPN, from being typos of each other.
const shortestTypo = 5

// catalog is what the cluster serves.
type catalog struct {
	fetched time.Time
	kinds   []servedKind
	// unreachableGroups did not answer, so nothing can be said of their kinds.
	unreachableGroups []string
}

type servedKind struct {
	schema.GroupVersionKind
	// aliases are the names that kubectl get takes for it.
	aliases    []string
	namespaced bool
}

func (k *servedKind) calledBy(name string) bool {
	return slices.ContainsFunc(k.aliases, func(alias string) bool { return strings.EqualFold(alias, name) })
}

// check returns an error for what is surely a typo, and warnings for what may be installed later.
func (c *catalog) check(target *v1alpha1.Target) (typo *field.Error, warnings []string) {
	inGroup := func(k *servedKind) bool { return policy.MatchesGroup(target.Group, k.Group) }
	versions := c.collect(func(k *servedKind) string { return k.Version }, func(k *servedKind) bool {
		return inGroup(k) && (target.Kind == policy.Wildcard || target.Kind == k.Kind)
	})
	switch {
	case len(versions) > 0 && (target.Version == "" || slices.Contains(versions, target.Version)):
		return nil, nil
	case slices.ContainsFunc(c.unreachableGroups, func(group string) bool { return policy.MatchesGroup(target.Group, group) }):
		return nil, []string{"spec.target was not checked, because an API group that it matches does not answer; check the policy's status"}
	case len(versions) > 0:
		return nil, []string{fmt.Sprintf("spec.target.version: %q is not served for this target; write %s, or remove version to match any",
			target.Version, alternatives(versions))}
	}
	if typo := c.typoIn(target, inGroup); typo != nil {
		return typo, nil
	}
	return nil, []string{c.notInstalled(target, inGroup)}
}

// clusterScoped reports whether the target matches served kinds, and none of them has namespaces.
func (c *catalog) clusterScoped(target *v1alpha1.Target) bool {
	matches := func(k servedKind) bool { return k.Kind == target.Kind && policy.MatchesGroup(target.Group, k.Group) }
	return slices.ContainsFunc(c.kinds, matches) && !slices.ContainsFunc(c.kinds, func(k servedKind) bool { return matches(k) && k.namespaced })
}

func (c *catalog) typoIn(target *v1alpha1.Target, inGroup func(*servedKind) bool) *field.Error {
	path := field.NewPath("spec", "target")
	kinds := c.collect(kindOf, func(k *servedKind) bool { return inGroup(k) && k.calledBy(target.Kind) })
	if len(kinds) == 0 && target.Group == "" {
		if groups := c.groupsOf(target.Kind); len(groups) > 0 {
			detail := fmt.Sprintf("the core group has no kind %q; did you mean group %s?", target.Kind, alternatives(groups))
			spellings := c.collect(kindOf, func(k *servedKind) bool { return k.calledBy(target.Kind) })
			if !slices.Contains(spellings, target.Kind) {
				detail += fmt.Sprintf(" The kind is spelled %s there.", alternatives(spellings))
			}
			return field.Required(path.Child("group"), detail)
		}
	}
	// Under a wildcard, a like-named kind of another group is too weak a sign to refuse a policy.
	if len(kinds) == 0 && !strings.HasPrefix(target.Group, policy.Wildcard) {
		kinds = c.kindsLike(target.Kind, inGroup)
	}
	if len(kinds) == 0 {
		return nil
	}
	return field.Invalid(path.Child("kind"), target.Kind,
		fmt.Sprintf("%s has no such kind; did you mean %s?", groupInWords(target.Group), alternatives(kinds)))
}

func (c *catalog) notInstalled(target *v1alpha1.Target, inGroup func(*servedKind) bool) string {
	warning := fmt.Sprintf("spec.target.kind: %s has no kind %q in this cluster", groupInWords(target.Group), target.Kind)
	if len(c.collect(groupOf, inGroup)) == 0 {
		warning = fmt.Sprintf("spec.target.group: %q is not installed in this cluster", target.Group)
	}
	warning += ", so the policy matches nothing until it is installed"

	if kinds := c.kindsLike(target.Kind, inGroup); len(kinds) > 0 {
		return fmt.Sprintf("%s; did you mean kind %s?", warning, alternatives(kinds))
	}
	groups := c.groupsOf(target.Kind)
	if target.Kind == policy.Wildcard {
		groups = c.collect(groupOf, func(k *servedKind) bool { return oneSlipApart(k.Group, target.Group) })
	}
	if len(groups) > 0 {
		return fmt.Sprintf("%s; did you mean group %s?", warning, alternatives(groups))
	}
	return warning
}

func (c *catalog) groupsOf(kind string) []string {
	return c.collect(groupOf, func(k *servedKind) bool { return k.calledBy(kind) })
}

func (c *catalog) kindsLike(kind string, inGroup func(*servedKind) bool) []string {
	return c.collect(kindOf, func(k *servedKind) bool { return inGroup(k) && oneSlipApart(k.Kind, kind) })
}

func kindOf(k *servedKind) string  { return k.Kind }
func groupOf(k *servedKind) string { return k.Group }

// collect returns the sorted, distinct values of the kinds that pass the test.
func (c *catalog) collect(value func(*servedKind) string, test func(*servedKind) bool) []string {
	var values []string
	for i := range c.kinds {
		if test(&c.kinds[i]) {
			values = append(values, value(&c.kinds[i]))
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// oneSlipApart reports whether, case aside, one letter added, dropped, replaced or swapped with
// its neighbour turns one name into the other. The schema allows only ASCII in both.
func oneSlipApart(served, typed string) bool {
	if len(served) < shortestTypo {
		return false
	}
	a := strings.ToLower(served)
	b := strings.ToLower(typed)
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 1 || (len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}

func groupInWords(group string) string {
	if group == "" {
		return "the core group"
	}
	return fmt.Sprintf("group %q", group)
}

// alternatives quotes the first few names.
func alternatives(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	return strings.Join(quoted, " or ")
}
