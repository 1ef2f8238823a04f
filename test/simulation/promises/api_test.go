package promises

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/api/v1alpha1"
)

// A fake clock cannot wait for a network, so the API server here is in memory, behind the real
// clients. It lists and watches, takes reports, and fails in the ways below.

// listStagger has the controllers start one by one, and never as a list ends. They look every 100 ms.
const listStagger = 203 * time.Millisecond

// apiFault is what is wrong with requests for policies and reports. Other requests always work.
type apiFault string

const (
	healthy     apiFault = ""
	refused     apiFault = "connections are refused"
	closed      apiFault = "connections are accepted and closed"
	forbidden   apiFault = "the RBAC rule is missing"
	overloaded  apiFault = "every answer is 429"
	proxyAbsent apiFault = "a proxy answers 404"
	slowLists   apiFault = "lists take 16 s"
	stalled     apiFault = "watches stall"
	crdMissing  apiFault = "the CRD is missing"
)

// isOutage reports whether the fault makes every request for policies fail.
func (f apiFault) isOutage() bool { return f != healthy && f != slowLists && f != stalled }

// collection holds the objects of one resource, and all their changes. The world's lock guards it.
type collection struct {
	apiVersion, kind string
	items            map[string]change
	// log has every change. A resource version is a length of it.
	log []change
	// changed is closed, and replaced, to wake the watches.
	changed chan struct{}
}

// change is one watch event.
type change struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
	// policy is nil for other objects.
	policy *policy
}

func newCollection(apiVersion, kind string) *collection {
	return &collection{apiVersion: apiVersion, kind: kind, items: map[string]change{}, changed: make(chan struct{})}
}

func (c *collection) nextVersion() string { return strconv.Itoa(len(c.log) + 2) }

func (c *collection) write(name string, next change, deleted bool) {
	_, exists := c.items[name]
	next.Type = "ADDED"
	if exists {
		next.Type = "MODIFIED"
	}
	c.items[name] = next
	if deleted {
		next.Type = "DELETED"
		delete(c.items, name)
	}
	c.log = append(c.log, next)
	c.wake()
}

