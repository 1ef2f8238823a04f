// Package workers finds the setting that gives a controller its workers, in an operator that has no Sluice.
package workers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/cli/inspect/podspec"
)

// Setting is where the number of a controller's workers is set.
type Setting struct {
	// Operator is the well-known one that this seems to be. It is empty if the flag is from the pod's arguments.
	Operator string `json:"operator,omitempty"`
	// A setting is a Flag or an Env. The other two are further ways to set it.
	Flag      string `json:"flag,omitempty"`
	Env       string `json:"env,omitempty"`
	HelmValue string `json:"helmValue,omitempty"`
	ConfigMap string `json:"configMap,omitempty"`
	// ConfigKey is a key of ConfigMap.
	ConfigKey string `json:"configKey,omitempty"`
}

// Process is what is known of the process that a controller runs in.
type Process struct {
	// Controllers are the names of all its controllers, in order.
	Controllers []string
	Flags       []podspec.Flag
}

// Find returns the setting for a controller, or nil. present is its number of workers, or 0 if that is unknown.
func (p Process) Find(controller string, present int) *Setting {
	wellKnown := p.wellKnown(controller)
	flag := p.flagFor(controller, present)
	if flag == "" || (wellKnown != nil && wellKnown.Flag == flag) {
		return wellKnown
	}
	return &Setting{Flag: flag}
}

func (p Process) wellKnown(controller string) *Setting {
	lacks := func(name string) bool {
		_, found := slices.BinarySearch(p.Controllers, name)
		return !found
	}
	for _, operator := range operators {
		if slices.ContainsFunc(operator.knownBy, lacks) {
			continue
		}
		setting, found := operator.settings[controller]
		if !found {
			setting, found = operator.settings[everyController]
		}
		if found {
			setting.Operator = operator.name
			return &setting
		}
	}
	return nil
}

var (
	// workerWords mark a flag that sets workers, and fillerWords say nothing of which controller's.
	workerWords = []string{"concurrent", "concurrency", "worker", "workers", "threads", "threadiness"}
	fillerWords = []string{"max", "num", "number", "of", "count", "controller", "reconcile", "reconciles", "reconciler", "reconcilers", "reconciliations", "syncs"}
)

// flagFor returns the one flag that names this controller, or else the one that names none.
func (p Process) flagFor(controller string, present int) string {
	var own, general []string
	for _, flag := range p.Flags {
		words := flag.Words()
		value, err := strconv.Atoi(flag.Value)
		if err != nil || (present > 0 && value != present) || !slices.ContainsFunc(words, isWorkerWord) {
			continue
		}
		switch subjectOf(words) {
		case "":
			general = append(general, flag.Name)
		case subjectOf(podspec.Flag{Name: controller}.Words()):
			own = append(own, flag.Name)
		}
	}
	switch {
	case len(own) == 1:
		return own[0]
	case len(own) == 0 && len(general) == 1:
		return general[0]
	}
	return ""
}

func isWorkerWord(word string) bool {
	return slices.Contains(workerWords, word)
}

// subjectOf returns what a name is about, so that --concurrent-job-syncs matches job, Jobs and job-controller.
func subjectOf(words []string) string {
	words = slices.DeleteFunc(words, func(word string) bool { return isWorkerWord(word) || slices.Contains(fillerWords, word) })
	return strings.TrimSuffix(strings.Join(words, ""), "s")
}

// Sentence says how to set this many workers.
func (s *Setting) Sentence(workers int32) string {
	if s == nil {
		return fmt.Sprintf("The setting for its workers is not known. Look in the operator's --help or Helm values for one such as --max-concurrent-reconciles, and set it to %d.", workers)
	}
	if s.Operator == "" {
		return fmt.Sprintf("In the operator's arguments, set %s=%d.", s.Flag, workers)
	}
	ways := fmt.Sprintf("%s=%d", s.Flag, workers)
	if s.Env != "" {
		ways = fmt.Sprintf("the environment variable %s=%d", s.Env, workers)
	}
	if s.HelmValue != "" {
		ways += fmt.Sprintf(", or the Helm value %s=%d", s.HelmValue, workers)
	}
	if s.ConfigMap != "" {
		ways += fmt.Sprintf(", or %s: \"%d\" in the ConfigMap %s", s.ConfigKey, workers, s.ConfigMap)
	}
	return fmt.Sprintf("In %s, set %s.", s.Operator, ways)
}
