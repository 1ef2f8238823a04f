package advice_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/api/v1alpha1"
)

// apiServer serves policies and takes a report, in memory, because a simulated clock rules out a
// network. test/e2e/advice has a real one.
type apiServer struct {
	mu sync.Mutex
	// versions has every version of every policy. The resource version of each is its index plus one.
	versions []v1alpha1.ConcurrencyPolicy
	// changed is closed, and replaced, at each new version.
	changed chan struct{}
	// lastPatch is the last write of the report.
	lastPatch []byte
}

func newAPIServer() *apiServer {
	return &apiServer{changed: make(chan struct{})}
}

func (s *apiServer) store(name string, spec v1alpha1.ConcurrencyPolicySpec) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := len(s.versions) + 1
	spec.Target = v1alpha1.Target{Kind: "Pod"}
	s.versions = append(s.versions, v1alpha1.ConcurrencyPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: int64(version), ResourceVersion: strconv.Itoa(version)},
		Spec:       *spec.DeepCopy(),
	})
	close(s.changed)
	s.changed = make(chan struct{})
}

// report returns what the process wrote last, so it is as stale as the one that advise reads.
func (s *apiServer) report() (*v1alpha1.ConcurrencyReportSpec, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var patch [1]struct {
		Value v1alpha1.ConcurrencyReportSpec
	}
	return &patch[0].Value, json.Unmarshal(s.lastPatch, &patch)
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	switch resource := path.Base(request.URL.Path); {
	case resource == "concurrencypolicies" && query.Get("watch") == "true":
		return s.watch(request.Context(), query.Get("resourceVersion"), query.Get("timeoutSeconds")), nil
	case resource == "concurrencypolicies":
		return answer(http.StatusOK, s.list())
	case request.Method == http.MethodPatch:
		patch, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lastPatch = patch
		return answer(http.StatusOK, metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyReport"})
	case path.Base(path.Dir(request.URL.Path)) == "pods":
		return answer(http.StatusOK, corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}})
	}
	return answer(http.StatusNotFound, struct{}{})
}

func (s *apiServer) list() *v1alpha1.ConcurrencyPolicyList {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &v1alpha1.ConcurrencyPolicyList{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ConcurrencyPolicyList"},
		ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.versions))},
	}
	latest := map[string]v1alpha1.ConcurrencyPolicy{}
	for _, version := range s.versions {
		latest[version.Name] = version
	}
	for _, version := range latest {
		list.Items = append(list.Items, version)
	}
	return list
}

// policyEvent is a line of a watch. A store takes a policy that is modified as it does a new one.
type policyEvent struct {
	Type   watch.EventType            `json:"type"`
	Object v1alpha1.ConcurrencyPolicy `json:"object"`
}

func (s *apiServer) watch(ctx context.Context, version, timeoutSeconds string) *http.Response {
	next, _ := strconv.Atoi(version)
	seconds, _ := strconv.Atoi(timeoutSeconds)
	body, stream := io.Pipe()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			s.mu.Lock()
			unsent, changed := s.versions[next:], s.changed
			s.mu.Unlock()
			for _, policy := range unsent {
				if json.NewEncoder(stream).Encode(policyEvent{watch.Modified, policy}) != nil {
					return
				}
				next++
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return response(http.StatusOK, body)
}

func answer[T any](code int, object T) (*http.Response, error) {
	body, err := json.Marshal(object)
	return response(code, io.NopCloser(bytes.NewReader(body))), err
}

func response(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}
