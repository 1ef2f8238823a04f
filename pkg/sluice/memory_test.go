package sluice_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
)

// memoryPolicies is a transport that serves policies and discovery from memory, so that tests of
// long waits can run on synctest's clock.
type memoryPolicies struct {
	mu sync.Mutex
	// events holds every write. Its length is the resource version.
	events []policyEvent
	// written is closed and replaced at each write.
	written    chan struct{}
	crdMissing bool
	// fault answers a request for policies in the server's place, unless both results are nil.
	fault func(*http.Request) (*http.Response, error)
}

// policyEvent is one line of a watch.
type policyEvent struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

func (m *memoryPolicies) write(kind watch.EventType, object *unstructured.Unstructured) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object.SetGeneration(int64(len(m.events) + 1))
	object.SetResourceVersion(strconv.Itoa(len(m.events) + 1))
	m.events = append(m.events, policyEvent{kind, object})
	close(m.written)
	m.written = make(chan struct{})
}

// stored returns the policies and the resource version.
func (m *memoryPolicies) stored() ([]*unstructured.Unstructured, int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	byName := map[string]*unstructured.Unstructured{}
	for _, event := range m.events {
		byName[event.Object.GetName()] = event.Object
		if event.Type == watch.Deleted {
			delete(byName, event.Object.GetName())
		}
	}
	return slices.Collect(maps.Values(byName)), len(m.events)
}

func (m *memoryPolicies) setFault(fault func(*http.Request) (*http.Response, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

func (m *memoryPolicies) RoundTrip(request *http.Request) (*http.Response, error) {
	switch path := request.URL.Path; {
	case path == "/apis" && m.crdMissing:
		return answer(metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: "apps"}}}), nil
	case path == "/apis":
		return answer(metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: v1alpha1.GroupVersion.Group}}}), nil
	case path == "/apis/"+v1alpha1.GroupVersion.String():
		return answer(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "concurrencypolicies"}}}), nil
	case strings.HasSuffix(path, "/concurrencypolicies"):
		return m.servePolicies(request)
	default:
		return refusal(http.StatusNotFound), nil
	}
}

func (m *memoryPolicies) servePolicies(request *http.Request) (*http.Response, error) {
	m.mu.Lock()
	fault := m.fault
	m.mu.Unlock()
	if fault != nil {
		if response, err := fault(request); response != nil || err != nil {
			return response, err
		}
	}
	if m.crdMissing {
		return refusal(http.StatusNotFound), nil
	}
	if request.URL.Query().Has("watch") {
		reader, writer := io.Pipe()
		go m.stream(request, writer)
		response := answer(nil)
		response.Body = reader
		return response, nil
	}
	items, version := m.stored()
	return answer(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": "ConcurrencyPolicyList",
		"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}, "items": items,
	}), nil
}

func (m *memoryPolicies) stream(request *http.Request, to *io.PipeWriter) {
	defer func() { _ = to.Close() }()
	sent, _ := strconv.Atoi(request.URL.Query().Get("resourceVersion"))
	seconds, _ := strconv.Atoi(request.URL.Query().Get("timeoutSeconds"))
	ctx, cancel := context.WithTimeout(request.Context(), time.Duration(seconds)*time.Second)
	defer cancel()
	for ctx.Err() == nil {
		m.mu.Lock()
		unsent := m.events[sent:]
		written := m.written
		m.mu.Unlock()
		for _, event := range unsent {
			// An error means that the client has gone.
			_ = json.NewEncoder(to).Encode(event)
			sent++
		}
		select {
		case <-written:
		case <-ctx.Done():
		}
	}
}

func answer(body any) *http.Response {
	encoded, _ := json.Marshal(body)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(encoded))}
}

func refusal(code int) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(fmt.Sprint(code)))}
}

// memoryObjects gives a cache real informers that list and watch from memory.
type memoryObjects struct {
	mu      sync.Mutex
	objects []client.Object
	watches map[reflect.Type]*watch.FakeWatcher
	// listTime is how long each list takes.
	listTime time.Duration
}

// listThenWatch makes an informer start with a list.
type listThenWatch struct{ *toolscache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (m *memoryObjects) newInformer(
	_ toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	kind := reflect.TypeOf(example)
	events := watch.NewFakeWithChanSize(10_000, false)
	return toolscache.NewSharedIndexInformer(listThenWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			time.Sleep(m.listTime)
			return m.list(kind, events), nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return events, nil },
	}}, example, resync, indexers)
}

// list sends later writes of the kind to events.
func (m *memoryObjects) list(kind reflect.Type, events *watch.FakeWatcher) *metav1.List {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches[kind] = events
	list := &metav1.List{}
	for _, object := range m.objects {
		if reflect.TypeOf(object) == kind {
			list.Items = append(list.Items, runtime.RawExtension{Object: object})
		}
	}
	return list
}

func (m *memoryObjects) write(kind watch.EventType, object client.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kind == watch.Deleted {
		m.objects = slices.DeleteFunc(m.objects, func(stored client.Object) bool { return stored == object })
	} else {
		m.objects = append(m.objects, object)
	}
	if events := m.watches[reflect.TypeOf(object)]; events != nil {
		events.Action(kind, object)
	}
}
