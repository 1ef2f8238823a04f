package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

const (
	// requestTimeout bounds one page or one query.
	requestTimeout = time.Minute

	// metricsRule is what a protected endpoint asks of whoever reads it.
	metricsRule = `a ClusterRole with the rule {nonResourceURLs: ["/metrics"], verbs: ["get"]}`
)

// Server is an address that the user has given, and how to be let in there. It owes nothing to a kubeconfig.
type Server struct {
	URL       string
	TokenFile string
	TLS       rest.TLSClientConfig
}

// connect returns the server's address, and a client for it.
func (s Server) connect() (*url.URL, *http.Client, error) {
	address, err := url.Parse(s.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, nil, errors.New("the address is not a URL; write it as http://HOST:PORT or https://HOST:PORT, with any path")
	}
	sender, err := rest.TransportFor(&rest.Config{TLSClientConfig: s.TLS})
	if err != nil {
		return nil, nil, fmt.Errorf("%w; check --certificate-authority", err)
	}
	if s.TokenFile != "" {
		token, err := readToken(s.TokenFile)
		if err != nil {
			return nil, nil, fmt.Errorf("--token-file: %w", err)
		}
		sender = transport.NewBearerAuthRoundTripper(token, sender)
	}
	return address, newClient(sender), nil
}

func readToken(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, err := reading.Text(raw)
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token, and nothing else", path)
	}
	return words[0], nil
}

// newClient follows no redirect, so a request and its token go only where they were sent.
func newClient(sender http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     sender,
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// statusError is an answer other than 200.
type statusError struct {
	code int
	// detail is where a redirect leads, or else the start of the body.
	detail string
}

func newStatusError(response *http.Response) *statusError {
	if location, err := response.Location(); err == nil {
		location.RawQuery = ""
		return &statusError{response.StatusCode, location.Redacted()}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // The status says enough without it.
	return &statusError{response.StatusCode, strings.Join(strings.Fields(string(body)), " ")}
}

func (e *statusError) Error() string {
	if e.code/100 == 3 {
		return fmt.Sprintf("it redirects to %s; if that is a login page, use an address that takes a token or needs none", e.detail)
	}
	return fmt.Sprintf("it answered %d %s (%q)", e.code, http.StatusText(e.code), e.detail)
}

// isRefusal is true for a 401 or a 403.
func isRefusal(err error) bool {
	var status *statusError
	return errors.As(err, &status) && (status.code == http.StatusUnauthorized || status.code == http.StatusForbidden)
}

// withTLSFix adds the way out of a certificate that is not trusted.
func withTLSFix(err error) error {
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return fmt.Errorf("%w; give its CA with --certificate-authority, or --insecure-skip-tls-verify if it makes its own certificate at each start", err)
	}
	return err
}

// getPage reads one page of metrics.
func getPage(ctx context.Context, client *http.Client, address string) (timed, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return timed{}, err
	}
	request.Header.Set("Accept", "text/plain; version=0.0.4")
	// A kept connection would be to a process that may have gone by the next reading.
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return timed{}, withoutAddress(err)
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	// A server gathers all its metrics just before it starts to answer.
	at := time.Now()
	if response.StatusCode != http.StatusOK {
		return timed{}, newStatusError(response)
	}
	page, err := reading.Parse(response.Body, response.ContentLength)
	return timed{page, at}, err
}

// withoutAddress is for errors whose caller names the address.
func withoutAddress(err error) error {
	var failed *url.Error
	if errors.As(err, &failed) {
		return failed.Err
	}
	return err
}
