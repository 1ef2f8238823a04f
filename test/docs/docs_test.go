// Package docs_test checks the Markdown pages. Their policies are sent to an API server by test/integration/schema.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var (
	repository = os.DirFS("../..")

	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	fenced  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	// elision stands for lines that a snippet leaves out.
	elision = regexp.MustCompile(`(?m)^\s*// \.\.\.$`)
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// pageAddress is the address of one of the repository's files.
	pageAddress = regexp.MustCompile(`/sluice/blob/main/([\w/.-]+\w)`)
	// notInAnchors is what GitHub drops from a heading.
	notInAnchors = regexp.MustCompile(`[^a-z0-9_ -]`)
)

// filesEndingIn returns the contents of the repository's files, by path.
func filesEndingIn(g *WithT, suffix string) map[string]string {
	files := map[string]string{}
	g.Expect(fs.WalkDir(repository, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(file, suffix):
			content, err := fs.ReadFile(repository, file)
			files[file] = string(content)
			return err
		default:
			return nil
		}
	})).To(Succeed())
	g.Expect(files).NotTo(BeEmpty())
	return files
}

func folded(text string) string { return strings.Join(strings.Fields(text), " ") }

func isExcerpt(snippet, source string) bool {
	for _, part := range elision.Split(snippet, -1) {
		var found bool
		_, source, found = strings.Cut(source, folded(part))
		if !found {
			return false
		}
	}
	return true
}

// go vet compiles every Go file, so a snippet that stands in one compiles.
func TestEveryGoSnippetIsAnExcerptOfACompiledFile(t *testing.T) {
	g := NewWithT(t)
	var sources []string
	for _, source := range filesEndingIn(g, ".go") {
		sources = append(sources, folded(source))
	}
	checked := 0
	for page, text := range filesEndingIn(g, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			checked++
			if !slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(block[1], source) }) {
				t.Errorf("%s has a snippet that no Go file has; add it to test/docs/snippets_test.go:\n%s", page, block[1])
			}
		}
	}
	g.Expect(checked).To(BeNumerically(">", 5))
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	pages := filesEndingIn(NewWithT(t), ".md")
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && !slices.Contains(anchorsOf(pages[target]), anchor) {
				t.Errorf("%s links to %s#%s, which has no such heading", page, target, anchor)
			}
		}
	}
}

// People who have only a program have no clone, so its messages give a page's address and not its path.
func TestEveryPageThatAMessageNamesExists(t *testing.T) {
	g := NewWithT(t)
	var checked int
	for file, source := range filesEndingIn(g, ".go") {
		for _, match := range pageAddress.FindAllStringSubmatch(source, -1) {
			checked++
			g.Expect(fs.Stat(repository, match[1])).Error().NotTo(HaveOccurred(), file)
		}
	}
	g.Expect(checked).NotTo(BeZero())
}

func anchorsOf(page string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}
