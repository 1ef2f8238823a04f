package kubelet

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/util/httpstream/spdy"
	"k8s.io/client-go/tools/portforward"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// forward serves one port-forward. Each connection in it is two streams: one for errors, and then one for data.
func (k *Kubelet) forward(w http.ResponseWriter, request *http.Request) {
	ports := k.portsOf(client.ObjectKey{Namespace: request.PathValue("namespace"), Name: request.PathValue("pod")})
	if _, err := httpstream.Handshake(request, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return // Handshake has answered.
	}
	streams := make(chan httpstream.Stream)
	done := make(chan struct{})
	defer close(done)
	tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, request, func(stream httpstream.Stream, accepted <-chan struct{}) error {
		go func() {
			<-accepted
			select {
			case streams <- stream:
			case <-done:
			}
		}()
		return nil
	})
	if tunnel == nil {
		return
	}
	defer func() { _ = tunnel.Close() }()

	firstOfPair := map[string]httpstream.Stream{}
	for {
		select {
		case stream := <-streams:
			id := stream.Headers().Get(corev1.PortForwardRequestIDHeader)
			switch other := firstOfPair[id]; {
			case other == nil:
				firstOfPair[id] = stream
			case stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData:
				go ports.connect(stream, other)
			default:
				go ports.connect(other, stream)
			}
		case <-tunnel.CloseChan():
			return
		}
	}
}

// connect copies between a stream and its port until the port's side ends.
func (p Ports) connect(data, complaints httpstream.Stream) {
	defer func() {
		_ = data.Close()
		_ = complaints.Close()
	}()
	port, _ := strconv.Atoi(data.Headers().Get(corev1.PortHeader))
	address, open := p[port]
	if !open {
		_, _ = fmt.Fprintf(complaints, "port %d: connection refused", port)
		return
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		_, _ = fmt.Fprint(complaints, err)
		return
	}
	go func() {
		_, _ = io.Copy(conn, data)
		_ = conn.Close()
	}()
	_, _ = io.Copy(data, conn)
}
