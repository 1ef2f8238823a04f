package crossplane_test

import (
	"encoding/json"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/version"
)

const oldestUpjet = "github.com/crossplane/upjet/v2@v2.3.0"

type goMod struct {
	Go      string
	Require []struct{ Path, Version string }
}

func goJSON(g Gomega, into any, args ...string) {
	command := exec.Command("go", args...)
	command.Env = append(command.Environ(), "GOWORK=off")
	output, err := command.Output()
	g.Expect(err).NotTo(HaveOccurred(), "go %v: %s", args, output)
	g.Expect(json.Unmarshal(output, into)).To(Succeed())
}

// A provider has at least the versions that its Upjet names. Go raises any that the adapter or the
// library names higher.
func TestImportingTheAdapterRaisesNoVersionOfTheOldestUpjet(t *testing.T) {
	g := NewWithT(t)
	var download struct{ GoMod string }
	goJSON(g, &download, "mod", "download", "-json", oldestUpjet)
	var upjet goMod
	goJSON(g, &upjet, "mod", "edit", "-json", download.GoMod)
	has := map[string]string{"github.com/crossplane/upjet/v2": "v2.3.0", "go": "v" + upjet.Go}
	for _, module := range upjet.Require {
		has[module.Path] = module.Version
	}
	g.Expect(has).To(HaveKeyWithValue("github.com/crossplane/crossplane-runtime/v2", "v2.2.0"))

	for _, file := range []string{"go.mod", "../../go.mod"} {
		var ours goMod
		goJSON(g, &ours, "mod", "edit", "-json", file)
		asks := map[string]string{"go": "v" + ours.Go}
		for _, module := range ours.Require {
			asks[module.Path] = module.Version
		}
		var raised []string
		for path, asked := range asks {
			if had, ok := has[path]; ok && version.MustParseSemantic(asked).GreaterThan(version.MustParseSemantic(had)) {
				raised = append(raised, path+" "+had+" => "+asked)
			}
		}
		g.Expect(raised).To(BeEmpty(), file)
	}
}
