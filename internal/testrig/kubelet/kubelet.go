// Package kubelet simulates the one job of a kubelet that kubectl sluice inspect needs: forwarding
// the ports of pods. It runs no container. A pod's ports lead to processes on loopback.
package kubelet

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const nodeName = "simulated"

// Ports gives an address on loopback for each port of a pod. Any other port is closed.
type Ports map[int]string

// Kubelet is a running stand-in, which a real API server calls.
type Kubelet struct {
	client client.Client
	server *httptest.Server

	mu   sync.Mutex
	pods map[client.ObjectKey]Ports
}

// Start serves on loopback, and registers a Node with that address. The caller must call Close.
func Start(ctx context.Context, admin client.Client) (*Kubelet, error) {
	k := &Kubelet{client: admin, pods: map[client.ObjectKey]Ports{}}
	routes := http.NewServeMux()
	routes.HandleFunc("/portForward/{namespace}/{pod}", k.forward)
	k.server = httptest.NewTLSServer(routes)
	address := k.server.Listener.Addr().(*net.TCPAddr)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	if err := admin.Create(ctx, node); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// Close stops serving.
func (k *Kubelet) Close() {
	k.server.Close()
}

// RunPod creates a pod on the node, and marks it as running.
func (k *Kubelet) RunPod(ctx context.Context, pod *corev1.Pod, ports Ports) error {
	k.mu.Lock()
	k.pods[client.ObjectKeyFromObject(pod)] = ports
	k.mu.Unlock()

	pod.Spec.NodeName = nodeName
	if err := k.client.Create(ctx, pod); err != nil {
		return err
	}
	pod.Status.Phase = corev1.PodRunning
	return k.client.Status().Update(ctx, pod)
}

// Deploy creates a Deployment, and runs a pod of it for each set of ports. The pods are NAME-a, NAME-b and so on.
func (k *Kubelet) Deploy(ctx context.Context, key client.ObjectKey, container corev1.Container, replicas ...Ports) error {
	labels := map[string]string{"app": key.Name}
	spec := corev1.PodSpec{Containers: []corev1.Container{container}}
	err := k.client.Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	})
	for i, ports := range replicas {
		name := key.Name + "-" + string(rune('a'+i))
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: name, Labels: labels}, Spec: *spec.DeepCopy()}
		err = errors.Join(err, k.RunPod(ctx, pod, ports))
	}
	return err
}

func (k *Kubelet) portsOf(pod client.ObjectKey) Ports {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[pod]
}
