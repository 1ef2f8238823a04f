package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Setting is a row of Settings: one limit whose precedence is decided apart.
type Setting struct {
	Name v1alpha1.Setting
	// Help describes the setting's flag in the plugin. A setting without it has no flag.
	Help string
	// Example is a value other than the default, as the flag takes it. Tests of every setting use it.
	Example string
	// ForObjects is true if a policy with target.objects may set it.
	ForObjects bool

	accessor
	// series names the value's numbers in sluice_limit, in the order that its type gives them.
	series []string
	// summed is true if controllers that share their labels have the sum of their values, and not the greatest.
	summed bool
	// whenUnset, unless it is zero, is the value of the series while nothing sets it.
	whenUnset float64
	// reasons are those of the keys that the setting makes wait.
	reasons []v1alpha1.WaitReason
	// replaces names an earlier setting that counts as the same one for precedence.
	replaces v1alpha1.Setting
}

// accessor reaches one setting's value in Limits. format, check and numbers need the value to be set.
type accessor struct {
	Syntax Syntax
	// Parse sets the value from the text of its flag.
	Parse func(to *limits, text string) error

	isSet func(*limits) bool
	// copy takes the value. A block of to that holds it must not be shared with anything.
	copy    func(to, from *limits)
	format  func(*limits) string
	check   func(*checker, *field.Path, *limits)
	numbers func(*limits) []float64
}

// whole describes a field of Limits.
func whole[T comparable](at func(*limits) *T, of valueType[T]) accessor {
	return accessorOf(func(l *limits) T { return *at(l) }, func(l *limits, value T) { *at(l) = value }, of)
}

// part describes a field of a block whose fields are inherited one by one.
func part[Block any, T comparable](block func(*limits) **Block, at func(*Block) *T, of valueType[T]) accessor {
	get := func(l *limits) (value T) {
		if *block(l) != nil {
			value = *at(*block(l))
		}
		return value
	}
	set := func(l *limits, value T) {
		if *block(l) == nil {
			*block(l) = new(Block)
		}
		*at(*block(l)) = value
	}
	return accessorOf(get, set, of)
}

func accessorOf[T comparable](get func(*limits) T, set func(*limits, T), of valueType[T]) accessor {
	var absent T
	return accessor{
		Syntax: of.syntax,
		Parse: func(to *limits, text string) error {
			value, err := of.parse(text)
			if err == nil {
				set(to, value)
			}
			return err
		},
		isSet:   func(l *limits) bool { return get(l) != absent },
		copy:    func(to, from *limits) { set(to, get(from)) },
		format:  func(l *limits) string { return of.format(get(l)) },
		check:   func(c *checker, path *field.Path, l *limits) { of.check(c, path, get(l)) },
		numbers: func(l *limits) []float64 { return of.numbers(get(l)) },
	}
}

// unsetBy reports whether the spec's unset list names the setting or its block.
func (s *Setting) unsetBy(spec *v1alpha1.ConcurrencyPolicySpec) bool {
	if len(spec.Unset) == 0 {
		return false
	}
	block, _, _ := strings.Cut(string(s.Name), ".")
	return slices.Contains(spec.Unset, s.Name) || slices.Contains(spec.Unset, v1alpha1.Setting(block))
}

// alternatives gives, for each setting, those that count as one with it for precedence, itself included.
var alternatives = func() map[v1alpha1.Setting][]*Setting {
	byName := map[v1alpha1.Setting][]*Setting{}
	for i := range Settings {
		s := &Settings[i]
		byName[s.Name] = []*Setting{s}
		if s.replaces != "" {
			pair := []*Setting{settingNamed(s.replaces), s}
			byName[s.Name] = pair
			byName[s.replaces] = pair
		}
	}
	return byName
}()

// SameSetting reports whether two names count as one setting for precedence.
func SameSetting(a, b v1alpha1.Setting) bool {
	return a == b || slices.ContainsFunc(alternatives[a], func(s *Setting) bool { return s.Name == b })
}

// settingNamed returns a row, or nil.
func settingNamed(name v1alpha1.Setting) *Setting {
	for i := range Settings {
		if Settings[i].Name == name {
			return &Settings[i]
		}
	}
	return nil
}

func known(name v1alpha1.Setting) bool {
	return name == v1alpha1.SettingAsync || name == v1alpha1.SettingBackoff || name == v1alpha1.SettingBudget || settingNamed(name) != nil
}

// SettingBehind returns the setting that bears on keys that wait for the reason, or "" if none does.
func SettingBehind(reason v1alpha1.WaitReason) v1alpha1.Setting {
	for i := range Settings {
		if slices.Contains(Settings[i].reasons, reason) {
			return Settings[i].Name
		}
	}
	return ""
}

// Value is a setting with its value in words.
type Value struct {
	Setting v1alpha1.Setting
	Text    string
}

// Values spells each limit that is set, in the order of the spec.
func Values(l *v1alpha1.Limits) []Value {
	var values []Value
	for i := range Settings {
		if s := &Settings[i]; s.isSet(l) {
			values = append(values, Value{s.Name, s.format(l)})
		}
	}
	return values
}

// Without returns the limits, less the settings that are to be left out.
func Without(l *v1alpha1.Limits, leftOut func(v1alpha1.Setting) bool) v1alpha1.Limits {
	var rest v1alpha1.Limits
	for i := range Settings {
		if s := &Settings[i]; s.isSet(l) && !leftOut(s.Name) {
			s.copy(&rest, l)
		}
	}
	return rest
}

// Gauge is one series of sluice_limit.
type Gauge struct {
	// Name is the value of the label "limit".
	Name  string
	Value float64
	// Summed is true if controllers that share their labels have the sum of their values, and not the greatest.
	Summed bool
}

// Gauges returns the series of valid limits. One that is unset or zero has none, unless it has a default.
func Gauges(l *v1alpha1.Limits) []Gauge {
	var gauges []Gauge
	for i := range Settings {
		s := &Settings[i]
		for j, name := range s.series {
			value := s.whenUnset
			if s.isSet(l) {
				value = s.numbers(l)[j]
			}
			if value > 0 || s.whenUnset > 0 {
				gauges = append(gauges, Gauge{name, value, s.summed})
			}
		}
	}
	return gauges
}
