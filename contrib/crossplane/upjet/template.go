package upjet

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/crossplane/upjet/v2/pkg/pipeline/templates"
)

// TemplateOptions shape the generated controllers. The zero value works.
type TemplateOptions struct {
	// Base is the provider's own controller template, if it has one. The default is Upjet's.
	Base string

	// OptionsPackage is the import path of a package of the provider that declares
	//
	//	func Options(kind schema.GroupVersionKind) upjet.Options
	//
	// Each controller calls it once, as it is set up. The default is the zero [Options].
	OptionsPackage string
}

// ControllerTemplate returns a template for Upjet's config.WithControllerTemplate that routes every
// kind through a [Governor]. It edits the template of the Upjet that the provider builds with, and
// fails if that lacks one of the places to edit, rather than leave a limit without effect.
func ControllerTemplate(options TemplateOptions) (string, error) {
	const kind = `{{ .TypePackageAlias }}{{ .CRD.Kind }}_GroupVersionKind`
	imports := `sluiceupjet "github.com/sluice/sluice/contrib/crossplane/upjet"`
	governorOptions := `sluiceupjet.Options{}`
	if path := options.OptionsPackage; path != "" {
		if !importPath.MatchString(path) {
			return "", fmt.Errorf("OptionsPackage %q is not an import path: write one such as example.com/provider/internal/limits", path)
		}
		imports += "\n\tsluiceoptions " + strconv.Quote(path)
		governorOptions = `sluiceoptions.Options(` + kind + `)`
	}

	text := cmp.Or(options.Base, templates.ControllerTemplate)
	if path := upjetV1.FindString(text); path != "" {
		return "", fmt.Errorf("TemplateOptions.Base is an Upjet v1 template: it imports %q, and the adapter is built on Upjet v2, "+
			"whose types are different ones; move the provider and its template to Upjet v2.3.0 or later", path)
	}
	for _, edit := range []edit{
		appendLine(`import (`, imports),
		appendLine(`func Setup(mgr ctrl.Manager, o tjcontroller.Options) error {`,
			`governor := sluiceupjet.NewGovernor(mgr, xpresource.ManagedKind(`+kind+`), o, `+governorOptions+`)`),
		rewriteCall(`tjcontroller.NewAPICallbacks`, `(?s).*`, `governor.Callbacks(tjcontroller.NewAPICallbacks($0))`),
		rewriteCall(`tjcontroller.NewConnector`, `(?s)^(.*?)o\.WorkspaceStore(.*)`, `tjcontroller.NewConnector(${1}governor.Workspaces(o.WorkspaceStore)$2)`),
		respell(`managed.WithExternalConnecter(`, `managed.WithExternalConnector(`),
		rewriteCall(`managed.WithExternalConnector`, `(?s).*`, `managed.WithExternalConnector(governor.Connector($0))`),
		rewriteCall(`managed.NewReconciler`, `(?s)^([^,]+)(.*)`, `managed.NewReconciler(governor.Manager($1)$2)`),
		rewriteCall(`ctrl.NewControllerManagedBy`, `^mgr$`, `governor.NewController()`),
		rewriteCall(`ratelimiter.NewReconciler`, `(?s)^\s*name,\s*(.*),\s*o\.GlobalRateLimiter,?\s*$`, `governor.Reconciler($1)`),
	} {
		edited, err := edit(text)
		if err != nil {
			return "", fmt.Errorf("cannot govern the controller template: %w; give TemplateOptions.Base a template that follows Upjet's own there", err)
		}
		text = edited
	}
	return text, nil
}

var importPath = regexp.MustCompile(`^[\w.~+-]+(/[\w.~+-]+)*$`)

// upjetV1 matches the path of an import from Upjet v1, under either of its module paths.
var upjetV1 = regexp.MustCompile(`github\.com/(crossplane|upbound)/upjet/pkg/[\w/]+`)

// An edit changes one place in a template, or says that the place is missing.
type edit func(template string) (string, error)

func respell(old, current string) edit {
	return func(text string) (string, error) {
		return strings.ReplaceAll(text, old, current), nil
	}
}

func appendLine(anchor, line string) edit {
	return func(text string) (string, error) {
		before, after, err := cutOnce(text, anchor)
		return before + anchor + "\n\t" + line + after, err
	}
}

// rewriteCall replaces the one call of a function. The replacement may refer to the groups of the
// pattern, which is matched against the call's arguments.
func rewriteCall(function, arguments, replacement string) edit {
	pattern := regexp.MustCompile(arguments)
	return func(text string) (string, error) {
		before, rest, err := cutOnce(text, function+"(")
		if err != nil {
			return "", err
		}
		end := closingParenthesis(rest)
		if end < 0 {
			return "", fmt.Errorf("the call of %s has no closing parenthesis", function)
		}
		match := pattern.FindStringSubmatchIndex(rest[:end])
		if match == nil {
			return "", fmt.Errorf("the call of %s has unexpected arguments", function)
		}
		return before + string(pattern.ExpandString(nil, replacement, rest, match)) + rest[end+1:], nil
	}
}

func cutOnce(text, anchor string) (before, after string, err error) {
	if count := strings.Count(text, anchor); count != 1 {
		return "", "", fmt.Errorf("it has %q %d times, not once", anchor, count)
	}
	before, after, _ = strings.Cut(text, anchor)
	return before, after, nil
}

// parentheses also matches template actions, strings and comments, so that those inside are passed over.
var parentheses = regexp.MustCompile(`(?s:\{\{.*?\}\})|"(?:\{\{.*?\}\}|\\.|[^"\\\n])*"|//.*|[()]`)

// closingParenthesis returns the index of the first one that has no opening one, or -1.
func closingParenthesis(text string) int {
	depth := 0
	for _, token := range parentheses.FindAllStringIndex(text, -1) {
		switch text[token[0]] {
		case '(':
			depth++
		case ')':
			depth--
			if depth < 0 {
				return token[0]
			}
		}
	}
	return -1
}
