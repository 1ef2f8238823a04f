// Package image checks as much of the Dockerfile as can be checked without a container engine.
package image

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// stage plays the instructions of a Dockerfile in a folder that stands for the build stage's root.
type stage struct {
	Gomega
	root, workdir string
	// final maps each file of the last stage to its source.
	final            map[string]string
	user, entrypoint string
}

func (s *stage) play(instruction, rest string) {
	switch words := strings.Fields(rest); {
	case instruction == "WORKDIR":
		s.workdir = filepath.Join(s.root, rest)
		s.Expect(os.MkdirAll(s.workdir, 0o755)).To(Succeed())
	case instruction == "COPY" && strings.HasPrefix(rest, "--from="):
		s.final[words[2]] = filepath.Join(s.root, words[1])
	case instruction == "COPY":
		for _, source := range words[:len(words)-1] {
			s.copy(source, filepath.Join(s.workdir, words[len(words)-1]))
		}
	case instruction == "RUN":
		command := exec.Command("sh", "-c", rest)
		command.Dir = s.workdir
		command.Env = append(os.Environ(), "TARGETOS=linux", "TARGETARCH="+runtime.GOARCH, "GOWORK=off")
		output, err := command.CombinedOutput()
		s.Expect(err).NotTo(HaveOccurred(), "RUN %s\n%s", rest, output)
	case instruction == "USER":
		s.user = rest
	case instruction == "ENTRYPOINT":
		s.entrypoint = strings.Trim(rest, `["]`)
	default:
		s.Expect(instruction).To(BeElementOf("FROM", "ARG"), "teach this test the instruction")
	}
}

func (s *stage) copy(source, folder string) {
	if strings.HasSuffix(source, "/") {
		s.Expect(os.CopyFS(folder, os.DirFS(controlplane.Path(source)))).To(Succeed())
		return
	}
	content, err := os.ReadFile(controlplane.Path(source))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(os.WriteFile(filepath.Join(folder, source), content, 0o644)).To(Succeed())
}

func TestTheDockerfileBuildsAStaticProgramFromTheFilesItCopies(t *testing.T) {
	g := NewWithT(t)
	dockerfile, err := os.ReadFile(controlplane.Path("Dockerfile"))
	g.Expect(err).NotTo(HaveOccurred())
	s := &stage{Gomega: g, root: t.TempDir(), final: map[string]string{}}
	for line := range strings.Lines(string(dockerfile)) {
		if instruction, rest, found := strings.Cut(strings.TrimSpace(line), " "); found && instruction != "#" {
			s.play(instruction, rest)
		}
	}

	g.Expect(s.user).To(MatchRegexp(`^[1-9][0-9]*:`), "runAsNonRoot needs a user's number")
	g.Expect(s.final).To(HaveKey(s.entrypoint))
	program, err := elf.Open(s.final[s.entrypoint])
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(program.Progs).NotTo(ContainElement(HaveField("Type", elf.PT_INTERP)), "the image has no dynamic loader")
	g.Expect(program.Close()).To(Succeed())
	if runtime.GOOS == "linux" {
		g.Expect(exec.Command(s.final[s.entrypoint], "--help").CombinedOutput()).To(ContainSubstring("-leader-elect"))
	}
}
