package governed

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sluice/sluice/internal/host/stock"
)

// kindSource is a source that watches a kind.
type kindSource struct {
	stock.Watch

	kind schema.GroupVersionKind
}

// evidence is what a controller that was built without Sluice shows of its kind.
type evidence struct {
	name string
	// named is the kind of WithKind, and logged that of For. Either may be empty.
	named  schema.GroupVersionKind
	logged schema.GroupKind

	// sources has the first source of each kind, or the first that queues its own objects.
	sources []kindSource
	// otherSources is true if a source watches no kind, as a channel does. Its keys may name anything.
	otherSources bool
}

// certainty says how the evidence singles a kind out.
type certainty int

const (
	noKind certainty = iota
	// onlyWatched gives way if a later source makes another kind likely.
	onlyWatched
	// likely is for the kind whose objects are queued, or that the controller is named after. A source
	// that comes at the same time may rival it.
	likely
	// stated is for the kind of WithKind or For.
	stated
)

func (e *evidence) add(src kindSource) {
	i := slices.IndexFunc(e.sources, func(other kindSource) bool { return other.kind == src.kind })
	switch {
	case i < 0:
		e.sources = append(e.sources, src)
	case src.OwnKeys && !e.sources[i].OwnKeys:
		e.sources[i] = src
	}
}

// choose returns the source of the controller's kind. A stated kind that is not watched yet gives noKind.
func (e *evidence) choose() (kindSource, certainty) {
	if !e.named.Empty() {
		return onlyKind(keep(e.sources, func(s kindSource) bool { return s.kind == e.named }), stated)
	}
	if !e.logged.Empty() {
		return onlyKind(keep(e.sources, func(s kindSource) bool { return s.kind.GroupKind() == e.logged }), stated)
	}

	candidates := keep(e.sources, func(s kindSource) bool { return s.OwnKeys })
	if src, how := onlyKind(candidates, likely); how != noKind {
		return src, how
	}
	if len(candidates) == 0 {
		candidates = e.sources
	}
	src, how := onlyKind(keep(candidates, func(s kindSource) bool { return isNamedAfter(e.name, s.kind.Kind) }), likely)
	if how != noKind || e.otherSources {
		return src, how
	}
	return onlyKind(e.sources, onlyWatched)
}

func (e *evidence) watchedKinds() []schema.GroupVersionKind {
	kinds := make([]schema.GroupVersionKind, len(e.sources))
	for i, src := range e.sources {
		kinds[i] = src.kind
	}
	return kinds
}

func keep(sources []kindSource, wanted func(kindSource) bool) []kindSource {
	return slices.DeleteFunc(slices.Clone(sources), func(s kindSource) bool { return !wanted(s) })
}

// onlyKind returns the first of the sources, if they all watch versions of one kind.
func onlyKind(sources []kindSource, how certainty) (kindSource, certainty) {
	differs := func(s kindSource) bool { return s.kind.GroupKind() != sources[0].kind.GroupKind() }
	if len(sources) == 0 || slices.ContainsFunc(sources, differs) {
		return kindSource{}, noKind
	}
	return sources[0], how
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// isNamedAfter accepts configmap, configmaps and config-map-controller for ConfigMap.
func isNamedAfter(name, kind string) bool {
	rest, found := strings.CutPrefix(withoutSeparators.Replace(strings.ToLower(name)), strings.ToLower(kind))
	return found && slices.Contains([]string{"", "controller", "reconciler"}, strings.TrimPrefix(rest, "s"))
}
