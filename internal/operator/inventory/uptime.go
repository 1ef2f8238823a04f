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

// watchUptime knows since when a watch has been open without an outage.
type watchUptime struct {
	mu       sync.Mutex
	open     bool
	closedAt time.Time
	since    time.Time
}

// observe returns a ListWatch whose watches, one at a time, are tracked.
func (u *watchUptime) observe(source *cache.ListWatch) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContextFunc,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			opened, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			u.opened()
			return &observedWatch{Interface: opened, closed: sync.OnceFunc(u.closed)}, nil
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

func (u *watchUptime) opened() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.open = true
	if time.Since(u.closedAt) > renewalGap {
		u.since = time.Now()
	}
}

func (u *watchUptime) closed() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.open = false
	u.closedAt = time.Now()
}

func (u *watchUptime) restart() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.since = time.Now()
}

func (u *watchUptime) silenceSince(lastWrite time.Time) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.open {
		return 0
	}
	return min(time.Since(lastWrite), time.Since(u.since))
}
