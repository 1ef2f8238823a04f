package output

import (
	"fmt"
	"regexp"
	"strings"
)

// PlainWord matches text that needs no quotes in a shell.
var PlainWord = regexp.MustCompile(`^[-A-Za-z0-9_./:=,]+$`)

// ShellWord quotes text so that a suggested command is safe to paste.
func ShellWord(text string) string {
	if PlainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Count spells a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// SomeOf lists the first few items.
func SomeOf(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
