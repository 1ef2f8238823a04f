package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

// flagValue is a flag that a function parses.
type flagValue struct {
	syntax policy.Syntax
	parse  func(string) error
}

func (v *flagValue) Set(text string) error { return v.parse(text) }
func (v *flagValue) Type() string          { return v.syntax.Pattern }
func (v *flagValue) String() string        { return "" }

// oneOf takes one of the choices, in any case.
func oneOf[T ~string](to *T, choices ...T) *flagValue {
	return &flagValue{policy.SyntaxOf(choices...), func(text string) (err error) {
		*to, err = policy.ParseChoice(text, choices...)
		return err
	}}
}

// optional leaves a field nil unless its flag is given.
func optional[T any](to **T, pattern string, parse func(string) (T, error)) *flagValue {
	return &flagValue{policy.Syntax{Pattern: pattern}, func(text string) error {
		value, err := parse(text)
		*to = &value
		return err
	}}
}

var negative = regexp.MustCompile(`^-\d`)

// addLimitFlags adds a flag that fills the limits for each setting that has one.
func addLimitFlags(flags *pflag.FlagSet, limits *v1alpha1.Limits) {
	for _, setting := range policy.Settings {
		if setting.Help != "" {
			value := &flagValue{setting.Syntax, func(text string) error {
				if negative.MatchString(text) {
					return fmt.Errorf("it cannot be negative; to lift the limit, use --from-code %s, or undo a budget with unset", setting.Name)
				}
				return setting.Parse(limits, text)
			}}
			flags.VarPF(value, flagName(setting.Name), "", setting.Help).NoOptDefVal = setting.Syntax.Bare
		}
	}
}

var wordStart = regexp.MustCompile(`[.]|([A-Z])`)

// flagName turns backoff.maxDelay into backoff-max-delay.
func flagName(setting v1alpha1.Setting) string {
	return strings.ToLower(wordStart.ReplaceAllString(string(setting), "-$1"))
}

// everyLimit lists the limits, in the order of the spec.
var everyLimit = func() (names []v1alpha1.Setting) {
	for _, setting := range policy.Settings {
		names = append(names, setting.Name)
	}
	return names
}()

// parseSetting finds a setting by its name in a policy or by its flag's.
func parseSetting(text string, allowed []v1alpha1.Setting) (v1alpha1.Setting, error) {
	letters := strings.NewReplacer("-", "", ".", "")
	for _, setting := range allowed {
		if strings.EqualFold(letters.Replace(text), letters.Replace(string(setting))) {
			return setting, nil
		}
	}
	return "", fmt.Errorf("unknown setting %q; write one of %s", text, strings.Join(namesOf(allowed), ", "))
}

func namesOf(settings []v1alpha1.Setting) []string {
	names := make([]string, len(settings))
	for i, setting := range settings {
		names[i] = string(setting)
	}
	return names
}
