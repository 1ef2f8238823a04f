package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

const asProgram = "SLUICE_DEMO_TEST_PROGRAM"

// TestMain lets the tests run this binary as the demo, which saves a build.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// launch runs the demo in a process group of its own, as a shell would. At the end of the test,
// nothing of it may be left.
func launch(t *testing.T, args ...string) (*WithT, *gexec.Session) {
	g, temp := NewWithT(t), t.TempDir()
	g.SetDefaultEventuallyTimeout(10 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	command := exec.Command(os.Args[0], args...)
	command.Env = append(os.Environ(), asProgram+"=1", "TMPDIR="+temp)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	session, err := gexec.Start(command, t.Output(), t.Output())
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Eventually(session.Terminate()).Should(gexec.Exit())
		g.Expect(processes(g)).NotTo(ContainSubstring(temp))
		g.Expect(os.ReadDir(temp)).To(BeEmpty())
	})
	// Every server names a file under temp in its arguments, which is how a leftover would show.
	g.Eventually(processes).Should(ContainSubstring(temp))
	return g, session
}

func processes(g Gomega) string {
	list, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	g.Expect(err).NotTo(HaveOccurred())
	return string(list)
}

// numbers returns, for each match of a pattern, the numbers in its groups.
func numbers(text, pattern string) (all [][]int) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		var groups []int
		for _, digits := range match[1:] {
			number, _ := strconv.Atoi(digits)
			groups = append(groups, number)
		}
		all = append(all, groups)
	}
	return all
}

func TestTheDemoShowsItsScenesAndEndsByItself(t *testing.T) {
	file := filepath.Join(t.TempDir(), "demo.svg")
	g, session := launch(t, "--picture="+file)
	g.Eventually(session).Should(gexec.Exit(0))

	output := string(session.Out.Contents())
	g.Expect(output).NotTo(ContainSubstring("\x1b"))
	g.Expect(output).To(MatchRegexp(`(?s)\nbackup .* workers\n.*set --max-concurrent-reconciles=[2-4]\.`))
	g.Expect(output).To(MatchRegexp(`reconciles +[01], limit 1 .* waiting +[1-9]`))
	peaks := numbers(output, `a peak of (\d+) .* under a limit of (\d+)`)
	g.Expect(peaks).To(HaveLen(len(steps)))
	for _, peak := range peaks {
		// After a cut, a busy machine may deliver calls late that started under the higher limit.
		if wasCut := peak[1] == 4 || peak[1] == 10; wasCut {
			g.Expect(peak[0]).To(BeNumerically(">=", peak[1]))
		} else {
			g.Expect(peak[0]).To(Equal(peak[1]))
		}
	}
	made := numbers(output, `made (\d+) buckets in (\d+) calls`)[0]
	g.Expect(made[0]).To(And(BeNumerically(">=", tourBuckets), Equal(made[1])))
	g.Expect(output).To(MatchRegexp(`(?m)^buckets .* True +Enforced`))
	g.Expect(output).To(MatchRegexp(`(?i)did you mean .?Bucket`))

	bursts := numbers(output, `Edits: 20. Reconciles: (\d+)`)
	g.Expect(bursts).To(HaveLen(2))
	g.Expect(bursts[1][0]).To(BeNumerically("<", bursts[0][0]))

	_, search, _ := strings.Cut(output, "to make a backlog")
	g.Expect(search).To(MatchRegexp(`(?s)The limit is about.*waiting +[1-9]`))
	found := numbers(output, `The limit is about (\d+), and the capacity is (\d+)`)
	g.Expect(found).To(HaveLen(len(capacities)))
	g.Expect(found[1][0]).To(BeNumerically(">", found[2][0]), "the limit follows the capacity down")

	svg, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	var drawn struct {
		Limits []string `xml:"g>text"`
	}
	g.Expect(xml.Unmarshal(svg, &drawn)).To(Succeed())
	g.Expect(drawn.Limits).To(Equal([]string{"1", "8", "32", "4", "5", "40", "10", "60", "capacity 12", "capacity 32", "capacity 6"}))
}

func TestBarsAreRedrawnUnderTheText(t *testing.T) {
	g := NewWithT(t)
	var terminal bytes.Buffer
	out := &screen{out: &terminal, live: true}
	out.show(sample{reconciles: gauge{3, 5}, async: gauge{running: 2}, waiting: 1, total: 300})
	bars := terminal.String()
	g.Expect(bars).To(MatchRegexp(`(?s)reconciles  \S{5}███\S{4}░░ +3, limit 5\n.*██\S{4} +2, limit any\n.*█\S{4} +1 buckets\n`))

	terminal.Reset()
	out.say("hello")
	out.hideBars()
	const erase = "\r\x1b[4A\x1b[J"
	g.Expect(terminal.String()).To(Equal(erase + "hello\n" + bars + erase))
}
