package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
)

// forwardError means that no port of a pod can be reached.
type forwardError struct {
	error
}

// podTransport sends requests to one port of a pod. The user's credentials open the port-forward
// at the API server, and no request that goes through it has them.
func (c *Cluster) podTransport(pod *corev1.Pod, port int) *http.Transport {
	return &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return c.forward(pod, port) },
		// Operators mostly make their own certificate at each start, so it proves nothing. The
		// API server and the kubelet vouch for who is at the other end.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
}

// forward returns a connection to a port of a pod. Unlike portforward.PortForwarder, it opens no
// local port that other users of the machine could reach, and logs nothing for a port that is closed.
func (c *Cluster) forward(pod *corev1.Pod, port int) (net.Conn, error) {
	dialer, err := c.dialer(pod)
	if err != nil {
		return nil, forwardError{err}
	}
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if apierrors.IsForbidden(err) {
		return nil, forwardError{missingRule(err, "create", "pods/portforward", pod.Namespace)}
	}
	if err != nil {
		return nil, forwardError{fmt.Errorf("%w; check that kubectl port-forward works", err)}
	}
	conn, err := openStreams(tunnel, port)
	if err != nil {
		return nil, forwardError{errors.Join(err, tunnel.Close())}
	}
	return conn, nil
}

// dialer tries WebSockets and then SPDY, as kubectl does.
func (c *Cluster) dialer(pod *corev1.Pod) (httpstream.Dialer, error) {
	address := c.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource(pods).Name(pod.Name).SubResource("portforward").URL()
	webSockets, err := portforward.NewSPDYOverWebsocketDialer(address, c.config)
	if err != nil {
		return nil, err
	}
	sender, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialer(upgrader, &http.Client{Transport: sender}, http.MethodPost, address)
	return portforward.NewFallbackDialer(webSockets, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

// openStreams returns a connection that closes the tunnel when it ends. For a port that nothing
// listens on, it ends at once.
func openStreams(tunnel httpstream.Connection, port int) (net.Conn, error) {
	headers := http.Header{}
	headers.Set(corev1.PortHeader, strconv.Itoa(port))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	headers.Set(corev1.StreamType, corev1.StreamTypeError)
	complaints, err := tunnel.CreateStream(headers)
	if err != nil {
		return nil, err
	}
	// The kubelet's complaint must be read, or it holds up the other stream.
	go func() { _, _ = io.Copy(io.Discard, complaints) }()
	headers = headers.Clone()
	headers.Set(corev1.StreamType, corev1.StreamTypeData)
	data, err := tunnel.CreateStream(headers)
	if err != nil {
		return nil, err
	}

	// A pipe makes a net.Conn of the stream. Any failure shows at its near end.
	near, far := net.Pipe()
	go func() {
		_, _ = io.Copy(data, far)
		_ = data.Reset()
		_ = tunnel.Close()
	}()
	go func() {
		_, _ = io.Copy(far, data)
		_ = far.Close()
	}()
	return near, nil
}
