// Package simcloud simulates a cloud storage service, over HTTP on loopback.
//
// It is where the demo and the multi-process tests measure: what it counts does not depend on
// Sluice's own account. A call counts from its arrival until just before its answer, or until its
// connection closes, so a killed caller's calls stop counting.
//
// Each calling process gets its own base URL, under which the routes are:
//
//	GET    /accounts/{account}/buckets/{namespace}/{name}               Sync: 200 or 404
//	PUT    /accounts/{account}/buckets/{namespace}/{name}?generation=N  Async: 200 and the bucket's URL
//	DELETE /accounts/{account}/buckets/{namespace}/{name}               Async: 200
//	POST   /sessions                                                    200 and an ID for the Session header
//	DELETE /sessions/{id}                                               200
//
// A second write to a bucket while one runs gets 409, and a call in a closed session 401.
package simcloud

import (
	"net/http/httptest"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/testrig/simservice"
)

// Work is a class of calls that is counted and controlled on its own.
type Work int

const (
	// Sync calls are reads, which an operator makes inside Reconcile.
	Sync Work = iota
	// Async calls are writes, which an operator makes in the background.
	Async
)

// Cloud is a running service. Its methods are safe for concurrent use.
type Cloud struct {
	server  *httptest.Server
	started time.Time

	// mu guards everything below.
	mu          sync.Mutex
	lanes       [2]lane // by Work
	objects     map[string]*Object
	sessions    map[string]bool // the open ones
	lastSession int
}

// lane is the settings and the counts of one Work.
type lane struct {
	latency    time.Duration
	workers    int
	queue      simservice.Service // times the calls while workers is set
	capacity   int
	retryAfter time.Duration
	failure    int
	holding    bool
	held       []chan struct{} // oldest first; closing one lets its call go on
	stats      Stats
}

// Start starts a service that answers at once and refuses nothing. The caller must call Close.
func Start() *Cloud {
	c := &Cloud{started: time.Now(), objects: map[string]*Object{}, sessions: map[string]bool{}}
	for work := range c.lanes {
		l := &c.lanes[work]
		l.stats = Stats{ByCaller: map[string]Count{}, ByAccount: map[string]Count{}}
		l.queue = simservice.Queueing(func() time.Duration { return l.latency }, func() int { return l.workers })
	}
	c.server = httptest.NewServer(c.routes())
	return c
}

// Close cuts off the calls in flight and stops the service.
func (c *Cloud) Close() {
	// httptest's own Close would wait for held calls.
	_ = c.server.Config.Close()
	c.server.Close()
}

// URL returns the base URL for one calling process, whose calls are counted under that name.
func (c *Cloud) URL(caller string) string {
	return c.server.URL + "/" + url.PathEscape(caller)
}

// SetLatency sets how long the calls that arrive from now on take.
func (c *Cloud) SetLatency(work Work, latency time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[work].latency = latency
}

// SetWorkers serves only this many calls at once, and lets later ones wait their turn without a
// word; 0 lifts that. A call that waits counts as in flight.
func (c *Cloud) SetWorkers(work Work, workers int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[work].workers = workers
}

// SetCapacity answers 429 to a call that arrives while this many are in flight; 0 lifts that.
// Retry-After is retryAfter rounded up to seconds, or absent if that is 0.
func (c *Cloud) SetCapacity(work Work, capacity int, retryAfter time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[work].capacity = capacity
	c.lanes[work].retryAfter = retryAfter
}

// FailWith answers the calls that arrive from now on with an HTTP status; 0 mends the service.
func (c *Cloud) FailWith(work Work, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[work].failure = status
}

// Hold keeps the calls that arrive from now on in flight until they are released.
func (c *Cloud) Hold(work Work) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[work].holding = true
}

// Release lets every held call go on, and holds no more.
func (c *Cloud) Release(work Work) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.lanes[work]
	l.holding = false
	l.release(len(l.held))
}

// ReleaseOldest lets up to n held calls go on, and returns how many. Later calls are still held.
func (c *Cloud) ReleaseOldest(work Work, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.lanes[work]
	n = min(n, len(l.held))
	l.release(n)
	return n
}

func (l *lane) release(n int) {
	for _, gate := range l.held[:n] {
		close(gate)
	}
	l.held = l.held[n:]
}
