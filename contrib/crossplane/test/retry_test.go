package provider_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	tjresource "github.com/crossplane/upjet/v2/pkg/resource"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/xp"
	"github.com/sluice/sluice/contrib/crossplane/upjet"
	"github.com/sluice/sluice/internal/host/governed"
)

const (
	quickRetries = "backoff: {baseDelay: 50ms, maxDelay: 50ms}"
	noRetries    = "backoff: {baseDelay: 30m, maxDelay: 30m}" // Sooner than the poll, so that it is what keys wait for.
)

// firstTimes returns a function that gives the error that many times, and then nil.
func firstTimes(count int32, err error) func() error {
	var given atomic.Int32
	return func() error {
		if given.Add(1) <= count {
			return err
		}
		return nil
	}
}

func pauseBefore(calls []cloud.Call, index int) time.Duration {
	return calls[index].Start.Sub(calls[index-1].End)
}

var _ = Describe("A failed call", func() {
	for _, kind := range []string{sdkKind, frameworkKind} {
		for _, verb := range verbs {
			It("to "+string(verb)+" a "+kind+" is retried at the policy's backoff, whatever events arrive", func() {
				p := new(provider).start()
				things := p.reconcile(kind)
				things.prepareFor(verb, "flaky")
				p.limit(noRetries)
				p.fail(verb, "flaky", firstTimes(3, errCloud))
				things.askFor(verb, "flaky")

				event := "event"
				if verb == cloud.Create { // This one also starts a creation grace period that outlasts the test.
					event = meta.AnnotationKeyExternalCreateSucceeded
				}
				Eventually(things.that(lastCallFailed)).Should(HaveLen(1))
				Eventually(func() xp.Condition {
					things.annotate("flaky", event, time.Now().Add(time.Hour).Format(time.RFC3339Nano))
					return things.condition("flaky", upjet.TypeWaiting)()
				}).WithPolling(300 * time.Millisecond).Should(HaveField("Reason", upjet.ReasonRetry))
				Expect(things.that(unsynced, lastCallFailed)()).To(ConsistOf("flaky"))
				Expect(p.cloud.Calls(verb)).To(HaveLen(1))

				p.limit("backoff: {baseDelay: 200ms, maxDelay: 1h}")
				things.await(verb, "flaky")
				calls := p.cloud.Calls(verb)
				Expect(calls).To(HaveLen(4))
				for i, least := range []time.Duration{200 * time.Millisecond, 400 * time.Millisecond, 800 * time.Millisecond} {
					Expect(pauseBefore(calls, i+1)).To(BeNumerically(">=", least))
				}
				Expect(things.that(lastCallFailed)()).To(BeEmpty())
			})
		}
	}

	It("is forgotten when the change is taken back", func() {
		p := new(provider).start()
		things := p.reconcile(sdkKind)
		p.limit(quickRetries)
		things.prepareFor(cloud.Update, "undone")
		p.fail(cloud.Update, "undone", func() error { return errCloud })
		things.resize("undone")
		Eventually(things.that(lastCallFailed)).Should(HaveLen(1))
		things.patch(`{"spec": {"size": 1}}`, "undone")
		Eventually(things.that(settled, sized(1))).Should(HaveLen(1))
		Expect(things.that(lastCallFailed)()).To(BeEmpty())
	})
})

var _ = Describe("An error that asks for patience", func() {
	places := []TableEntry{
		Entry("in an async call of the SDK client", sdkKind),
		Entry("in an async call of the framework client", frameworkKind),
		Entry("in a call inside Reconcile", syncKind),
	}

	DescribeTable("holds the retry for as long as Throttled says, past maxDelay", func(kind string) {
		p := new(provider).start()
		things := p.reconcile(kind)
		p.limit(quickRetries)
		p.fail(cloud.Create, "eager", firstTimes(1, errors.New("retry after 1s")))
		things.create("eager")
		things.await(cloud.Create, "eager")
		Expect(pauseBefore(p.cloud.Calls(cloud.Create), 1)).To(BeNumerically(">=", time.Second))
	}, places)

	DescribeTable("is retried quietly if it is Busy", func(kind string) {
		p := new(provider).start()
		things := p.reconcile(kind)
		things.prepareFor(cloud.Update, "busy")
		p.limit(noRetries)
		p.fail(cloud.Update, "busy", func() error { return errors.New("another operation in progress") })
		things.resize("busy")
		Eventually(p.keysWaiting(v1alpha1.WaitBusy)).Should(Equal(1))
	}, places)

	DescribeTable("holds only the ProviderConfig that was Throttled", func(verb cloud.Verb) {
		p := new(provider).start()
		things := p.reconcile(sdkKind)
		p.limit("tenancy: {by: Operator}")
		things.createIn("hot", "first")
		things.await(cloud.Create, "first")
		p.fail(verb, "first", func() error { return errors.New("retry after 1h") })
		things.resize("first")
		Eventually(p.keysWaiting(v1alpha1.WaitThrottled)).Should(Equal(1))

		things.createIn("hot", "held")
		things.createIn("cool", "free")
		Eventually(things.that(settled)).Should(ContainElement("free"))
		Eventually(p.keysWaiting(v1alpha1.WaitThrottled)).Should(Equal(2))
		Expect(namesOf(p.cloud.Calls(cloud.Create))).To(ConsistOf("first", "free"))
	}, Entry("in an async call", cloud.Update), Entry("in Observe", cloud.Read))
})

