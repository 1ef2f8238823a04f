package main

import (
	"bytes"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/sluice/sluice/internal/testrig/controlplane"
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

func TestTheDemoShowsItsScenesAndEndsByItself(t *testing.T) {
	file := filepath.Join(t.TempDir(), "demo.svg")
	g, session := launch(t, "--picture="+file)
	g.Eventually(session).Should(gexec.Exit(0))

	output := string(session.Out.Contents())
	g.Expect(output).NotTo(ContainSubstring("\x1b"))
	g.Expect(output).To(MatchRegexp(`reconciles +[01], limit 1 .* waiting +[1-9]`))
	// The steps are timed, so on a busy machine a limit may go unreached. The playground's test waits for that.
	g.Expect(output).To(MatchRegexp("a peak of [1-8] reconciles under a limit of 8"))
	g.Expect(output).To(ContainSubstring("300 buckets in 300 calls"))
	g.Expect(output).To(MatchRegexp(`(?m)^buckets .* True +Enforced`))
	g.Expect(output).To(MatchRegexp(`(?i)did you mean .?Bucket`))

	var reconciles []int
	for _, match := range regexp.MustCompile(`Edits: 20. Reconciles: (\d+)`).FindAllStringSubmatch(output, -1) {
		count, _ := strconv.Atoi(match[1])
		reconciles = append(reconciles, count)
	}
	g.Expect(reconciles).To(HaveLen(2))
	g.Expect(reconciles[1]).To(BeNumerically("<", reconciles[0]))

	svg, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())
	var drawn struct {
		Limits []string `xml:"g>text"`
	}
	g.Expect(xml.Unmarshal(svg, &drawn)).To(Succeed())
	g.Expect(drawn.Limits).To(Equal([]string{"1", "8", "32", "4", "5", "40", "10", "60"}))
}

func TestThePlaygroundFollowsTheUsersPolicyUntilCtrlC(t *testing.T) {
	g, session := launch(t, "--playground")
	g.Eventually(session).Should(gbytes.Say("Ctrl-C stops everything"))

	export := regexp.MustCompile(`export KUBECONFIG='.+`).Find(session.Out.Contents())
	g.Expect(export).NotTo(BeEmpty())
	user := exec.Command("sh", "-ec", string(export)+"\nkubectl apply -f config/samples/concurrency.yaml")
	user.Dir, user.Env = controlplane.Path(), append(os.Environ(), "KUBECACHEDIR="+t.TempDir())
	g.Expect(user.CombinedOutput()).To(ContainSubstring("created"))
	g.Eventually(session).Should(gbytes.Say(`reconciles +8, limit 8`))

	for range 2 {
		g.Expect(syscall.Kill(-session.Command.Process.Pid, syscall.SIGINT)).To(Succeed())
	}
	g.Eventually(session).Should(gexec.Exit(0))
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
