package top

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli/cluster"
	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/cli/output"
	"github.com/sluice/sluice/internal/cli/plugin"
)

// namespacesResult is what --output prints under --by-namespace.
type namespacesResult struct {
	Namespaces []namespaceLoad `json:"namespaces"`
}

// namespaceLoad is the work for one namespace's objects, in one controller of one process.
type namespaceLoad struct {
	Name       string `json:"name"`
	Operator   string `json:"operator"`
	Controller string `json:"controller"`
	Report     string `json:"report"`
	// Reconciles are the namespace's, against the whole controller's limit.
	Reconciles  cluster.Usage     `json:"reconciles"`
	Waiting     int32             `json:"waiting"`
	LongestWait diagnosis.Seconds `json:"longestWaitSeconds,omitempty"`
}

func printNamespaces(a *plugin.App, s *cluster.State, target v1alpha1.Target) error {
	result := namespacesResult{Namespaces: []namespaceLoad{}}
	for _, g := range s.Controllers(target) {
		for _, n := range g.Report.Load.Namespaces {
			result.Namespaces = append(result.Namespaces, namespaceLoad{
				Name:        n.Name,
				Operator:    g.Operator,
				Controller:  g.Name,
				Report:      cluster.ProcessName(g.Process),
				Reconciles:  cluster.Usage{Running: n.Running, Limit: diagnosis.ReconcileLimit(g.Report)},
				Waiting:     n.Waiting,
				LongestWait: diagnosis.SecondsOf(n.LongestWaitMilliseconds),
			})
		}
	}
	slices.SortStableFunc(result.Namespaces, func(a, b namespaceLoad) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.Reconciles.Running, a.Reconciles.Running))
	})

	if len(result.Namespaces) == 0 {
		a.Out.Line("No key that has a namespace runs or waits.")
	} else {
		a.Out.Table(namespaceTable(result.Namespaces))
	}
	err := a.Out.Document(result)
	for _, p := range s.ProcessProblems() {
		a.Out.Warn("%s", p)
	}
	return err
}

func namespaceTable(loads []namespaceLoad) [][]string {
	rows := [][]string{{"OBJECTS IN", "OPERATOR", "CONTROLLER", "RECONCILES", "WAITING", "OLDEST", "PROCESS"}}
	for _, load := range loads {
		oldest := output.Absent
		if load.Waiting > 0 {
			oldest = load.LongestWait.String()
		}
		rows = append(rows, []string{load.Name, load.Operator, load.Controller, bar(load.Reconciles), strconv.Itoa(int(load.Waiting)), oldest, load.Report})
	}
	return rows
}
