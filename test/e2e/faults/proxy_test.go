package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// proxy stands between a host and the API server, and interferes with watches of policies alone.
type proxy struct {
	*httptest.Server

	server http.RoundTripper
	// refusing fails the watches and lists that start, and outdating has a watch ask for the oldest version.
	refusing, outdating atomic.Bool
	// expired counts the watches that the server has ended because their version is gone.
	expired atomic.Int32

	mu      sync.Mutex
	watches map[*watchBody]struct{}
}

// newProxy serves with the API server's own certificate, and passes each caller's token on.
func newProxy(config *rest.Config, certDir string) (*proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(certDir, "apiserver.crt"), filepath.Join(certDir, "apiserver.key"))
	if err != nil {
		return nil, err
	}
	p := &proxy{watches: map[*watchBody]struct{}{}}
	p.server, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}
	p.Server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport: p, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	})
	p.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	p.EnableHTTP2 = true
	p.StartTLS()
	return p, nil
}

func (p *proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	switch {
	case !strings.HasSuffix(request.URL.Path, "/concurrencypolicies"):
		return p.server.RoundTrip(request)
	case p.refusing.Load():
		return nil, io.ErrClosedPipe
	case !query.Has("watch"):
		return p.server.RoundTrip(request)
	case p.outdating.Load():
		query.Set("resourceVersion", "1")
		request.URL.RawQuery = query.Encode()
	}
	response, err := p.server.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body := &watchBody{ReadCloser: response.Body, proxy: p, callerGone: request.Context().Done()}
	response.Body = body
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[body] = struct{}{}
	return response, nil
}

// each calls f for the watches that are open, and returns how many there are.
func (p *proxy) each(f func(*watchBody)) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for watch := range p.watches {
		f(watch)
	}
	return len(p.watches)
}

// cut breaks off the open watches.
func (p *proxy) cut() {
	p.each(func(watch *watchBody) { _ = watch.ReadCloser.Close() })
}

// stall has the open watches deliver nothing more, not even their end.
func (p *proxy) stall() int {
	return p.each(func(watch *watchBody) { watch.stalled.Store(true) })
}

type watchBody struct {
	io.ReadCloser

	proxy      *proxy
	callerGone <-chan struct{}
	stalled    atomic.Bool
}

func (b *watchBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if b.stalled.Load() {
		<-b.callerGone
		return 0, context.Canceled
	}
	if bytes.Contains(buffer[:n], []byte(`"code":410`)) {
		b.proxy.expired.Add(1)
	}
	return n, err
}

func (b *watchBody) Close() error {
	b.proxy.mu.Lock()
	defer b.proxy.mu.Unlock()
	delete(b.proxy.watches, b)
	return b.ReadCloser.Close()
}
