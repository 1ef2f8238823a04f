package provider_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/pkg/sluice"
)

// A step is a point in a create, an update or a delete at which a limit can arrive.
type step string

const (
	queued         step = "queued" // The change is asked for once the limit is in force.
	connecting     step = "connecting"
	reading        step = "reading"
	beforePending  step = "before-pending" // Crossplane is about to write its create-pending annotation.
	afterPending   step = "after-pending"  // The API server has stored that, and not yet answered.
	calling        step = "calling"
	lingering      step = "lingering"      // The call has had its effect, and not yet returned.
	beforeCreated  step = "before-created" // Crossplane is about to write that the create succeeded.
	beforeStatus   step = "before-status"
	beforeOutcome  step = "before-outcome" // Upjet is about to write how an async call ended.
	beforeFinalize step = "before-finalize"
)

var matrixKinds = []string{sdkKind, frameworkKind, syncKind, plainKind}

func stepsOf(kind string, verb cloud.Verb) []step {
	steps := []step{queued, connecting, calling, lingering, beforeStatus}
	if kind == sdkKind || kind == frameworkKind {
		steps = append(steps, beforeOutcome)
	}
	switch verb {
	case cloud.Create:
		return append(steps, beforePending, afterPending, beforeCreated)
	case cloud.Update:
		return append(steps, reading)
	default:
		return append(steps, reading, beforeFinalize)
	}
}

// A cell is one resource of the matrix.
type cell struct {
	name string
	kind string
	verb cloud.Verb
	step step

	// begun is set by the first reconcile that sees the change.
	begun   atomic.Bool
	arrived atomic.Bool
	left    atomic.Bool
}

// A row is the provider that gets one limit. It holds each of its cells once, at that cell's step.
type row struct {
	provider

	harshLimit string
	cells      map[string]*cell
	things     map[string]*things
	released   context.Context
	release    func()
}

func startRow(harshLimit string, verbs []cloud.Verb) *row {
	r := &row{harshLimit: harshLimit, cells: map[string]*cell{}, things: map[string]*things{}}
	for _, kind := range matrixKinds {
		for _, verb := range verbs {
			for _, step := range stepsOf(kind, verb) {
				name := fmt.Sprintf("%s-%s-%s", strings.ToLower(kind), verb, step)
				r.cells[name] = &cell{name: name, kind: kind, verb: verb, step: step}
			}
		}
	}
	r.released, r.release = context.WithCancel(context.Background())
	r.newManager = true
	r.workers = len(r.cells)
	// A stop that cuts an async create short loses it with or without Sluice.
	r.identity = sluice.Options{DrainTimeout: 2 * time.Minute}
	r.holdCloudSteps()
	r.holdWriteSteps()
	r.start()
	DeferCleanup(r.release)
	r.reconcileAll()
	return r
}

func (r *row) reconcileAll() {
	for _, kind := range matrixKinds {
		r.things[kind] = r.reconcile(kind)
	}
}

func (r *row) restartAll() {
	r.restart()
	r.reconcileAll()
	Eventually(r.snapshot).Should(HaveField("Policies", ContainElement(HaveField("Name", r.namespace))))
}

