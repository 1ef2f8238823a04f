// Generate writes the test provider's controllers with Upjet's generator: under governed/ from the
// derived template, and under stock/ from Upjet's own. Its argument is the test provider's folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/crossplane/upjet/v2/pkg/config"
	"github.com/crossplane/upjet/v2/pkg/pipeline"
	"github.com/crossplane/upjet/v2/pkg/pipeline/templates"
	"golang.org/x/tools/imports"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	template, err := upjet.ControllerTemplate(upjet.TemplateOptions{OptionsPackage: testprovider.Package + "/limits"})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(
		generate(os.Args[1], "governed", testprovider.Config(nil, config.WithControllerTemplate(template)), apis.Kinds()...),
		generate(os.Args[1], "stock", testprovider.Config(nil, config.WithControllerTemplate(templates.ControllerTemplate)), "SDKThing", "ClusterThing", "FrameworkThing"),
	); err != nil {
		log.Fatal(err)
	}
}

func generate(root, folder string, provider *config.Provider, kinds ...string) error {
	generator := pipeline.NewControllerGenerator(root, "", testprovider.Package, folder, pipeline.WithControllerTemplate(provider.ControllerTemplate))
	generator.LicenseHeaderPath = os.DevNull
	for _, kind := range kinds {
		if _, err := generator.Generate(provider.Resources[apis.TerraformType(kind)], testprovider.Package+"/apis", testprovider.Package+"/features"); err != nil {
			return err
		}
		if err := goimports(filepath.Join(root, folder, strings.ToLower(kind), "zz_controller.go")); err != nil {
			return err
		}
	}
	return nil
}

// goimports does what Upjet's pipeline does last.
func goimports(path string) error {
	source, err := imports.Process(path, nil, nil)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(path, source, 0o644), os.Chmod(path, 0o644))
}
