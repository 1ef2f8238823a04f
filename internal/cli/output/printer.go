// Package output prints the results of commands, and keeps the text in them harmless to a terminal and a shell.
package output

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"
)

// outputFormat is the value of --output.
type outputFormat string

// The formats.
const (
	formatText outputFormat = ""
	FormatJSON outputFormat = "json"
	FormatYAML outputFormat = "yaml"
)

// Absent fills a cell that has no value.
const Absent = "-"

// Printer is the only way to the terminal. Any governed process can write a report, so it escapes
// control characters in all that it prints.
type Printer struct {
	genericiooptions.IOStreams

	Format outputFormat
	// Err is the first failure to write a result.
	Err error
}

// Write prints text as it is, so the caller must have made it safe.
func (p *Printer) Write(text string) {
	if _, err := io.WriteString(p.Out, text); p.Err == nil {
		p.Err = err
	}
}

// Line prints one line of a result. Like table, it prints nothing under --output.
func (p *Printer) Line(format string, args ...any) {
	if p.Format == formatText {
		p.Write(visible(fmt.Sprintf(format, args...)) + "\n")
	}
}

// Table prints rows in aligned columns.
func (p *Printer) Table(rows [][]string) {
	if p.Format != formatText {
		return
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(columns, visible(cell)+"\t")
		}
		_, _ = io.WriteString(columns, "\n")
	}
	_ = columns.Flush() // A strings.Builder cannot fail.
	for line := range strings.Lines(aligned.String()) {
		p.Write(strings.TrimRight(line, " \n") + "\n")
	}
}

// Document prints a result under --output, and nothing otherwise.
func (p *Printer) Document(result any) error {
	if p.Format == formatText {
		return nil
	}
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	text := escapeForDocument(data) + "\n"
	if p.Format == FormatYAML {
		data, err = yaml.JSONToYAML([]byte(text))
		if err != nil {
			return err
		}
		text = escapeForDocument(data)
	}
	p.Write(text)
	return nil
}

// Warn prints a warning on standard error, in every format.
func (p *Printer) Warn(format string, args ...any) {
	_, _ = fmt.Fprintln(p.ErrOut, "Warning:", visible(fmt.Sprintf(format, args...)))
}

// HandleWarningHeaderWithContext shows the warnings of the API server and the webhook.
func (p *Printer) HandleWarningHeaderWithContext(_ context.Context, _ int, _, message string) {
	p.Warn("%s", message)
}

// Fail prints an error on standard error, with a line for each of joined ones.
func (p *Printer) Fail(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			p.Fail(one)
		}
		return
	}
	_, _ = fmt.Fprintln(p.ErrOut, "error:", visible(err.Error()))
}

// visible spells out, as Go does, each character that a terminal would act on and not show.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// escapeForDocument escapes what the encoders let through, such as DEL, C1 and direction marks.
func escapeForDocument(data []byte) string {
	var shown strings.Builder
	for _, r := range string(data) {
		if unicode.IsGraphic(r) || r == '\n' || r > 0xffff {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, `\u%04x`, r)
		}
	}
	return shown.String()
}
