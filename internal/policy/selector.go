package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Object is what a target can tell of one object.
type Object struct {
	Namespace, Name string
	Labels          map[string]string
	// Deleting is true if it has a deletion timestamp, or is known to be gone.
	Deleting bool
	// LabelsUnknown is true for an object that cannot be read yet. Selects does not heed it.
	LabelsUnknown bool
}

// Selects reports whether the policy is for the object. One without target.objects is for all.
func (p *Policy) Selects(object Object) bool {
	objects := p.Spec.Target.Objects
	return p.SelectsButForLabels(object) && (objects == nil || objects.Selector == nil || p.labelSelector().Matches(labels.Set(object.Labels)))
}

// SelectsButForLabels is Selects, with the policy's selector left aside.
func (p *Policy) SelectsButForLabels(object Object) bool {
	objects := p.Spec.Target.Objects
	return objects == nil || (selectsKey(objects, object) && valueOr(objects.Deleting, object.Deleting) == object.Deleting)
}

// selectsKey goes only by what a key tells of its object.
func selectsKey(objects *v1alpha1.ObjectSelector, object Object) bool {
	return (objects.Namespaces == nil || slices.Contains(objects.Namespaces, object.Namespace)) &&
		(objects.Names == nil || slices.Contains(objects.Names, object.Name))
}

func (p *Policy) labelSelector() labels.Selector {
	if p.labels != nil {
		return p.labels
	}
	return readSelector(p.Spec.Target.Objects.Selector)
}

// readSelector returns one that selects nothing if it is invalid.
func readSelector(selector *v1alpha1.LabelSelector) labels.Selector {
	usual := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range selector.MatchLabels {
		usual.MatchLabels[key] = string(value)
	}
	for _, r := range selector.MatchExpressions {
		usual.MatchExpressions = append(usual.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: SyntaxOf(r.Values...).Choices,
		})
	}
	read, err := metav1.LabelSelectorAsSelector(usual)
	if err != nil {
		return labels.Nothing()
	}
	return read
}

// LabelTerms spells a selector, which may be nil, as the terms of kubectl's -l. Selectors that
// differ only in order or spelling give the same terms.
func LabelTerms(selector *v1alpha1.LabelSelector) []string {
	if selector == nil {
		return nil
	}
	var terms []string
	for key, value := range selector.MatchLabels {
		terms = append(terms, key+"="+string(value))
	}
	for _, requirement := range selector.MatchExpressions {
		values := SyntaxOf(sortedSet(requirement.Values)...).Choices
		term := requirement.Key
		switch operator := requirement.Operator; {
		case operator == v1alpha1.LabelDoesNotExist:
			term = "!" + term
		case operator == v1alpha1.LabelIn && len(values) == 1:
			term += "=" + values[0]
		case operator == v1alpha1.LabelNotIn && len(values) == 1:
			term += "!=" + values[0]
		case len(values) > 0:
			term += fmt.Sprintf(" %s (%s)", strings.ToLower(string(operator)), strings.Join(values, ","))
		}
		terms = append(terms, term)
	}
	return sortedSet(terms)
}

func sortedSet[T ~string](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// TargetKey is equal for targets that say the same, windows aside. A Target will not do, because it points to its objects.
type TargetKey struct {
	controllers v1alpha1.Target
	objects     string
}

// KeyOf returns a target's key.
func KeyOf(target v1alpha1.Target) TargetKey {
	key := TargetKey{controllers: WithoutWindows(target)}
	if objects := target.Objects; objects != nil {
		key.controllers.Objects = nil
		key.objects = fmt.Sprintf("%q %q %q", sortedSet(objects.Namespaces), sortedSet(objects.Names), LabelTerms(objects.Selector))
		key.objects += ifSet(" %t", objects.Deleting)
	}
	return key
}

// CoversObjects reports whether wide, by its terms alone, selects all that narrow does. Either may be nil.
func CoversObjects(wide, narrow *v1alpha1.ObjectSelector) bool {
	if wide == nil || narrow == nil {
		return wide == nil
	}
	subset := func(some, all []string) bool {
		return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
	}
	within := func(narrow, wide []string) bool { return wide == nil || (narrow != nil && subset(narrow, wide)) }
	return within(narrow.Namespaces, wide.Namespaces) && within(narrow.Names, wide.Names) &&
		(wide.Deleting == nil || (narrow.Deleting != nil && *narrow.Deleting == *wide.Deleting)) &&
		subset(LabelTerms(wide.Selector), LabelTerms(narrow.Selector))
}

var nameSpelling = regexp.MustCompile(`^[^/%*]+$`)

// objects refuses whatever is empty, because that would select the whole kind.
func (c *checker) objects(path *field.Path, objects *v1alpha1.ObjectSelector) {
	c.require(objects.Namespaces != nil || objects.Names != nil || objects.Selector != nil || objects.Deleting != nil, path, "",
		"select objects, as in namespaces: [shop]; or remove objects to mean the whole kind")
	c.require(objects.Namespaces == nil || len(objects.Namespaces) > 0, path.Child("namespaces"), "", "list a namespace, or remove namespaces to match any")
	c.require(objects.Names == nil || len(objects.Names) > 0, path.Child("names"), "", "list a name, or remove names to match any")
	for i, namespace := range objects.Namespaces {
		c.namespace(path.Child("namespaces").Index(i), namespace)
	}
	for i, name := range objects.Names {
		c.require(nameSpelling.MatchString(name), path.Child("names").Index(i), name,
			"write one object's exact name, such as checkout; its namespace goes in namespaces")
	}
	if objects.Selector != nil {
		c.selector(path.Child("selector"), objects.Selector)
	}
}

func (c *checker) namespace(path *field.Path, name string) {
	c.require(len(validation.IsDNS1123Label(name)) == 0, path, name, "write one namespace's exact name, such as shop")
}

func (c *checker) selector(path *field.Path, selector *v1alpha1.LabelSelector) {
	c.require(len(selector.MatchLabels)+len(selector.MatchExpressions) > 0, path, "",
		"give a label, as in matchLabels: {tier: batch}, or remove selector")
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		c.labelKey(path.Child("matchLabels"), key)
		c.labelValue(path.Child("matchLabels").Key(key), selector.MatchLabels[key])
	}
	for i, requirement := range selector.MatchExpressions {
		path := path.Child("matchExpressions").Index(i)
		operator := requirement.Operator
		c.labelKey(path.Child("key"), requirement.Key)
		c.require(operator != "", path.Child("operator"), "", "write In, NotIn, Exists or DoesNotExist")
		oneOf(c, path.Child("operator"), operator, v1alpha1.LabelIn, v1alpha1.LabelNotIn, v1alpha1.LabelExists, v1alpha1.LabelDoesNotExist)
		c.require((operator == v1alpha1.LabelIn || operator == v1alpha1.LabelNotIn) == (len(requirement.Values) > 0), path.Child("values"), "",
			"In and NotIn need values, as in values: [batch], and Exists and DoesNotExist take none")
		for j, value := range requirement.Values {
			c.labelValue(path.Child("values").Index(j), value)
		}
	}
}

func (c *checker) labelKey(path *field.Path, key string) {
	c.require(len(validation.IsQualifiedName(key)) == 0, path, key, "write a label's key alone, such as tier or example.com/tier")
}

func (c *checker) labelValue(path *field.Path, value v1alpha1.LabelValue) {
	c.require(len(validation.IsValidLabelValue(string(value))) == 0, path, string(value), "write one exact value of a label, such as batch")
}
