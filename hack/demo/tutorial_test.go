package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var (
	// tutorialStep is a block of commands, and the output that the page shows right after it, if any.
	tutorialStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	// varying matches what differs from run to run: figures, bars, and the dots that stand for lines left out.
	varying = regexp.MustCompile(`\S*(\d|\[[#.]+\]|\.\.\.)\S*`)
)

// missingWords returns the words of the shown output from the first one that the real output lacks.
func missingWords(shown, output string) []string {
	words := strings.Fields(varying.ReplaceAllString(shown, ""))
	for word := range strings.FieldsSeq(output) {
		if len(words) > 0 && word == words[0] {
			words = words[1:]
		}
	}
	return words
}

func TestTheTutorialsCommandsPrintWhatItShows(t *testing.T) {
	g, playground := launch(t, "--playground")
	g.Eventually(playground).Should(gbytes.Say("Ctrl-C stops everything"))
	export := regexp.MustCompile(`export KUBECONFIG='.+`).Find(playground.Out.Contents())
	g.Expect(export).NotTo(BeEmpty())

	page, err := os.ReadFile(controlplane.Path("docs", "tutorial.md"))
	g.Expect(err).NotTo(HaveOccurred())
	steps := tutorialStep.FindAllStringSubmatch(string(page), -1)
	g.Expect(steps).NotTo(BeEmpty())
	cache := t.TempDir()
	for _, step := range steps {
		commands, shown := step[1], step[2]
		// Where the reader is told to wait, the test asks again until the output has caught up.
		g.Eventually(func(g Gomega) {
			user := exec.Command("sh", "-ec", string(export)+"\n"+commands)
			user.Env = append(os.Environ(), "KUBECACHEDIR="+cache, "KUBERC=off")
			output, err := user.CombinedOutput()
			if err != nil {
				StopTrying(commands + string(output)).Wrap(err).Now()
			}
			g.Expect(missingWords(shown, string(output))).To(BeEmpty(), "%s%s", commands, output)
		}, 3*time.Minute, 2*time.Second).Should(Succeed())
	}

	// The playground's bars show what the cloud has counted.
	g.Eventually(playground).Should(gbytes.Say(`reconciles +4, limit 4 (?s:.*)reconciles +1, limit 1 `))
	running := slices.Concat(numbers(string(playground.Out.Contents()), `reconciles +(\d+),`)...)
	g.Expect(slices.Max(running)).To(BeNumerically(">", 8), "autoConcurrency never passed the fixed limit")

	for range 2 {
		g.Expect(syscall.Kill(-playground.Command.Process.Pid, syscall.SIGINT)).To(Succeed())
	}
	g.Eventually(playground).Should(gexec.Exit(0))
}
