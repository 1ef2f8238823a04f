package metrics

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/limiter"
)

// Sample is a controller's state at a scrape.
type Sample struct {
	// Started is false on a standby replica, where a stock controller has no series either.
	Started bool
	// FIFO is true for a queue without priorities.
	FIFO bool
	// Settings are the limits in force, and Limits the same in the scheduler's terms.
	Settings v1alpha1.Limits
	Limits   limiter.Limits
	Load     limiter.Load
	// Paused is true if the controller is, or some of its objects are.
	Paused bool
	// PauseScheduled is true if only policies with windows pause it.
	PauseScheduled bool
	Waiting        []v1alpha1.WaitingKeys
	API            apimeter.Totals
}

// Controller publishes the series of one governed controller.
type Controller struct {
	operator, name string
	sample         func() Sample
	// onClientGo is true if controller-runtime's series are not to show the controller.
	onClientGo atomic.Bool

	// A series that has had a value stays, at zero, so that graphs have no gaps.
	mu      sync.Mutex
	reasons map[v1alpha1.WaitReason]struct{}
}

// NewController publishes a controller's series until Close.
func NewController(operator, name string, sample func() Sample) *Controller {
	c := &Controller{operator: operator, name: name, sample: sample}
	live.Lock()
	defer live.Unlock()
	live.controllers[name] = append(live.controllers[name], c)
	return c
}

// Close removes the controller's gauges and Sluice's own series. controller-runtime's counters
// stay, as they do for a stock controller.
func (c *Controller) Close() {
	live.Lock()
	defer live.Unlock()
	others := slices.DeleteFunc(live.controllers[c.name], func(other *Controller) bool { return other == c })
	live.controllers[c.name] = others
	if len(others) == 0 {
		delete(live.controllers, c.name)
		installedStock().forget(c.name)
	}
	if slices.ContainsFunc(others, func(other *Controller) bool { return other.operator == c.operator }) {
		return
	}
	// Each series is named in full, because a partial match reads those of all controllers.
	for _, work := range []string{workReconcile, workAsync} {
		waitSeconds.DeleteLabelValues(c.operator, c.name, work)
	}
	for _, outcome := range limiter.Outcomes {
		asyncCalls.DeleteLabelValues(c.operator, c.name, string(outcome))
	}
}

// Observer returns what the controller's queue reports to.
func (c *Controller) Observer() limiter.Observer {
	stock := installedStock()
	return &observer{
		controller: c,
		adds:       stock.adds.WithLabelValues(c.name, c.name),
		retries:    stock.retries.WithLabelValues(c.name, c.name),
		queueTime:  stock.queueTime.WithLabelValues(c.name, c.name),
		workTime:   stock.workTime.WithLabelValues(c.name, c.name),
		waitTime:   waitSeconds.WithLabelValues(c.operator, c.name, workReconcile),
	}
}

// WaitsOnly takes the place of Observer for a controller that is built on client-go, and feeds the
// workqueue_* series by itself. It returns sluice_wait_seconds.
func (c *Controller) WaitsOnly() prometheus.Observer {
	c.onClientGo.Store(true)
	return waitSeconds.WithLabelValues(c.operator, c.name, workReconcile)
}

// observer counts the steps of one queue's keys in its controller's series.
type observer struct {
	controller                    *Controller
	adds, retries                 prometheus.Counter
	queueTime, workTime, waitTime prometheus.Observer
}

func (o *observer) Queued()                       { o.adds.Inc() }
func (o *observer) Delayed()                      { o.retries.Inc() }
func (o *observer) Finished(worked time.Duration) { o.workTime.Observe(worked.Seconds()) }

func (o *observer) Started(waited time.Duration) {
	o.queueTime.Observe(waited.Seconds())
	o.waitTime.Observe(waited.Seconds())
}

func (o *observer) CallStarted(waited time.Duration) {
	waitSeconds.WithLabelValues(o.controller.operator, o.controller.name, workAsync).Observe(waited.Seconds())
}

func (o *observer) CallEnded(outcome limiter.Outcome) {
	asyncCalls.WithLabelValues(o.controller.operator, o.controller.name, string(outcome)).Inc()
}
