package cluster

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/diagnosis"
)

// Usage is work that runs, against its limit. A limit of zero is none.
type Usage struct {
	Running int32 `json:"running"`
	Limit   int32 `json:"limit,omitempty"`
	// Auto is true if autoConcurrency has chosen the limit.
	Auto bool `json:"auto,omitempty"`
}

// ControllerLoad is one controller's work in one process, as top and advise show it.
type ControllerLoad struct {
	Namespace    string                 `json:"namespace"`
	Operator     string                 `json:"operator"`
	Instance     string                 `json:"instance,omitempty"`
	Report       string                 `json:"report"`
	Role         v1alpha1.Role          `json:"role"`
	Controller   string                 `json:"controller"`
	Kind         string                 `json:"kind"`
	Reconciles   Usage                  `json:"reconciles"`
	Async        Usage                  `json:"async"`
	AsyncOverdue int32                  `json:"asyncOverdue,omitempty"`
	Waiting      int64                  `json:"waiting"`
	WaitingFor   []v1alpha1.WaitingKeys `json:"waitingFor,omitempty"`
	LimitedBy    string                 `json:"limitedBy,omitempty"`
	diagnosis.Figures
}

// WithoutIdleStandbys keeps a standby only if it works, or if its operator has no leader to show.
func WithoutIdleStandbys(controllers []*Controller) []*Controller {
	led := map[string]bool{}
	for _, g := range controllers {
		led[g.Operator] = led[g.Operator] || g.Process.Spec.Role == v1alpha1.RoleLeader
	}
	return slices.DeleteFunc(controllers, func(g *Controller) bool {
		return g.Process.Spec.Role == v1alpha1.RoleStandby && led[g.Operator] && g.Report.Load.Running+g.Report.Load.AsyncInFlight == 0
	})
}

// MostWaitingFirst orders controllers by the keys that wait in them.
func MostWaitingFirst(a, b ControllerLoad) int {
	return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Operator, b.Operator), cmp.Compare(a.Controller, b.Controller))
}

// Diagnosis says what holds the controller back.
func (g *Controller) Diagnosis() *diagnosis.Diagnosis {
	return diagnosis.Of(diagnosis.EvidenceOf(&g.Process.Spec, g.Report))
}

// LoadOf takes a controller's load from its report.
func LoadOf(g *Controller) ControllerLoad {
	load, d := &g.Report.Load, g.Diagnosis()
	return ControllerLoad{
		Namespace:    g.Process.Namespace,
		Operator:     g.Operator,
		Instance:     g.Process.Spec.Instance,
		Report:       ProcessName(g.Process),
		Role:         g.Process.Spec.Role,
		Controller:   g.Name,
		Kind:         KindName(g.Kind.Group, g.Kind.Kind),
		Reconciles:   Usage{load.Running, diagnosis.ReconcileLimit(g.Report), g.Report.Limits.AutoConcurrency != nil},
		Async:        Usage{Running: load.AsyncInFlight, Limit: diagnosis.AsyncLimit(g.Report)},
		AsyncOverdue: load.AsyncOverdue,
		Waiting:      d.Waiting(),
		WaitingFor:   load.Waiting,
		LimitedBy:    d.LimitedBy(),
		Figures:      diagnosis.FiguresOf(load),
	}
}
