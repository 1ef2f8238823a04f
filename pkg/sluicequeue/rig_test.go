package sluicequeue_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluicequeue"
)

// These tests check exact instants, which takes synctest's clock and so rules out a network. The
// API server is in memory, with one policy. What needs a real one is in test/e2e/stack.

var fooKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Foo"}

const ofFoo = "target: {group: example.com, kind: Foo}, "

// cluster is the API server.
type cluster struct {
	mu sync.Mutex
	// edits has each version of the policy, as a watch event.
	edits [][]byte
	// edited is closed, and replaced, after each.
	edited chan struct{}
	report v1alpha1.ConcurrencyReportSpec
}

func (c *cluster) config() *rest.Config { return &rest.Config{Host: "127.0.0.1", Transport: c} }

func (c *cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var body io.Reader = strings.NewReader(`{"apiVersion":"concurrency.sluice.dev/v1alpha1","kind":"List","metadata":{"resourceVersion":"1"},"items":[]}`)
	switch query := request.URL.Query(); {
	case query.Has("watch"):
		version, _ := strconv.Atoi(query.Get("resourceVersion"))
		body = &edits{cluster: c, ctx: request.Context(), next: version - 1, timeout: time.After(30 * time.Second)}
	case request.Method == http.MethodPatch:
		var patch []struct {
			Value v1alpha1.ConcurrencyReportSpec
		}
		if err := json.NewDecoder(request.Body).Decode(&patch); err != nil {
			return nil, err
		}
		c.report = patch[0].Value
	case request.Method == http.MethodDelete:
		c.report = v1alpha1.ConcurrencyReportSpec{}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}, nil
}

// edits is the body of a watch.
type edits struct {
	*cluster

	ctx     context.Context
	timeout <-chan time.Time
	next    int
	unread  bytes.Buffer
}

func (e *edits) Read(to []byte) (int, error) {
	for {
		e.mu.Lock()
		e.unread.Write(bytes.Join(e.edits[e.next:], nil))
		e.next = len(e.edits)
		edited := e.edited
		e.mu.Unlock()
		if e.unread.Len() > 0 {
			return e.unread.Read(to)
		}
		select {
		case <-edited:
		case <-e.timeout:
			return 0, io.EOF
		case <-e.ctx.Done():
			return 0, io.EOF
		}
	}
}

// rig is a process that has called Start.
type rig struct {
	*WithT
	*cluster

	t        *testing.T
	registry *prometheus.Registry
	stop     func()
}

func inBubble(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sluicequeue.ForgetEarlyQueues()
		r := &rig{WithT: NewWithT(t), cluster: &cluster{edited: make(chan struct{})}, t: t, registry: prometheus.NewRegistry()}
		// For work that is still asleep.
		t.Cleanup(func() { pass(time.Hour) })
		test(r)
	})
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	inBubble(t, func(r *rig) {
		r.start()
		test(r)
	})
}

func (r *rig) start() {
	var err error
	r.stop, err = sluicequeue.Start(logr.NewContext(r.t.Context(), logr.Discard()), r.config(), sluicequeue.Options{Registerer: r.registry})
	r.Expect(err).NotTo(HaveOccurred())
	r.t.Cleanup(r.stop)
	synctest.Wait()
}

// apply creates or replaces the policy.
func (r *rig) apply(spec string) {
	r.mu.Lock()
	event, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{type: MODIFIED, object: {apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy,
 metadata: {name: the-policy, uid: u, generation: %d, resourceVersion: "%[1]d"}, spec: {%s}}}`, len(r.edits)+2, spec))
	r.edits = append(r.edits, event)
	close(r.edited)
	r.edited = make(chan struct{})
	r.mu.Unlock()
	r.Expect(err).NotTo(HaveOccurred())
	synctest.Wait()
}

// reported waits for the next report.
func (r *rig) reported() v1alpha1.ConcurrencyReportSpec {
	pass(6 * time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// controller is a queue with the usual loop, and a record of its work.
type controller[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]

	takes time.Duration
	fails bool

	mu            sync.Mutex
	started       []T
	running, peak int
}

func newController[T comparable](r *rig, name string, options ...sluicequeue.Option) *controller[T] {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[T](time.Second, time.Second)
	queue := sluicequeue.New(limiter, workqueue.TypedRateLimitingQueueConfig[T]{Name: name}, options...)
	r.t.Cleanup(queue.ShutDown)
	return &controller[T]{TypedRateLimitingInterface: queue, takes: time.Second}
}

func newFoos(r *rig, options ...sluicequeue.Option) *controller[string] {
	return newController[string](r, "foos", append(options, sluicequeue.WithKind(fooKind))...)
}

func (c *controller[T]) run(r *rig, workers int) (wait func()) {
	defer synctest.Wait()
	return sluicequeue.Run(r.t.Context(), c.TypedRateLimitingInterface, workers, c.process)
}

func (c *controller[T]) process(context.Context) bool {
	key, shutdown := c.Get()
	if shutdown {
		return false
	}
	defer c.Done(key)
	c.mu.Lock()
	c.started = append(c.started, key)
	c.running++
	c.peak = max(c.peak, c.running)
	c.mu.Unlock()

	time.Sleep(c.takes)

	c.mu.Lock()
	c.running--
	c.mu.Unlock()
	if c.fails {
		c.AddRateLimited(key)
	} else {
		c.Forget(key)
	}
	return true
}

func (c *controller[T]) add(keys ...T) {
	for _, key := range keys {
		c.Add(key)
	}
	synctest.Wait()
}

func (c *controller[T]) starts() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]T(nil), c.started...)
}

// mostAtOnce returns the most that ran when a key started, since it was last asked.
func (c *controller[T]) mostAtOnce() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	peak := c.peak
	c.peak = 0
	return peak
}

func shopKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("shop/", i))
	}
	return keys
}
