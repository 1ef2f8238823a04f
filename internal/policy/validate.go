package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

// These repeat the schema's rules, for values that come from code or were stored under another schema.

const (
	// MaxLimit is the most reconciles or calls that a policy can allow.
	MaxLimit = 10000
	maxCount = 1000000
)

var (
	groupSpelling   = regexp.MustCompile(`^([*]?|([*][.])?[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$`)
	kindSpelling    = regexp.MustCompile(`^([*]|[A-Za-z][-A-Za-z0-9]*)$`)
	versionSpelling = regexp.MustCompile(`^([a-z][-a-z0-9]*)?$`)
)

// Validate returns what makes a spec unusable.
func Validate(spec *v1alpha1.ConcurrencyPolicySpec) field.ErrorList {
	var c checker
	path := field.NewPath("spec")
	c.target(path.Child("target"), &spec.Target)
	c.limits(path, &spec.Limits)
	if spec.AutoConcurrency != nil && spec.MaxConcurrentReconciles != nil {
		c.errs = append(c.errs, field.Forbidden(path.Child("autoConcurrency"),
			"it takes the place of maxConcurrentReconciles; remove one of the two"))
	}
	if spec.Target.Objects != nil {
		c.onlyObjectSettings(path, spec)
	}
	if spec.Budget != nil {
		c.budget(path.Child("budget"), spec.Budget)
	}
	return c.errs
}

// ValidateLimits returns what makes limits unusable.
func ValidateLimits(l *v1alpha1.Limits) field.ErrorList {
	var c checker
	c.limits(nil, l)
	return c.errs
}

// ValidateBudget returns what makes a budget unusable.
func ValidateBudget(budget *v1alpha1.Budget) field.ErrorList {
	var c checker
	c.budget(nil, budget)
	return c.errs
}

type checker struct {
	errs field.ErrorList
}

func (c *checker) require(ok bool, path *field.Path, value, fix string) {
	if !ok {
		c.errs = append(c.errs, field.Invalid(path, value, fix))
	}
}

func (c *checker) target(path *field.Path, target *v1alpha1.Target) {
	c.require(groupSpelling.MatchString(target.Group), path.Child("group"), target.Group,
		"write the API group alone, in lower case, such as apps, '*.example.com' or '*'")
	c.require(kindSpelling.MatchString(target.Kind), path.Child("kind"), target.Kind,
		"write one kind as a manifest spells it, such as Deployment, or '*' for every kind")
	c.require(versionSpelling.MatchString(target.Version), path.Child("version"), target.Version,
		"write the version alone, such as v1 or v1beta1, or remove it to match any")
	if target.OperatorNamespace != "" {
		c.namespace(path.Child("operatorNamespace"), target.OperatorNamespace)
	}
	if target.Objects != nil {
		c.objects(path.Child("objects"), target.Objects)
	}
	if target.Windows != nil {
		c.windows(path.Child("windows"), *target.Windows)
	}
}

func (c *checker) onlyObjectSettings(path *field.Path, spec *v1alpha1.ConcurrencyPolicySpec) {
	var misplaced []string
	for i := range Settings {
		if s := &Settings[i]; !s.ForObjects && (s.isSet(&spec.Limits) || s.unsetBy(spec)) {
			misplaced = append(misplaced, string(s.Name))
		}
	}
	if spec.Budget != nil || slices.Contains(spec.Unset, v1alpha1.SettingBudget) {
		misplaced = append(misplaced, string(v1alpha1.SettingBudget))
	}
	if len(misplaced) > 0 {
		c.errs = append(c.errs, field.Forbidden(path.Child("target", "objects"), fmt.Sprintf(
			"a policy with objects may set only paused, maxConcurrentReconciles, maxInFlightAsync and rateLimit; move %s to a policy without objects",
			strings.Join(misplaced, ", "))))
	}
}

func (c *checker) limits(path *field.Path, l *v1alpha1.Limits) {
	for i := range Settings {
		if s := &Settings[i]; s.isSet(l) {
			s.check(c, path.Child(string(s.Name)), l)
		}
	}
	if l.Backoff != nil && l.Backoff.BaseDelay != nil {
		c.delays(path.Child("backoff"), l.Backoff)
	}
}

func (c *checker) delays(path *field.Path, backoff *v1alpha1.Backoff) {
	if backoff.MaxDelay == nil {
		c.errs = append(c.errs, field.Required(path.Child("maxDelay"),
			"baseDelay needs maxDelay beside it; add one, such as maxDelay: 5m"))
	}
	base := DurationOr(backoff.BaseDelay, 0)
	c.require(base <= DurationOr(backoff.MaxDelay, base), path.Child("baseDelay"), string(*backoff.BaseDelay),
		"baseDelay is over maxDelay; lower baseDelay or raise maxDelay")
}

func (c *checker) budget(path *field.Path, budget *v1alpha1.Budget) {
	oneOf(c, path.Child("scope"), budget.Scope, v1alpha1.ScopeProcess, v1alpha1.ScopeTenant, v1alpha1.ScopeCluster)
	sums := BudgetLimits(budget)
	c.limits(path, &sums)
	if budget.Exceptions != nil {
		c.require(budget.Scope == v1alpha1.ScopeTenant, path.Child("exceptions"), "", "exceptions are for tenants; add scope: Tenant, or remove them")
		c.exceptions(path.Child("exceptions"), *budget.Exceptions)
	}
}

func (c *checker) exceptions(path *field.Path, exceptions v1alpha1.BudgetExceptions) {
	seen := map[string]bool{}
	for i := range exceptions {
		at := path.Index(i)
		tenant := exceptions[i].Tenant
		c.require(tenant != "" && !strings.Contains(tenant, Wildcard), at.Child("tenant"), tenant, "write one tenant's exact name, such as shop")
		c.require(!seen[tenant], at.Child("tenant"), tenant, "this tenant has an exception already; merge the two")
		seen[tenant] = true
		own := ExceptionLimits(&exceptions[i])
		c.require(own != v1alpha1.Limits{}, at, tenant, "set maxConcurrentReconciles, maxInFlightAsync or rateLimit, or remove the exception")
		c.limits(at, &own)
	}
}

func (c *checker) number(path *field.Path, value *int32, least, most int32) {
	if value != nil && (*value < least || *value > most) {
		c.errs = append(c.errs, field.Invalid(path, *value, fmt.Sprintf("write a number from %d to %d", least, most)))
	}
}

func (c *checker) duration(path *field.Path, text *v1alpha1.Duration) {
	if text == nil {
		return
	}
	if _, err := ParseDuration(*text); err != nil {
		c.errs = append(c.errs, field.Invalid(path, string(*text), err.Error()))
	}
}

func (c *checker) positiveDuration(path *field.Path, text *v1alpha1.Duration) {
	if text != nil {
		c.require(DurationOr(text, time.Second) != 0, path, string(*text), "write a duration above zero, such as 1s")
	}
	c.duration(path, text)
}

// oneOf checks an enum that may be absent.
func oneOf[T ~string](c *checker, path *field.Path, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		c.errs = append(c.errs, field.NotSupported(path, string(value), allowed))
	}
}
