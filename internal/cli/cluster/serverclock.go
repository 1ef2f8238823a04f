package cluster

import (
	"net/http"
	"sync/atomic"
	"time"
)

// dateError is how far off the Date of an answer can seem when both clocks are right.
const dateError = 5 * time.Second

// serverClock follows the API server's clock, by the Date of its answers. The user's may be wrong.
type serverClock struct {
	// ahead is how far that clock is ahead of this machine's, in nanoseconds.
	ahead atomic.Int64
}

// ByServerClock returns what the API server's clock shows when this machine's shows that time.
func (c *Client) ByServerClock(local time.Time) time.Time {
	if ahead := time.Duration(c.clock.ahead.Load()); ahead.Abs() > dateError {
		return local.Add(ahead)
	}
	return local
}

// ServerNow returns the time by the API server's clock.
func (c *Client) ServerNow() time.Time {
	return c.ByServerClock(time.Now())
}

func (c *serverClock) listen(next http.RoundTripper) http.RoundTripper {
	return dateReader{next, c}
}

// dateReader is a transport that sets a serverClock.
type dateReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (r dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.clock.ahead.Store(int64(time.Until(date)))
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel a request.
func (r dateReader) WrappedRoundTripper() http.RoundTripper {
	return r.next
}