func (c *collection) wake() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *collection) list() []byte {
	items := []json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(c.items)) {
		items = append(items, c.items[name].Object)
	}
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"%d"},"items":%s}`,
		c.apiVersion, c.kind, len(c.log)+1, must(json.Marshal(items)))
}

// RoundTrip is the API server as one process sees it.
func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	for _, w := range workloads {
		if path.Base(request.URL.Path) == w.name() {
			return p.serveCollection(request, p.objectLists[w.name()], p.listTimeOf(w))
		}
	}
	if response, err := p.refusal(request); response != nil || err != nil {
		// The client then draws its jitter at an instant of its own.
		time.Sleep(time.Microsecond)
		return response, err
	}
	switch {
	case strings.HasSuffix(request.URL.Path, "/concurrencypolicies"):
		var listTime time.Duration
		if p.currentFault() == slowLists {
			listTime = 16 * time.Second
		}
		return p.serveCollection(request, p.policies, listTime)
	case request.Method == http.MethodPatch:
		return p.takeReport(request), nil
	default:
		return p.discovery(request), nil
	}
}

func (p *process) listTimeOf(w *workload) time.Duration {
	return p.listTime + time.Duration(slices.Index(workloads, w)+1)*listStagger
}

// refusal returns nothing for a request that gets through.
func (p *process) refusal(request *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isForResource := strings.Contains(request.URL.Path, "/concurrencyreports") || strings.Contains(request.URL.Path, "/concurrencypolicies")
	switch {
	case p.dead, p.fault == refused:
		return nil, errors.New("connection refused")
	case p.fault == closed:
		return nil, io.EOF
	case p.fault == overloaded:
		return status(http.StatusTooManyRequests, "TooManyRequests"), nil
	case p.fault == proxyAbsent:
		return status(http.StatusNotFound, "NotFound"), nil
	case p.fault == crdMissing && isForResource:
		return status(http.StatusNotFound, "NotFound"), nil
	case p.fault == forbidden && isForResource:
		p.sawForbidden()
		return status(http.StatusForbidden, "Forbidden"), nil
	default:
		return nil, nil
	}
}

func (p *process) discovery(request *http.Request) *http.Response {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case request.URL.Path == "/apis" && p.fault == crdMissing:
		p.learnOfList(nil)
		return answer(http.StatusOK, []byte(`{"kind":"APIGroupList","apiVersion":"v1","groups":[{"name":"apps"}]}`))
	case request.URL.Path == "/apis":
		return answer(http.StatusOK, []byte(`{"kind":"APIGroupList","apiVersion":"v1","groups":[{"name":"concurrency.sluice.dev"}]}`))
	case request.URL.Path == "/apis/"+v1alpha1.GroupVersion.String():
		return answer(http.StatusOK, []byte(`{"kind":"APIResourceList","apiVersion":"v1","resources":[{"name":"concurrencypolicies"}]}`))
	default:
		return status(http.StatusNotFound, "NotFound")
	}
}

func (p *process) takeReport(request *http.Request) *http.Response {
	sentAt := time.Now()
	patch := must(io.ReadAll(request.Body))
	// Whatever else happens at this instant goes first.
	time.Sleep(time.Nanosecond)
	p.checkReport(patch, sentAt)
	return answer(http.StatusOK, []byte(`{"apiVersion":"concurrency.sluice.dev/v1alpha1","kind":"ConcurrencyReport"}`))
}

func (p *process) serveCollection(request *http.Request, c *collection, listTime time.Duration) (*http.Response, error) {
	query := request.URL.Query()
	if query.Has("sendInitialEvents") {
		// The client then lists.
		return status(http.StatusBadRequest, "BadRequest"), nil
	}
	if query.Has("watch") {
		response := answer(http.StatusOK, nil)
		timeout := time.Duration(must(strconv.Atoi(query.Get("timeoutSeconds")))) * time.Second
		w := &watchBody{process: p, collection: c, next: must(strconv.Atoi(query.Get("resourceVersion"))) - 1, timeout: time.After(timeout)}
		w.ctx, w.cancel = context.WithCancel(request.Context())
		response.Body = w
		return response, nil
	}
	if !sleep(request.Context(), listTime) {
		return nil, request.Context().Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if c == p.policies {
		p.learnOfList(c.items)
	}
	return answer(http.StatusOK, c.list()), nil
}

// watchBody streams a collection's changes, and tells the oracle of each policy that it hands over.
type watchBody struct {
	process    *process
	collection *collection
	ctx        context.Context
	cancel     context.CancelFunc
	timeout    <-chan time.Time
	next       int
	unread     bytes.Buffer
}

func (w *watchBody) Close() error {
	w.cancel()
	return nil
}

func (w *watchBody) Read(to []byte) (int, error) {
	for w.unread.Len() == 0 {
		changed, fault := w.fill()
		timeout := w.timeout
		switch {
		case w.unread.Len() > 0:
			continue
		case fault.isOutage():
			return 0, io.EOF
		case fault == stalled:
			timeout = nil
		}
		select {
		case <-changed:
		case <-timeout:
			return 0, io.EOF
		case <-w.ctx.Done():
			return 0, w.ctx.Err()
		}
	}
	return w.unread.Read(to)
}

func (w *watchBody) fill() (changed <-chan struct{}, fault apiFault) {
	p, c := w.process, w.collection
	p.mu.Lock()
	defer p.mu.Unlock()
	if c == p.policies {
		fault = p.fault
	}
	if w.next < len(c.log) && !fault.isOutage() && fault != stalled && w.ctx.Err() == nil {
		next := c.log[w.next]
		w.next++
		w.unread.Write(must(json.Marshal(next)))
		if next.policy != nil {
			p.learnOfChange(next)
		}
	}
	return c.changed, fault
}

func answer(code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}
}

func status(code int, reason string) *http.Response {
	return answer(code, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q}`, code, reason))
}
