// Package prometheus runs a real Prometheus on loopback.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/stack"
)

// Programs returns the folder of prometheus and promtool, and installs them if need be.
func Programs(ctx context.Context) (string, error) {
	install := exec.CommandContext(ctx, controlplane.Path("hack", "prometheus.sh"))
	install.Stderr = os.Stderr
	folder, err := install.Output()
	return strings.TrimSpace(string(folder)), err
}

// Server is a running Prometheus.
type Server struct {
	URL string

	command *exec.Cmd
	dir     string
}

// Start runs Prometheus with a configuration. It answers a moment later. The caller must call Stop.
func Start(ctx context.Context, config string, flags ...string) (*Server, error) {
	programs, err := Programs(ctx)
	if err != nil {
		return nil, fmt.Errorf("installing Prometheus: %w", err)
	}
	address, err := stack.FreeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sluice-prometheus-")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "prometheus.yaml")
	command := exec.Command(filepath.Join(programs, "prometheus"),
		append(flags, "--config.file="+file, "--storage.tsdb.path="+dir, "--web.listen-address="+address, "--log.level=warn")...)
	command.Stderr = os.Stderr
	err = os.WriteFile(file, []byte(config), 0o600)
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &Server{"http://" + address, command, dir}, nil
}

// Stop ends the server and removes its files.
func (s *Server) Stop() error {
	err := s.command.Process.Kill()
	_ = s.command.Wait() // It says that it was killed.
	return errors.Join(err, os.RemoveAll(s.dir))
}
