package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/testrig/controlplane"
)

// patience bounds each wait. It is generous, for machines that compile meanwhile.
const patience = 2 * time.Minute

// Program says how to run a process. It must take controller-runtime's usual flags for the
// addresses of its probes and its metrics.
type Program struct {
	// Name labels the process in errors.
	Name string
	// Package is its main package, such as "./cmd/manager".
	Package string
	// Source is the tree to build it from. It defaults to this one.
	Source string
	// Namespace and ServiceAccount are its identity.
	Namespace, ServiceAccount string
	// Server, if set, is a URL to use in place of the API server's.
	Server string
	// Args come last, and so override the stack's own. Env holds NAME=value pairs.
	Args, Env []string
}

// Process is a program that can be stopped, killed and started again, at the same addresses.
type Process struct {
	Name string
	// ProbeAddress and MetricsAddress are a host and a port on loopback.
	ProbeAddress, MetricsAddress string
	// LogPath is the file that holds the output of all its runs.
	LogPath string

	path      string
	args, env []string

	mu  sync.Mutex
	run *run
}

// run is one life of a Process. err is set before exited is closed.
type run struct {
	process *os.Process
	exited  chan struct{}
	err     error
}

// Run builds the program, starts it and waits until it is ready. It outlives the context.
func (s *Stack) Run(ctx context.Context, program Program) (*Process, error) {
	path, err := s.buildFrom(ctx, cmp.Or(program.Source, controlplane.Path()), program.Package)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := s.KubeconfigFor(ctx, program.Namespace, program.ServiceAccount, program.Server)
	if err != nil {
		return nil, err
	}
	p := &Process{Name: program.Name, LogPath: kubeconfig + ".log", path: path}
	p.ProbeAddress, err = FreeAddress()
	if err != nil {
		return nil, err
	}
	p.MetricsAddress, err = FreeAddress()
	if err != nil {
		return nil, err
	}
	p.args = append([]string{
		"--kubeconfig=" + kubeconfig, "--health-probe-bind-address=" + p.ProbeAddress, "--metrics-bind-address=" + p.MetricsAddress,
	}, program.Args...)
	p.env = append(append(os.Environ(), "KUBECONFIG="+kubeconfig), program.Env...)

	s.mu.Lock()
	s.processes = append(s.processes, p)
	s.mu.Unlock()
	return p, p.Start(ctx)
}

// Start runs a process that has ended, and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	err := poll(ctx, p.Name+" to be ready", func() error {
		if !p.Running() {
			return nil
		}
		_, err := p.Get(ctx, "http://"+p.ProbeAddress+"/readyz")
		return err
	})
	if err == nil && !p.Running() {
		err = fmt.Errorf("%s has exited", p.Name)
	}
	if err != nil {
		return fmt.Errorf("%w; its log:\n%s", err, p.Log())
	}
	return nil
}

// Launch is Start without the wait.
func (p *Process) Launch() error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	output, err := os.OpenFile(p.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	command := exec.Command(p.path, p.args...)
	command.Env = p.env
	command.Stdout = output
	command.Stderr = output
	if err := command.Start(); err != nil {
		return errors.Join(fmt.Errorf("starting %s: %w", p.Name, err), output.Close())
	}
	r := &run{process: command.Process, exited: make(chan struct{})}
	go func() {
		r.err = errors.Join(command.Wait(), output.Close())
		close(r.exited)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.run = r
	return nil
}

// current returns the run that has not ended, or nil.
func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run == nil {
		return nil
	}
	select {
	case <-p.run.exited:
		return nil
	default:
		return p.run
	}
}

// Running reports whether the process has been started and has not exited.
func (p *Process) Running() bool {
	return p.current() != nil
}

// Signal sends a signal and does not wait, as for SIGSTOP and SIGCONT.
func (p *Process) Signal(signal os.Signal) error {
	r := p.current()
	if r == nil {
		return fmt.Errorf("%s is not running", p.Name)
	}
	return r.process.Signal(signal)
}

// PID returns the ID of the running process, or 0.
func (p *Process) PID() int {
	if r := p.current(); r != nil {
		return r.process.Pid
	}
	return 0
}

// Stop sends SIGTERM and waits. It fails unless the exit is clean, and does nothing after an exit.
func (p *Process) Stop() error {
	r := p.current()
	if r == nil {
		return nil
	}
	_ = r.process.Signal(syscall.SIGTERM) // it fails only if the process has just exited
	select {
	case <-r.exited:
	case <-time.After(patience):
		p.Kill()
	}
	if r.err != nil {
		return fmt.Errorf("%s did not stop cleanly: %w; its log:\n%s", p.Name, r.err, p.Log())
	}
	return nil
}

// Kill is kill -9, and waits for the exit.
func (p *Process) Kill() {
	if r := p.current(); r != nil {
		_ = r.process.Kill() // it fails only if the process has just exited
		<-r.exited
	}
}

// Log returns the output so far.
func (p *Process) Log() string {
	output, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

// Get returns the body of one of the process's plain HTTP pages, and fails unless the status is 200.
func (p *Process) Get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", p.Name, response.Status, body)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// Metrics returns the metrics page of a process that runs with --metrics-secure=false.
func (p *Process) Metrics(ctx context.Context) (string, error) {
	return p.Get(ctx, "http://"+p.MetricsAddress+"/metrics")
}

// handedOut keeps a port from going to a second process before the first has bound it.
var handedOut sync.Map

// FreeAddress returns an address on loopback that nothing listens on.
func FreeAddress() (string, error) {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		address := listener.Addr().String()
		if err := listener.Close(); err != nil {
			return "", err
		}
		if _, taken := handedOut.LoadOrStore(address, true); !taken {
			return address, nil
		}
	}
}

// poll repeats the attempt until it succeeds.
func poll(ctx context.Context, what string, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
