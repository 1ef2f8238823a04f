package inventory

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// renewalGap is the longest gap between two watches that counts as routine: the API server ends a
// watch every few minutes, and the next one resumes at once. After a failure, a reflector waits longer.
const renewalGap = 500 * time.Millisecond

// hearing knows since when a watch has been open without an outage.
type hearing struct {
	mu       sync.Mutex
	open     bool
	closedAt time.Time
	since    time.Time
}

// observe returns a ListWatch whose watches, one at a time, are tracked.
func (h *hearing) observe(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContextFunc,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			opened, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			h.opened()
			return &observedWatch{Interface: opened, closed: sync.OnceFunc(h.closed)}, nil
		},
	}
}

// observedWatch relies on a reflector stopping each watch that ends.
type observedWatch struct {
	watch.Interface
	closed func()
}

func (w *observedWatch) Stop() {
	w.closed()
	w.Interface.Stop()
}

func (h *hearing) opened() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = true
	if time.Since(h.closedAt) > renewalGap {
		h.since = time.Now()
	}
}

func (h *hearing) closed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open, h.closedAt = false, time.Now()
}

func (h *hearing) restart() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.since = time.Now()
}

func (h *hearing) silenceSince(heard time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.open {
		return 0
	}
	return min(time.Since(heard), time.Since(h.since))
}
