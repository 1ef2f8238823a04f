package sluice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/sluice/sluice/internal/host/agents"
	"github.com/sluice/sluice/internal/host/governed"
	"github.com/sluice/sluice/internal/host/stock"
)

// NewManager is controller-runtime's function of that name, for a manager that governs every
// controller that is added to it, whoever built it and whether or not the manager has started.
// apiRateLimit works on it without [LimitAPICalls].
//
// Policies match a controller by the kind given to [WithKind] or For. Failing those, it is the kind
// whose objects it queues themselves, the watched kind that it is named after, or the kind of its
// only source. A controller with none of these has no kind, and the log says so.
//
// The options apply to each controller, and those in [ForController] to one. A controller from
// [NewControllerManagedBy] or [Govern] keeps its own options instead.
//
// A controller that has its own NewQueue, or keys that are not a reconcile.Request, runs as it would
// without Sluice. The log and the manager's report say so.
func NewManager(config *rest.Config, options manager.Options, opts ...Option) (manager.Manager, error) {
	if config == nil {
		return nil, errors.New("sluice.NewManager: must specify Config")
	}
	common, err := applied(settings{}, opts)
	if err != nil {
		return nil, err
	}
	m := &governingManager{common: common, byName: map[string]settings{}}
	for name, own := range common.byController {
		m.byName[name], err = applied(common, own)
		if err != nil {
			return nil, fmt.Errorf("sluice.ForController(%q): %w", name, err)
		}
	}
	m.unused = maps.Clone(m.byName)
	m.Manager, m.apiReader, err = newManagerAndReader(config, options)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// ForController gives options to the controller of that name alone. They win over the other options
// of [NewManager], which is the only function that takes it.
func ForController(name string, opts ...Option) Option {
	return func(s *settings) error {
		if name == "" {
			return errors.New("sluice.ForController: got no name; pass the controller's, which is by default its kind in lower case")
		}
		if own, _ := applied(settings{}, opts); own.byController != nil {
			return errors.New("sluice.ForController: one is inside another; pass each to NewManager")
		}
		if s.byController == nil {
			s.byController = map[string][]Option{}
		}
		s.byController[name] = append(s.byController[name], opts...)
		return nil
	}
}

// WithKind sets the kind that policies match a controller by, where [NewManager] cannot
// tell it or takes another. It starts no watch. Pass it to [NewManager], inside [ForController].
func WithKind(obj client.Object) Option {
	return func(s *settings) error {
		if obj == nil {
			return errors.New("sluice.WithKind: got nil; pass an object of the kind, or leave the option out")
		}
		s.kind, _ = obj.DeepCopyObject().(client.Object)
		return nil
	}
}

// governingManager is a stock manager that governs the controllers which are added to it.
type governingManager struct {
	manager.Manager

	common    settings
	byName    map[string]settings
	apiReader client.Reader

	// mu guards the fields below, which are of use only until the start.
	mu        sync.Mutex
	started   bool
	unstarted []*governed.Adopted
	// unused holds the names in byName that no controller has had.
	unused map[string]settings
}

// GetAPIReader returns one that apiRateLimit reaches.
func (m *governingManager) GetAPIReader() client.Reader { return m.apiReader }

// Add governs the controller in a runnable, if there is one.
func (m *governingManager) Add(runnable manager.Runnable) error {
	built, obstacle := stock.ControllerIn(runnable)
	switch {
	case obstacle != nil:
		a, err := agents.For(m)
		if err != nil {
			return err
		}
		a.NoteUngoverned(built.Name, obstacle)
		if built.Wrapped {
			runnable = withStopNotice(runnable, func() { a.ForgetUngoverned(built.Name) })
		}
	case built != nil:
		if err := m.govern(runnable, built); err != nil {
			return fmt.Errorf("controller %q: %w", built.Name, err)
		}
	}
	return m.Manager.Add(runnable)
}

func (m *governingManager) govern(runnable manager.Runnable, built *stock.Controller) error {
	s, found := m.byName[built.Name]
	if !found {
		s = m.common
	}
	var kind schema.GroupVersionKind
	var objects *governed.Objects
	if s.kind != nil {
		var err error
		kind, err = kindOf(m, s.kind)
		if err != nil {
			return err
		}
		objects = &governed.Objects{Cache: m.GetCache(), Prototype: s.kind}
	}
	options := built.Options()
	options.Logger = m.GetLogger()
	// A wrapper may give another answer than its controller.
	if r, ok := runnable.(manager.LeaderElectionRunnable); ok {
		options.NeedLeaderElection = ptr.To(r.NeedLeaderElection())
	}
	spec := specFrom(s, kind, options)
	spec.Objects = objects
	adopted, err := governed.Adopt(m, built, spec)
	if err != nil {
		return err
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.started {
		m.unstarted = append(m.unstarted, adopted)
		delete(m.unused, built.Name)
	}
	return nil
}

// Start is the first moment at which the builders are sure to have added their watches.
func (m *governingManager) Start(ctx context.Context) error {
	m.mu.Lock()
	unstarted := m.unstarted
	unused := slices.Sorted(maps.Keys(m.unused))
	m.started = true
	m.unstarted = nil
	m.unused = nil
	m.mu.Unlock()

	for _, adopted := range unstarted {
		adopted.Announce()
	}
	if len(unused) > 0 {
		// It is no error, because controllers may still be added.
		log := m.GetLogger().WithName("sluice")
		if a := agents.Lookup(m); a != nil {
			log = a.Logger()
		}
		log.Info("Some options of sluice.ForController have no controller so far. Check the names, "+
			"and give a controller from Sluice's builder or Govern its options there", "names", unused)
	}
	return m.Manager.Start(ctx)
}
