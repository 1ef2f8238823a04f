package sluicequeue

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/host/agent"
	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/policy"
)

// member is a queue as the agent sees it. It joins when its workers start, so that the keys which
// pile up on a standby replica count for nothing.
type member[T comparable] struct {
	objectNames[T]

	process  *process
	identity policy.Controller
	keys     *limiter.Queue[T]
	series   *series
	// apiMeter stays empty, because a worker's context does not say which key it is for.
	apiMeter *apimeter.Meter

	logOtherKey sync.Once
	joined      atomic.Bool
	// growsWorkers is true once Run has been called.
	growsWorkers atomic.Bool
	// inspecting is what the queue has been told to learn of each key. Only Prepare uses it.
	inspecting inspection

	// mu guards the fields below, and is held while joining or leaving.
	mu   sync.Mutex
	runs []run
	left bool
}

// run is one call of Run.
type run struct {
	ctx     context.Context
	workers int
}

// inspection is what the queue is to learn of each key.
type inspection struct {
	// keys is true if something depends on whether keys name objects.
	keys     bool
	tenants  bool
	selector *agent.Selector
}

func newMember[T comparable](p *process, name string, s settings) (*member[T], error) {
	m := &member[T]{
		process:  p,
		identity: policy.Controller{Operator: p.agent.Operator(), Name: name, Kind: s.kind, Ceiling: s.ceiling},
		apiMeter: apimeter.New(),
	}
	return m, m.init(s)
}

// join is for a controller that starts its own workers.
func (m *member[T]) join() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.joined.Load() {
		m.joinLocked(m.identity)
	}
}

// addRun makes the workers of all the calls of Run that go on the code's limit, and returns that.
func (m *member[T]) addRun(ctx context.Context, workers int) (total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs = slices.DeleteFunc(m.runs, func(r run) bool { return r.ctx.Err() != nil })
	m.runs = append(m.runs, run{ctx, workers})
	for _, r := range m.runs {
		total += r.workers
	}
	identity := m.identity
	identity.Defaults.MaxConcurrentReconciles = ptr.To(int32(min(total, math.MaxInt32)))
	m.growsWorkers.Store(true)
	// The agent would keep an earlier identity.
	m.process.agent.Leave(m)
	m.joinLocked(identity)
	return total
}

func (m *member[T]) joinLocked(identity policy.Controller) {
	if !m.left {
		m.process.lead()
		m.series.observeWaitsIn(m.process.agent.Join(m, identity).WaitsOnly())
	}
	m.joined.Store(true)
}

func (m *member[T]) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left = true
	m.process.agent.Leave(m)
}

// These methods implement agent.Controller.

func (m *member[T]) Queue() agent.Queue                    { return m.keys }
func (m *member[T]) Kind() schema.GroupVersionKind         { return m.identity.Kind }
func (*member[T]) WatchedKinds() []schema.GroupVersionKind { return nil }
func (*member[T]) FIFO() bool                              { return true }
func (*member[T]) HeldRequests() int32                     { return 0 }
func (m *member[T]) APIMeter() *apimeter.Meter             { return m.apiMeter }

// Explain serves only the debug page, which needs a manager's metrics server.
func (*member[T]) Explain(types.NamespacedName) (limiter.KeyStatus, bool) {
	return limiter.KeyStatus{}, false
}

func (m *member[T]) Prepare(needs agent.Needs) {
	wanted := inspection{keys: m.hasKind && needs.DependsOnKeys(), selector: needs.Selector}
	wanted.tenants = needs.Tenancy.By != "" && m.tenancyProblem(needs.Tenancy) == ""
	if wanted == m.inspecting {
		return
	}
	m.inspecting = wanted
	if wanted == (inspection{}) {
		m.keys.SetInspector(nil)
		return
	}
	m.keys.SetInspector(func(key T) limiter.Facts { return m.inspect(key, wanted) })
}

func (m *member[T]) inspect(key T, wanted inspection) (facts limiter.Facts) {
	name, ok := m.nameOf(key)
	// Any word passes for the name of a cluster-scoped object, and so shows nothing.
	if !ok || name.Namespace != "" {
		m.evidence.Note(ok, m.applyAgain)
	}
	if !ok {
		m.logOtherKey.Do(func() {
			m.process.agent.Logger().Info("A key names no object, so no policy with objects selects it",
				"controller", m.identity.Name, "key", key, "fix", "Pass sluicequeue.WithObjectName to New.")
		})
		return facts
	}
	if wanted.tenants {
		facts.Tenant = name.Namespace
	}
	if wanted.selector != nil {
		facts.Selection = wanted.selector.Select(policy.Object{Namespace: name.Namespace, Name: name.Name})
	}
	return facts
}

// applyAgain lets no key start until the agent has applied the policies again.
func (m *member[T]) applyAgain() {
	m.process.agent.AfterApply(m.keys.Suspend())
}

func (m *member[T]) Unsupported(needs agent.Needs) []v1alpha1.UnsupportedSetting {
	var unsupported []v1alpha1.UnsupportedSetting
	add := func(setting v1alpha1.Setting, problem string) {
		if problem != "" {
			unsupported = append(unsupported, v1alpha1.UnsupportedSetting{Setting: setting, Message: problem})
		}
	}
	for _, setting := range needs.Settings {
		add(setting, m.settingProblem(setting, needs))
	}
	if needs.TenancyImplied {
		add(v1alpha1.SettingBudget, m.keyProblem())
	}
	if needs.Objects {
		add(v1alpha1.SettingObjects, m.keyProblem())
	}
	if needs.Labels && m.keyProblem() == "" {
		add(v1alpha1.SettingObjectSelector, seesNoObjects)
	}
	return unsupported
}

const (
	seesNoObjects = "a client-go queue sees only keys, and not their objects; go by namespace or name, or limit the whole controller"
	seesNoWork    = "a client-go queue sees only keys, and not the contexts, errors, results or calls of their work"
)

// settingProblem lists the settings that work, so that a new one is unsupported until it is tried here.
func (m *member[T]) settingProblem(setting v1alpha1.Setting, needs agent.Needs) string {
	switch setting {
	case v1alpha1.SettingPaused, v1alpha1.SettingRateLimit, v1alpha1.SettingDebounce, v1alpha1.SettingMinInterval,
		v1alpha1.SettingBaseDelay, v1alpha1.SettingMaxDelay, v1alpha1.SettingJitterPercent, v1alpha1.SettingRetryRate:
		return ""
	case v1alpha1.SettingMaxConcurrentReconciles, v1alpha1.SettingAutoConcurrency:
		if !m.growsWorkers.Load() {
			return "the controller must start its workers with sluicequeue.Run, and pass it the queue that New returned"
		}
		return ""
	case v1alpha1.SettingInterruptedBy:
		if needs.SpecChange {
			return seesNoObjects
		}
		return ""
	case v1alpha1.SettingTenancy:
		return m.tenancyProblem(needs.Tenancy)
	default:
		return seesNoWork
	}
}

func (m *member[T]) tenancyProblem(tenancy v1alpha1.Tenancy) string {
	if tenancy.By != v1alpha1.TenantByNamespace {
		return seesNoObjects
	}
	return m.keyProblem()
}