// inCallback tells the write of an outcome from a reconcile's requests, whose deadline is minutes away.
func inCallback(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline) < time.Minute
}

var _ = DescribeTableSubtree("The outcome of a call", func(kind string) {
	names := numbered("thing", 10)
	// interceptStatus starts a provider whose status writes fail if the function says so.
	interceptStatus := func(refuse func(inCallback bool, thing apis.Object) error) *provider {
		p := &provider{}
		p.intercept.SubResourceUpdate = func(ctx context.Context, kube client.Client, _ string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			if err := refuse(inCallback(ctx), obj.(apis.Object)); err != nil {
				return err
			}
			return kube.Status().Update(ctx, obj, opts...)
		}
		return p.start()
	}
	failUpdates := func(_ context.Context, verb cloud.Verb, _ string) error {
		if verb == cloud.Update {
			return errCloud
		}
		return nil
	}

	It("survives a conflict in the first write of every status", func() {
		var seen sync.Map
		var callbackConflicts atomic.Int32
		p := interceptStatus(func(inCallback bool, thing apis.Object) error {
			status := fmt.Append(nil, thing.GetName(), thing.GetGeneration(), inCallback)
			for _, condition := range thing.GetStatus().Conditions {
				status = fmt.Append(status, condition.Type, condition.Reason)
			}
			if _, again := seen.LoadOrStore(string(status), true); again {
				return nil
			}
			if inCallback {
				callbackConflicts.Add(1)
			}
			return errConflict
		})
		things := p.reconcile(kind)
		p.limit("{maxInFlightAsync: 3, " + quickRetries + "}")
		things.create(names...)
		things.await(cloud.Create, names...)
		Expect(p.cloud.Calls(cloud.Create)).To(HaveLen(len(names)))

		By("failing updates, with no retry or reconcile to come that could write the failure")
		p.limit(noRetries)
		p.cloud.Behave(failUpdates)
		things.resize(names...)
		Eventually(things.that(lastCallFailed, unsynced)).Should(HaveLen(len(names)))
		Expect(p.cloud.Calls(cloud.Update)).To(HaveLen(len(names)))
		Expect(callbackConflicts.Load()).To(BeNumerically(">=", 2*len(names)))
	})

	It("is written under the controller's apiRateLimit, and not the client's own QPS", func() {
		var limited atomic.Bool
		p := &provider{}
		p.intercept.SubResourceUpdate = func(ctx context.Context, kube client.Client, _ string, obj client.Object, opts ...client.SubResourceUpdateOption) error {
			if inCallback(ctx) {
				limited.Store(governed.WorkOf(ctx) != nil)
			}
			return kube.Status().Update(ctx, obj, opts...)
		}
		things := p.start().reconcile(kind)
		things.create("thing")
		things.await(cloud.Create, "thing")
		Expect(limited.Load()).To(BeTrue())
	})

	It("is written by the next reconcile if the callback cannot write at all", func() {
		p := interceptStatus(func(inCallback bool, _ apis.Object) error {
			if inCallback {
				return errors.New("the API server is away")
			}
			return nil
		})
		things := p.reconcile(kind)
		p.limit(quickRetries)
		things.prepareFor(cloud.Update, "thing")
		p.cloud.Behave(failUpdates)
		things.resize("thing")
		Eventually(things.condition("thing", tjresource.TypeLastAsyncOperation)).Should(HaveField("Reason", tjresource.ReasonAsyncUpdateFailure))
	})
}, Entry("with the plugin SDK client", sdkKind), Entry("with the plugin framework client", frameworkKind))
