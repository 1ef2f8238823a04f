package sluicequeue

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/internal/host/agent"
)

// objectNames tells which object each of a queue's keys names.
type objectNames[T comparable] struct {
	hasKind bool
	// custom is the function given to WithObjectName, or nil.
	custom   func(T) cache.ObjectName
	evidence agent.KeyEvidence
}

func (n *objectNames[T]) init(s settings) error {
	n.hasKind = s.kind.Kind != ""
	if s.objectName != nil {
		var ok bool
		n.custom, ok = s.objectName.(func(T) cache.ObjectName)
		if !ok {
			return fmt.Errorf("sluicequeue.WithObjectName: got a %T; pass a function of the queue's keys, %v", s.objectName, reflect.TypeFor[T]())
		}
		return nil
	}
	// The keys of an untyped queue can only be judged as they come.
	var zero T
	if _, ok := n.nameOf(zero); !ok && reflect.TypeFor[T]().Kind() != reflect.Interface {
		n.evidence.Note(false, func() {})
	}
	return nil
}

func (n *objectNames[T]) nameOf(key T) (name cache.ObjectName, ok bool) {
	if n.custom != nil {
		return n.customNameOf(key)
	}
	switch key := any(key).(type) {
	case cache.ObjectName:
		return key, true
	case types.NamespacedName:
		return cache.NamespacedNameAsObjectName(key), true
	case string:
		name, err := cache.ParseObjectName(key)
		return name, err == nil
	default:
		return name, false
	}
}

// customNameOf takes a key that makes the function panic for one that names no object. A policy is
// the cause of the call, and must not end the process.
func (n *objectNames[T]) customNameOf(key T) (name cache.ObjectName, ok bool) {
	defer func() { _ = recover() }()
	return n.custom(key), true
}

func (n *objectNames[T]) namespaceOf(key T) string {
	if !n.hasKind {
		return ""
	}
	name, _ := n.nameOf(key)
	return name.Namespace
}

// keyProblem says why policies cannot tell the queue's objects apart, or is empty.
func (n *objectNames[T]) keyProblem() string {
	switch {
	case !n.hasKind:
		return "the queue has no kind, so its keys may name anything; its author can give it one with sluicequeue.WithKind"
	case !n.evidence.NameObjects():
		return "the queue's keys are not of the form namespace/name; its author can read them with sluicequeue.WithObjectName"
	default:
		return ""
	}
}
