package upjet_test

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"
	"text/template"

	"github.com/crossplane/upjet/v2/pkg/pipeline/templates"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

// The test provider's controllers show that the result compiles and works. This covers the
// branches of the template that they do not take.
func TestTemplateGovernsEveryClientSyncOrAsync(t *testing.T) {
	g := NewWithT(t)
	text, err := upjet.ControllerTemplate(upjet.TemplateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	parsed := template.Must(template.New("controller").Parse(text))

	for _, client := range []string{"UseTerraformPluginSDKClient", "UseTerraformPluginFrameworkClient", "CLI"} {
		for _, async := range []bool{true, false} {
			var source strings.Builder
			g.Expect(parsed.Execute(&source, map[string]any{
				"Header": "", "GenStatement": "", "Imports": "", "Package": "bucket", "TypePackageAlias": "v1.",
				"CRD": map[string]string{"Kind": "Bucket"}, client: true, "UseAsync": async,
			})).To(Succeed())
			g.Expect(parser.ParseFile(token.NewFileSet(), "", source.String(), 0)).Error().NotTo(HaveOccurred())
			g.Expect(source.String()).To(And(MatchRegexp(`governor\.Connector\(\s*tjcontroller\.New`), Not(ContainSubstring("ratelimiter.NewReconciler"))))
			g.Expect(source.String()).To(ContainSubstring("managed.NewReconciler(governor.Manager(mgr), "))
			g.Expect(strings.Contains(source.String(), "governor.Callbacks(")).To(Equal(async))
		}
	}
}

func TestTemplateKeepsAProvidersOwnChanges(t *testing.T) {
	g := NewWithT(t)
	base := strings.NewReplacer(
		"NewReconciler(name, r, ", `NewReconciler(name, traced(r, ":-)", "$1"), `,
		"WithExternalConnecter(", "WithExternalConnector( // 1) connect\n",
	).Replace(templates.ControllerTemplate)

	g.Expect(upjet.ControllerTemplate(upjet.TemplateOptions{Base: base})).To(And(
		ContainSubstring(`Complete(governor.Reconciler(traced(r, ":-)", "$1")))`),
		ContainSubstring("governor.Connector( // 1) connect\n"),
	))
}

func TestTemplateRefusesWhatItCannotGovern(t *testing.T) {
	changed := func(old, replacement string) upjet.TemplateOptions {
		return upjet.TemplateOptions{Base: strings.Replace(templates.ControllerTemplate, old, replacement, 1)}
	}
	for message, options := range map[string]upjet.TemplateOptions{
		`it has "tjcontroller.NewAPICallbacks(" 0 times`:                                           changed("NewAPICallbacks", "NewOtherCallbacks"),
		`it has "ctrl.NewControllerManagedBy(" 2 times`:                                            changed("return nil", "ctrl.NewControllerManagedBy(mgr)"),
		"the call of ratelimiter.NewReconciler has unexpected arguments":                           changed("o.GlobalRateLimiter", "mine"),
		"the call of ratelimiter.NewReconciler has no closing":                                     changed("o.GlobalRateLimiter))", ""),
		`is an Upjet v1 template: it imports "github.com/crossplane/upjet/pkg/controller/handler"`: {Base: strings.ReplaceAll(templates.ControllerTemplate, "/v2/", "/")},
		`is an Upjet v1 template: it imports "github.com/upbound/upjet/pkg/controller/handler"`:    changed("crossplane/upjet/v2", "upbound/upjet"),
		`OptionsPackage "my limits" is not an import path`:                                         {OptionsPackage: "my limits"},
	} {
		NewWithT(t).Expect(upjet.ControllerTemplate(options)).Error().To(MatchError(ContainSubstring(message)))
	}
}
