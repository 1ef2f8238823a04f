package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/sluice/sluice/api/v1alpha1"
)

// valueType is how the values of one type are read, spelled, checked and measured.
// None of its functions is given an absent value.
type valueType[T comparable] struct {
	syntax Syntax
	parse  func(string) (T, error)
	format func(T) string
	check  func(*checker, *field.Path, T)
	// numbers is nil for a type that no series shows.
	numbers func(T) []float64
}

// Syntax is how a value is written on a command line.
type Syntax struct {
	// Pattern stands for the value in the help, such as N[/PER][,BURST].
	Pattern string
	// Choices are the values of an enum.
	Choices []string
	// Bare is the value of a flag that is given without one. If it is empty, the flag needs one.
	Bare string
}

var boolean = valueType[*bool]{
	syntax: Syntax{Pattern: "bool", Bare: "true"},
	parse:  pointerTo(strconv.ParseBool),
	format: plain[bool],
	check:  func(*checker, *field.Path, *bool) {},
}

func number(least, most int32) valueType[*int32] {
	return valueType[*int32]{
		syntax:  Syntax{Pattern: "N"},
		parse:   pointerTo(ParseNumber),
		format:  plain[int32],
		check:   func(c *checker, path *field.Path, value *int32) { c.number(path, value, least, most) },
		numbers: func(value *int32) []float64 { return []float64{float64(*value)} },
	}
}

var (
	duration         = durationType((*checker).duration)
	positiveDuration = durationType((*checker).positiveDuration)
)

func durationType(check func(*checker, *field.Path, *v1alpha1.Duration)) valueType[*v1alpha1.Duration] {
	return valueType[*v1alpha1.Duration]{
		syntax:  Syntax{Pattern: "DURATION"},
		parse:   parseDuration,
		format:  plain[v1alpha1.Duration],
		check:   check,
		numbers: func(value *v1alpha1.Duration) []float64 { return []float64{DurationOr(value, 0).Seconds()} },
	}
}

func enum[T ~string](choices ...T) valueType[T] {
	return valueType[T]{
		syntax: SyntaxOf(choices...),
		parse:  func(text string) (T, error) { return ParseChoice(text, choices...) },
		format: func(value T) string { return string(value) },
		check:  func(c *checker, path *field.Path, value T) { oneOf(c, path, value, choices...) },
	}
}

// SyntaxOf returns the syntax of an enum.
func SyntaxOf[T ~string](choices ...T) Syntax {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	return Syntax{Pattern: strings.Join(words, "|"), Choices: words}
}

// ParseChoice reads one of the choices, in any case.
func ParseChoice[T ~string](text string, choices ...T) (T, error) {
	if i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), text) }); i >= 0 {
		return choices[i], nil
	}
	return "", fmt.Errorf("write one of %s", strings.Join(SyntaxOf(choices...).Choices, ", "))
}

// ParseNumber reads a whole number.
func ParseNumber(text string) (int32, error) {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("write a whole number, such as 8")
	}
	return int32(number), nil
}

func parseDuration(text string) (*v1alpha1.Duration, error) {
	value := v1alpha1.Duration(text)
	_, err := ParseDuration(value)
	return &value, err
}

func pointerTo[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}

func plain[T any](value *T) string { return fmt.Sprint(*value) }