// reach waits if this is the resource's step. Like a real request, it fails if its context ends.
func (r *row) reach(ctx context.Context, name string, at step) error {
	c := r.cells[name]
	if c.step != at || !c.begun.Load() || c.arrived.Swap(true) {
		return nil
	}
	defer c.left.Store(true)
	select {
	case <-r.released.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (r *row) holdCloudSteps() {
	r.connecting = func(ctx context.Context, thing apis.Object) error {
		c := r.cells[thing.GetName()]
		if c.verb == cloud.Create || thing.GetSpec().Size == 2 || meta.WasDeleted(thing) {
			c.begun.Store(true)
		}
		return r.reach(ctx, c.name, connecting)
	}
	r.cloud.Behave(func(ctx context.Context, verb cloud.Verb, name string) error {
		if verb == cloud.Read {
			return r.reach(ctx, name, reading)
		}
		return r.reach(ctx, name, calling)
	})
	r.cloud.Linger(func(ctx context.Context, _ cloud.Verb, name string) error {
		return r.reach(ctx, name, lingering)
	})
}

func (r *row) holdWriteSteps() {
	r.intercept.Update = func(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
		at := stepBeforeUpdate(obj)
		if err := r.reach(ctx, obj.GetName(), at); err != nil {
			return err
		}
		if err := kube.Update(ctx, obj, opts...); err != nil || at != beforePending {
			return err
		}
		return r.reach(ctx, obj.GetName(), afterPending)
	}
	r.intercept.SubResourceUpdate = func(ctx context.Context, kube client.Client, _ string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
		at := beforeStatus
		if inCallback(ctx) && r.cells[obj.GetName()].kind != plainKind {
			at = beforeOutcome
		}
		if err := r.reach(ctx, obj.GetName(), at); err != nil {
			return err
		}
		return kube.Status().Update(ctx, obj, opts...)
	}
}

func stepBeforeUpdate(obj client.Object) step {
	switch {
	case meta.WasDeleted(obj):
		return beforeFinalize
	case meta.ExternalCreateIncomplete(obj):
		return beforePending
	case !meta.GetExternalCreateSucceeded(obj).IsZero():
		return beforeCreated
	default:
		return ""
	}
}

func (r *row) createExisting() {
	for _, c := range r.cells {
		if c.verb != cloud.Create {
			r.things[c.kind].create(c.name)
		}
	}
}

func (r *row) awaitExisting() {
	for _, c := range r.cells {
		if c.verb != cloud.Create {
			Eventually(r.things[c.kind].that(settled)).Should(ContainElement(c.name))
			r.things[c.kind].patch("{"+noGrace+"}", c.name)
		}
	}
}

func (r *row) askForHeld() {
	for _, c := range r.cells {
		if c.step != queued {
			r.things[c.kind].askFor(c.verb, c.name)
		}
	}
}

func (r *row) askForQueued() {
	for _, c := range r.cells {
		if c.step == queued {
			r.things[c.kind].askFor(c.verb, c.name)
		}
	}
}

// faults lists what the check finds wrong with each cell. A check returns "" for nothing.
func (r *row) faults(check func(*row, *cell) string) (all []string) {
	for _, c := range r.cells {
		if fault := check(r, c); fault != "" {
			limit, _, _ := strings.Cut(r.harshLimit, ":")
			all = append(all, fmt.Sprintf("%s, %s: %s", limit, c.name, fault))
		}
	}
	return all
}

func notAtStep(_ *row, c *cell) string {
	if c.step != queued && !c.arrived.Load() {
		return "has not reached its step"
	}
	return ""
}

func stillAtStep(_ *row, c *cell) string {
	if c.step != queued && !c.left.Load() {
		return "has not left its step"
	}
	return ""
}

// unrecorded finds what a crash would lose.
func unrecorded(r *row, c *cell) string {
	thing := r.things[c.kind].get(c.name)
	items := r.cloud.Named(c.name)
	switch {
	case thing != nil && meta.ExternalCreateIncomplete(thing):
		return "its create has no result"
	case len(items) > 1:
		return fmt.Sprintf("has %d items", len(items))
	case len(items) == 1 && (thing == nil || meta.GetExternalName(thing) != items[0].ID):
		return "its item is not recorded"
	default:
		return ""
	}
}

func unfinished(r *row, c *cell) string {
	if fault := unrecorded(r, c); fault != "" {
		return fault
	}
	thing := r.things[c.kind].get(c.name)
	items := r.cloud.Named(c.name)
	size := int64(1)
	if c.verb == cloud.Update {
		size = 2
	}
	switch {
	case c.verb == cloud.Delete && thing == nil:
		return ""
	case c.verb == cloud.Delete:
		return "is not deleted"
	case thing == nil || len(items) == 0:
		return "is missing"
	case !settled(thing) || items[0].Size != size:
		return "has not settled: " + thing.GetCondition(xp.TypeSynced).Message
	default:
		return ""
	}
}
