package stack

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
)

// Balancer stands in for a Service: it passes each TCP connection to the next backend that accepts.
type Balancer struct {
	listener net.Listener
	cancel   context.CancelFunc
	work     sync.WaitGroup

	mu       sync.Mutex
	backends []string
	turn     int
}

// NewBalancer listens on loopback. The caller must call Close.
func NewBalancer() (*Balancer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &Balancer{listener: listener, cancel: cancel}
	b.work.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			b.work.Go(func() { b.forward(ctx, caller) })
		}
	})
	return b, nil
}

// Port is where it listens.
func (b *Balancer) Port() int {
	return b.listener.Addr().(*net.TCPAddr).Port
}

// Add adds a backend's host and port.
func (b *Balancer) Add(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = append(b.backends, address)
}

// Close ends every connection.
func (b *Balancer) Close() {
	b.cancel()
	_ = b.listener.Close()
	b.work.Wait()
}

// rotation returns the backends, starting one later at each call.
func (b *Balancer) rotation() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turn = (b.turn + 1) % max(len(b.backends), 1)
	return slices.Concat(b.backends[b.turn:], b.backends[:b.turn])
}

func (b *Balancer) forward(ctx context.Context, caller net.Conn) {
	defer func() { _ = caller.Close() }()
	for _, address := range b.rotation() {
		backend, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		ctx, hangUp := context.WithCancel(ctx)
		for _, ends := range [][2]net.Conn{{caller, backend}, {backend, caller}} {
			b.work.Go(func() {
				_, _ = io.Copy(ends[0], ends[1])
				hangUp()
			})
		}
		<-ctx.Done()
		hangUp()
		_ = backend.Close()
		return
	}
}
