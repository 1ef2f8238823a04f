package governed

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/backoff"
	"github.com/sluice/sluice/internal/limiter/outcomes"
	"github.com/sluice/sluice/internal/limiter/slots"
)

// The limiter's model test has no contexts. This one mixes what ends them, reconcileTimeout,
// async.timeout and Cancel, with edits and changes of the other limits, on a real controller.

var (
	errRefused   = errors.New("refused")
	errCancelled = errors.New("cancelled by a reconcile")
)

// model drives a controller at random, and checks each step against its limits.
type model struct {
	t          *testing.T
	controller *Controller[reconcile.Request]

	// mu guards the fields below.
	mu      sync.Mutex
	random  *rand.Rand
	limits  limiter.Limits
	timeout time.Duration
	// troubled is true while work may hang or fail.
	troubled bool
	// generation is that of each object, and applied the last one whose call was seen to succeed.
	generation, applied map[string]int64
	// running has the start of each reconcile that runs.
	running map[string]time.Time
	calls   map[string]*modelCall

	timedOut, cancelled int
}

// modelCall is an async call that the model has started.
type modelCall struct {
	ctx       context.Context
	startedAt time.Time
	cancelled bool
}

func (m *model) check(holds bool, format string, args ...any) {
	if !holds {
		m.t.Errorf(format, args...)
	}
}

func (m *model) oneOf(values ...int) int { return values[m.random.IntN(len(values))] }

func (m *model) duration(milliseconds ...int) time.Duration {
	return time.Duration(m.oneOf(milliseconds...)) * time.Millisecond
}

func (m *model) trouble() bool { return m.troubled && m.random.IntN(5) == 0 }

// unlocked lets other work go on while this waits.
func (m *model) unlocked(wait func()) {
	m.mu.Unlock()
	defer m.mu.Lock()
	wait()
}

func (m *model) reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := request.Name
	m.check(m.running[name].IsZero(), "%s runs twice", name)
	m.running[name] = time.Now()
	defer delete(m.running, name)
	m.check(!m.limits.Paused && len(m.running) <= m.limits.MaxReconciles, "%s makes %d reconciles under %+v", name, len(m.running), m.limits)

	switch {
	case m.trouble():
		m.unlocked(func() { <-ctx.Done() })
		m.timedOut++
		m.check(m.timeout > 0 && time.Since(m.running[name]) >= m.timeout, "%s is cut short under a timeout of %v", name, m.timeout)
		// Its work is still to do, whatever it returns.
		return reconcile.Result{}, []error{nil, ctx.Err(), reconcile.TerminalError(errRefused)}[m.random.IntN(3)]
	case m.applied[name] != m.generation[name]:
		return m.apply(ctx, name), nil
	case m.troubled:
		return reconcile.Result{RequeueAfter: m.duration(0, 500)}, nil
	default:
		return reconcile.Result{}, nil
	}
}

// apply makes a call for the object's present generation, and cancels one for an older generation.
func (m *model) apply(ctx context.Context, name string) reconcile.Result {
	object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: m.generation[name]}}
	answer, callCtx, permit := RunOf(ctx).Call(ctx, object, "apply")
	switch {
	case permit != nil:
		m.check(m.calls[name] == nil, "%s has two calls", name)
		m.calls[name] = &modelCall{ctx: callCtx, startedAt: time.Now()}
		m.check(len(m.calls) <= m.limits.MaxCalls, "%s makes %d calls under a limit of %d", name, len(m.calls), m.limits.MaxCalls)
		go m.call(name, permit)
	case answer.State == outcomes.Running && answer.Generation < object.Generation:
		answer.Cancel()
		m.calls[name].cancelled = true
		m.check(m.calls[name].ctx.Err() != nil, "the call of %s goes on after Cancel", name)
	case answer.State == outcomes.Succeeded:
		m.applied[name] = answer.Generation
		answer.Forget()
		return reconcile.Result{RequeueAfter: time.Millisecond}
	case answer.State == outcomes.Failed:
		m.check(!errors.Is(answer.Err, errCancelled), "the cancelled call of %s counts as a failure", name)
	}
	return reconcile.Result{}
}

