// Command settings writes the lists of settings in ConcurrencyPolicySpec's markers, from the table in
// internal/policy. make generate runs it before controller-gen.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/policy"
)

const file = "api/v1alpha1/concurrencypolicy_types.go"

func main() {
	source, err := os.ReadFile(file)
	if err != nil {
		log.Fatal(err)
	}
	text := string(source)
	text = replace(text, `rule=".*",message="the policy sets nothing`, `rule="`+setsSomething()+`",message="the policy sets nothing`)
	text = replace(text, `rule=".*",fieldPath=".unset"`, `rule="`+neverSetAndUnset()+`",fieldPath=".unset"`)
	text = replace(text, `rule=".*",fieldPath=".target.objects",message="a policy with objects`,
		`rule="`+fitsObjects()+`",fieldPath=".target.objects",message="a policy with objects`)
	text = replace(text, `items:Enum=paused;.*`, "items:Enum="+strings.Join(unsettable(), ";"))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		log.Fatal(err)
	}
}

// replace changes the one match of a pattern.
func replace(text, pattern, replacement string) string {
	marker := regexp.MustCompile(pattern)
	if matches := len(marker.FindAllString(text, -1)); matches != 1 {
		log.Fatalf("%s has %d markers like %s; it needs exactly one", file, matches, pattern)
	}
	return marker.ReplaceAllLiteralString(text, replacement)
}

// settings returns the name of each setting. A budget is one too, though no limit of a single controller.
func settings() []string {
	var names []string
	for _, setting := range policy.Settings {
		names = append(names, string(setting.Name))
	}
	return append(names, string(v1alpha1.SettingBudget))
}

// specFields returns the fields of the spec that hold settings, such as backoff for backoff.maxDelay.
func specFields() []string {
	var fields []string
	for _, name := range settings() {
		field, _, _ := strings.Cut(name, ".")
		fields = append(fields, field)
	}
	return slices.Compact(fields)
}

func unsettable() []string {
	names := settings()
	for _, field := range specFields() {
		if !slices.Contains(names, field) {
			names = append(names, field)
		}
	}
	return names
}

func has(name string) string {
	if block, _, nested := strings.Cut(name, "."); nested {
		return has(block) + " && has(self." + name + ")"
	}
	return "has(self." + name + ")"
}

func anyOf(names []string, condition func(string) string) string {
	var conditions []string
	for _, name := range names {
		conditions = append(conditions, condition(name))
	}
	return strings.Join(conditions, " || ")
}

func setsSomething() string {
	return anyOf(specFields(), has) + " || (has(self.unset) && size(self.unset) > 0)"
}

func neverSetAndUnset() string {
	both := anyOf(settings(), func(name string) string { return fmt.Sprintf("(s == '%s' && %s)", name, has(name)) })
	return "!has(self.unset) || !self.unset.exists(s, " + both + ")"
}

func fitsObjects() string {
	var allowed []string
	for _, setting := range policy.Settings {
		if setting.ForObjects {
			allowed = append(allowed, string(setting.Name))
		}
	}
	others := slices.DeleteFunc(specFields(), func(field string) bool { return slices.Contains(allowed, field) })
	return fmt.Sprintf("!has(self.target.objects) || !(%s || (has(self.unset) && self.unset.exists(s, !(s in ['%s']))))",
		anyOf(others, has), strings.Join(allowed, "', '"))
}
