package schema_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var (
	// embeddedYAML finds a page's yaml blocks, and the here-documents of its shell blocks.
	embeddedYAML = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```|<<-? ?['\"]?EOF['\"]?[^\n]*\n(.*?)^ *EOF$")
	separator    = regexp.MustCompile(`(?m)^ *---.*\n`)

	// unpublished are the folders that hold no policy for users, or hold templates.
	unpublished = []string{".git", "bin", "dist", "testdata", "templates"}
)

// published is a policy that users may copy.
type published struct {
	File   string
	Object *unstructured.Unstructured
}

// publishedUnder finds the policies in the YAML and Markdown files under a path of the repository.
func publishedUnder(root string) []published {
	GinkgoHelper()
	repository := os.DirFS(controlplane.Path())
	var found []published
	Expect(fs.WalkDir(repository, root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(unpublished, entry.Name()):
			return fs.SkipDir
		}
		for _, document := range documentsOf(repository, file) {
			if object := asPolicy(file, document); object != nil {
				found = append(found, published{file, object})
			}
		}
		return nil
	})).To(Succeed())
	return found
}

func documentsOf(repository fs.FS, file string) []string {
	GinkgoHelper()
	extension := path.Ext(file)
	if extension != ".md" && extension != ".yaml" && extension != ".yml" {
		return nil
	}
	text, err := fs.ReadFile(repository, file)
	Expect(err).NotTo(HaveOccurred())
	if extension != ".md" {
		return separator.Split(string(text), -1)
	}
	var documents []string
	for _, block := range embeddedYAML.FindAllStringSubmatch(string(text), -1) {
		documents = append(documents, separator.Split(block[1]+block[2], -1)...)
	}
	return documents
}

// asPolicy returns the policy that a document is, or that it is an excerpt of, or else nil.
// An excerpt is a spec, or some fields of one, on a page.
func asPolicy(file, document string) *unstructured.Unstructured {
	GinkgoHelper()
	var fields map[string]any
	if err := yaml.Unmarshal([]byte(document), &fields); err != nil {
		Expect(document).NotTo(ContainSubstring(policyKind), "%s: %v", file, err)
		return nil
	}
	if fields["kind"] == policyKind {
		return &unstructured.Unstructured{Object: fields}
	}
	if path.Ext(file) != ".md" {
		return nil
	}
	if spec, ok := fields["spec"].(map[string]any); ok && len(fields) == 1 {
		fields = spec
	}
	for name := range schemaOf(policyKind).Properties["spec"].Properties {
		if fields[name] != nil {
			if fields["target"] == nil {
				fields["target"] = map[string]any{"kind": "Pod"}
			} else if len(fields) == 1 {
				fields["paused"] = true
			}
			object := parse(policyHeader)
			object.Object["spec"] = fields
			return object
		}
	}
	return nil
}

var _ = Describe("Published policies", func() {
	It("are accepted by the API server and understood by the library", func(ctx SpecContext) {
		policies := publishedUnder(".")
		Expect(policies).To(ContainElement(HaveField("File", HaveSuffix(".md"))))
		Expect(policies).To(ContainElement(HaveField("File", HaveSuffix(".yaml"))))
		for _, p := range policies {
			manifest, err := p.Object.MarshalJSON()
			Expect(err).NotTo(HaveOccurred())
			By(p.File + ": " + string(manifest))
			Expect(dryRun(ctx, string(manifest))).To(ContainSubstring("created"))
			Expect(policy.Decode(p.Object)).To(HaveField("Unknown", BeEmpty()))
		}
	})

	It("show every field in config/samples", func() {
		var samples []*unstructured.Unstructured
		for _, p := range publishedUnder("config/samples") {
			samples = append(samples, p.Object)
		}
		Expect(unusedFields(policyKind, "spec", samples)).To(BeEmpty())
	})

	It("can be applied as a folder", func(ctx SpecContext) {
		output, err := plane.Kubectl(ctx, "", "apply", "--dry-run=server", "-f", controlplane.Path("config", "samples"))
		Expect(err).NotTo(HaveOccurred())
		Expect(strings.Count(output, "created")).To(Equal(len(publishedUnder("config/samples"))))
	})
})
