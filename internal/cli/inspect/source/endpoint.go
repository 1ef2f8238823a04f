package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/transport"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/internal/cli/inspect/podspec"
)

// tokenSeconds is the shortest life that the API server gives a token.
const tokenSeconds = 600

// endpoint is where and how a pod serves its metrics.
type endpoint struct {
	pod  *corev1.Pod
	port int
	// plain is true once the port has turned out not to speak TLS.
	plain bool
	// protected is true once it has asked for a token.
	protected bool
}

// findMetrics tries the ports that a pod may serve its metrics on, and returns the first reading.
func (c *Cluster) findMetrics(ctx context.Context, pod *corev1.Pod) (*endpoint, timed, error) {
	var failures []string
	for _, port := range podspec.MetricsPorts(pod) {
		e := &endpoint{pod: pod, port: port}
		page, err := c.read(ctx, e)
		if err == nil {
			err = usable(page.Reading)
		}
		switch {
		case err == nil:
			return e, page, nil
		case errors.Is(err, errStandby), errors.As(err, &forwardError{}), ctx.Err() != nil:
			return nil, timed{}, err
		case e.protected:
			return nil, timed{}, fmt.Errorf("port %d: %w", port, err)
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrClosedPipe):
			err = errors.New("nothing answers")
		}
		failures = append(failures, fmt.Sprintf("port %d: %v", port, err))
	}
	if flag := podspec.MetricsOff(pod); flag != "" {
		return nil, timed{}, fmt.Errorf("its flag %s turns its metrics off; set that to a port", flag)
	}
	return nil, timed{}, fmt.Errorf("found no metrics (%s); if it serves them on another port, run kubectl port-forward and give --url",
		cmp.Or(strings.Join(failures, "; "), "it names no port"))
}

// read gets one reading. It tries TLS first, since a TLS server logs each plain request. A token goes
// only to a port that has asked for one.
func (c *Cluster) read(ctx context.Context, e *endpoint) (timed, error) {
	page, err := c.get(ctx, e)
	if !e.plain && (errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &tls.RecordHeaderError{})) {
		e.plain = true
		page, err = c.get(ctx, e)
	}
	if !isRefusal(err) {
		return page, err
	}
	if !e.protected {
		e.protected = true
		if c.account.Name == "" {
			return timed{}, fmt.Errorf("%w; your own credentials never go to a pod, so give --service-account NAMESPACE/NAME, of one that is bound to %s", err, metricsRule)
		}
		return c.read(ctx, e)
	}
	return timed{}, fmt.Errorf("%w; bind the service account %s to %s, with a ClusterRoleBinding", err, c.account, metricsRule)
}

func (c *Cluster) get(ctx context.Context, e *endpoint) (timed, error) {
	address := url.URL{Scheme: "https", Host: fmt.Sprintf("localhost:%d", e.port), Path: podspec.MetricsPath(e.pod)}
	if e.plain {
		address.Scheme = "http"
	}
	var sender http.RoundTripper = c.podTransport(e.pod, e.port)
	if e.protected {
		token, err := c.token(ctx)
		if err != nil {
			return timed{}, err
		}
		sender = transport.NewBearerAuthRoundTripper(token, sender)
	}
	return getPage(ctx, newClient(sender), address.String())
}

// token asks for a new one each time, since the readings may be further apart than its life.
func (c *Cluster) token(ctx context.Context) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](tokenSeconds)}}
	granted, err := c.client.CoreV1().ServiceAccounts(c.account.Namespace).CreateToken(ctx, c.account.Name, request, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) {
		err = missingRule(err, "create", "serviceaccounts/token", c.account.Namespace)
	}
	if err != nil {
		return "", fmt.Errorf("--service-account %s: %w", c.account, err)
	}
	return granted.Status.Token, nil
}
