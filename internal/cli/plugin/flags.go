package plugin

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// FlagValue is a flag that a function parses.
type FlagValue struct {
	Syntax policy.Syntax
	Parse  func(string) error
}

// Set implements pflag.Value.
func (v *FlagValue) Set(text string) error { return v.Parse(text) }

// Type implements pflag.Value.
func (v *FlagValue) Type() string { return v.Syntax.Pattern }

func (v *FlagValue) String() string { return "" }

// OneOf takes one of the choices, in any case.
func OneOf[T ~string](to *T, choices ...T) *FlagValue {
	return &FlagValue{policy.SyntaxOf(choices...), func(text string) (err error) {
		*to, err = policy.ParseChoice(text, choices...)
		return err
	}}
}

// Optional leaves a field nil unless its flag is given.
func Optional[T any](to **T, pattern string, parse func(string) (T, error)) *FlagValue {
	return &FlagValue{policy.Syntax{Pattern: pattern}, func(text string) error {
		value, err := parse(text)
		*to = &value
		return err
	}}
}

var negative = regexp.MustCompile(`^-\d`)

// AddLimitFlags adds a flag that fills the limits for each setting that has one.
func AddLimitFlags(flags *pflag.FlagSet, limits *v1alpha1.Limits) {
	for _, setting := range policy.Settings {
		if setting.Help != "" {
			value := &FlagValue{setting.Syntax, func(text string) error {
				if negative.MatchString(text) {
					return fmt.Errorf("it cannot be negative; to lift the limit, use --from-code %s, or undo a budget with unset", setting.Name)
				}
				return setting.Parse(limits, text)
			}}
			flags.VarPF(value, FlagName(setting.Name), "", setting.Help).NoOptDefVal = setting.Syntax.Bare
		}
	}
}

var wordStart = regexp.MustCompile(`[.]|([A-Z])`)

// FlagName turns backoff.maxDelay into backoff-max-delay.
func FlagName(setting v1alpha1.Setting) string {
	return strings.ToLower(wordStart.ReplaceAllString(string(setting), "-$1"))
}

// ParseSetting finds a setting by its name in a policy or by its flag's.
func ParseSetting(text string, allowed []v1alpha1.Setting) (v1alpha1.Setting, error) {
	letters := strings.NewReplacer("-", "", ".", "")
	for _, setting := range allowed {
		if strings.EqualFold(letters.Replace(text), letters.Replace(string(setting))) {
			return setting, nil
		}
	}
	return "", fmt.Errorf("unknown setting %q; write one of %s", text, strings.Join(NamesOf(allowed), ", "))
}

// NamesOf returns the settings' names as text.
func NamesOf(settings []v1alpha1.Setting) []string {
	names := make([]string, len(settings))
	for i, setting := range settings {
		names[i] = string(setting)
	}
	return names
}