func (m *model) call(name string, permit *limiter.Permit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.calls[name]
	took := m.duration(10, 400, 3000)
	slowToStop := m.duration(0, 100)
	m.unlocked(func() {
		select {
		case <-time.After(took):
		case <-c.ctx.Done():
		}
	})
	if c.ctx.Err() != nil && !c.cancelled {
		m.check(m.limits.CallTimeout > 0 && time.Since(c.startedAt) >= m.limits.CallTimeout, "the call of %s is cut short", name)
	}
	m.unlocked(func() { time.Sleep(slowToStop) })
	err := c.ctx.Err()
	switch {
	case c.cancelled:
		m.cancelled++
		err = []error{errCancelled, nil}[m.oneOf(0, 0, 1)]
	case m.trouble():
		err = errRefused
	}
	delete(m.calls, name)
	permit.End(nil, err)
}

func (m *model) retune() {
	m.timeout = m.duration(0, 300, 2000)
	m.limits = limiter.Limits{
		Capacity: slots.Capacity{
			MaxReconciles: m.oneOf(1, 3, 8), MaxCalls: m.oneOf(1, 2, 8), Rate: slots.Rate{PerSecond: 20, Burst: m.oneOf(0, 0, 2)},
		},
		Timing: limiter.Timing{
			Backoff:     backoff.Bounds{BaseDelay: m.duration(0, 50), MaxDelay: time.Second},
			MinInterval: m.duration(0, 0, 200),
			RetryRate:   slots.Rate{PerSecond: 5, Burst: m.oneOf(0, 1)},
			Polling:     limiter.Polling{Enabled: m.oneOf(0, 1) == 1, Threshold: 100 * time.Millisecond, Interval: m.duration(0, 900)},
		},
		Paused: m.random.IntN(8) == 0, HoldQueue: m.random.IntN(4) == 0, CallTimeout: m.duration(0, 0, 1000),
	}
	m.enforce()
}

func (m *model) enforce() {
	m.controller.Prepare(agent.Needs{ReconcileTimeout: m.timeout})
	m.controller.agent.Scheduler().Apply(map[limiter.Tunable]limiter.Limits{m.controller.queue.Load(): m.limits})
}

func (m *model) pass(d time.Duration) {
	m.unlocked(func() { pass(d) })
	for name, startedAt := range m.running {
		m.check(m.timeout == 0 || time.Since(startedAt) < m.timeout, "%s runs past its timeout", name)
	}
	for name, c := range m.calls {
		m.check(m.limits.CallTimeout == 0 || time.Since(c.startedAt) < m.limits.CallTimeout || c.ctx.Err() != nil, "the call of %s runs past its timeout", name)
	}
}

func (m *model) step() {
	if m.random.IntN(10) == 0 {
		m.retune()
	} else {
		name := fmt.Sprint(m.random.IntN(8))
		m.generation[name] += int64(m.oneOf(0, 1))
		m.controller.queue.Load().Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}})
	}
	m.pass(m.duration(0, 30, 250))
}

func TestRandomTimeoutsAndCancelsLoseNothingAndPassNoBound(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, cache.Options{}, func(r *rig) {
				m := &model{
					t: t, random: rand.New(rand.NewPCG(seed, 0)), troubled: true,
					generation: map[string]int64{}, applied: map[string]int64{}, running: map[string]time.Time{}, calls: map[string]*modelCall{},
				}
				m.controller = r.startTimed(1, 0, 0, m.reconcile).Controller
				m.mu.Lock()
				defer m.mu.Unlock()
				m.retune()
				for range 1000 {
					m.step()
				}
				m.troubled = false
				m.timeout = time.Minute
				m.limits.Paused = false
				m.limits.CallTimeout = 0
				m.enforce()
				m.pass(time.Hour)

				r.Expect(m.timedOut).NotTo(BeZero())
				r.Expect(m.cancelled).NotTo(BeZero())
				r.Expect(m.applied).To(Equal(m.generation))
				r.Expect(m.controller.queue.Load().Load()).To(And(HaveField("Running", 0), HaveField("Calls", 0)))
			})
		})
	}
}
