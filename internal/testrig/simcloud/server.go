package simcloud

import (
	"context"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// call is one request about a bucket.
type call struct {
	work                          Work
	method                        string
	caller, account, key, session string
	generation                    int64

	// admit sets these.
	latency time.Duration
	gate    chan struct{} // nil unless the call is held
}

// answer is a response.
type answer struct {
	status     int
	text       string
	retryAfter time.Duration
}

func (c *Cloud) routes() http.Handler {
	const bucket = "/{caller}/accounts/{account}/buckets/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.Handle("GET "+bucket, handler(func(r *http.Request) answer { return c.serve(r, Sync) }))
	mux.Handle("PUT "+bucket, handler(func(r *http.Request) answer { return c.serve(r, Async) }))
	mux.Handle("DELETE "+bucket, handler(func(r *http.Request) answer { return c.serve(r, Async) }))
	mux.Handle("POST /{caller}/sessions", handler(c.openSession))
	mux.Handle("DELETE /{caller}/sessions/{id}", handler(c.closeSession))
	return mux
}

type handler func(*http.Request) answer

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// net/http notices a closed connection only once the body has been read.
	_, _ = io.Copy(io.Discard, r.Body)
	a := h(r)
	if a.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(a.retryAfter.Seconds()))))
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.text)
}

func (c *Cloud) serve(r *http.Request, work Work) answer {
	call := &call{
		work: work, method: r.Method, session: r.Header.Get("Session"),
		caller: r.PathValue("caller"), account: r.PathValue("account"),
		key: r.PathValue("namespace") + "/" + r.PathValue("name"),
	}
	if r.Method == http.MethodPut {
		var err error
		call.generation, err = strconv.ParseInt(r.URL.Query().Get("generation"), 10, 64)
		if err != nil {
			return answer{status: http.StatusBadRequest, text: "add the object's generation, as in ?generation=1"}
		}
	}
	if refusal, ok := c.admit(call); !ok {
		return refusal
	}
	return c.finish(call, call.wait(r.Context()))
}

// admit starts a call, or returns why not.
func (c *Cloud) admit(call *call) (refusal answer, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, object := &c.lanes[call.work], c.objects[call.key]
	if object == nil {
		object = &Object{}
		c.objects[call.key] = object
	}
	switch {
	case call.session != "" && !c.sessions[call.session]:
		refusal = answer{status: http.StatusUnauthorized, text: "the session is closed"}
	case call.work == Async && object.writing:
		object.Overlaps++
		refusal = answer{status: http.StatusConflict, text: "another write to this bucket is running"}
	case l.failure != 0:
		refusal = answer{status: l.failure, text: "the service is out of order"}
	case l.capacity > 0 && l.stats.InFlight >= l.capacity:
		refusal = answer{status: http.StatusTooManyRequests, text: "too many calls at once", retryAfter: l.retryAfter}
	}
	if refusal.status != 0 {
		l.stats.record(call, (*Count).refuse)
		return refusal, false
	}

	l.stats.record(call, (*Count).start)
	if call.work == Async {
		object.AsyncCalls++
		object.writing = true
	} else {
		object.SyncCalls++
	}
	call.latency = l.latency
	if l.workers > 0 {
		call.latency, _ = l.queue(time.Since(c.started))
	}
	if l.holding {
		call.gate = make(chan struct{})
		l.held = append(l.held, call.gate)
	}
	return answer{}, true
}

// wait lets the call take its time, and reports whether its caller is still there.
func (c *call) wait(ctx context.Context) bool {
	if c.gate != nil {
		select {
		case <-c.gate:
		case <-ctx.Done():
			return false
		}
	}
	select {
	case <-time.After(c.latency):
		return true
	case <-ctx.Done():
		return false
	}
}

// finish stops counting a call. That comes before the answer is sent, or the caller's next call
// could be counted beside it.
func (c *Cloud) finish(call *call, completed bool) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, object := &c.lanes[call.work], c.objects[call.key]
	if call.work == Async {
		object.writing = false
	}
	if !completed {
		l.held = slices.DeleteFunc(l.held, func(gate chan struct{}) bool { return gate == call.gate })
		l.stats.record(call, (*Count).abandon)
		return answer{status: http.StatusRequestTimeout}
	}
	l.stats.record(call, (*Count).complete)
	switch {
	case call.method == http.MethodDelete:
		object.Exists = false
		return answer{status: http.StatusOK}
	case call.method == http.MethodPut:
		object.Exists = true
		object.Generation = call.generation
	case !object.Exists:
		return answer{status: http.StatusNotFound, text: "no such bucket"}
	}
	return answer{status: http.StatusOK, text: "sim://" + call.account + "/" + call.key}
}

func (c *Cloud) openSession(*http.Request) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastSession++
	id := strconv.Itoa(c.lastSession)
	c.sessions[id] = true
	return answer{status: http.StatusOK, text: id}
}

func (c *Cloud) closeSession(r *http.Request) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, r.PathValue("id"))
	return answer{status: http.StatusOK}
}
