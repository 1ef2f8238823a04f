package library

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

// provisioner creates each Bucket by an async call, unless the cache shows its URL in the status.
type provisioner struct {
	host  *host
	calls gate
	// beforeWrite, if set, is called before each write of a status.
	beforeWrite           func(context.Context, *storagev1.Bucket)
	reconciles, conflicts atomic.Int32
}

func (p *provisioner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer p.reconciles.Add(1)
	bucket := &storagev1.Bucket{}
	if err := p.host.GetClient().Get(ctx, request.NamespacedName, bucket); err != nil || bucket.Status.URL != "" {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	call := sluice.Async(ctx, bucket, "create", func(ctx context.Context) (string, error) {
		p.calls.pass(ctx, request.Name)
		return "sim://" + request.Name, nil
	})
	if call.State != sluice.Succeeded {
		return reconcile.Result{}, nil
	}
	if p.beforeWrite != nil {
		p.beforeWrite(ctx, bucket)
	}
	bucket.Status.URL = call.Value
	err := p.host.GetClient().Status().Update(ctx, bucket)
	if apierrors.IsConflict(err) {
		p.conflicts.Add(1)
	}
	return reconcile.Result{}, err
}

func provisioned(ctx context.Context, namespace string) (count int, err error) {
	var buckets storagev1.BucketList
	err = admin.List(ctx, &buckets, client.InNamespace(namespace))
	for _, bucket := range buckets.Items {
		if bucket.Status.URL == "sim://"+bucket.Name {
			count++
		}
	}
	return count, err
}

// laggingBody delivers nothing while its lock is held.
type laggingBody struct {
	io.ReadCloser
	lag *sync.RWMutex
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.lag.RLock()
	defer b.lag.RUnlock()
	return n, err
}

var _ = Describe("An async call", func() {
	It("is not repeated when the first write of its outcome gets a 409", func(ctx context.Context) {
		h := newHost(ctx)
		createBuckets(ctx, h.name, "b", 200)
		var disturbed sync.Map
		p := &provisioner{host: h, beforeWrite: func(ctx context.Context, bucket *storagev1.Bucket) {
			if _, again := disturbed.LoadOrStore(bucket.Name, true); !again {
				defer GinkgoRecover()
				patch(ctx, bucket.DeepCopy(), `{"metadata": {"labels": {"touched": "yes"}}}`)
			}
		}}
		h.write(ctx, "maxConcurrentReconciles: 10, maxInFlightAsync: 20")
		h.run(p)
		Eventually(p.calls.held).Should(Equal(20))
		p.calls.open()

		Eventually(provisioned).WithArguments(ctx, h.name).WithPolling(time.Second).Should(Equal(200))
		Expect(p.conflicts.Load()).To(BeNumerically(">=", 200))
		Expect(p.calls.starts.All()).To(HaveLen(200))
		Expect(p.calls.highest()).To(Equal(20))
	})

	It("is not repeated when the spec is edited while it runs and the cache lags after the status write", func(ctx context.Context) {
		var lag sync.RWMutex
		h := newHost(ctx, intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			response, err := server.RoundTrip(request)
			if err == nil && strings.HasSuffix(request.URL.Path, "/buckets") && request.URL.Query().Has("watch") {
				response.Body = laggingBody{response.Body, &lag}
			}
			return response, err
		}))
		createBuckets(ctx, h.name, "b", 1)
		bucket := bucketNamed(h.name, "b-0")
		key := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(bucket)}
		cached := func() (*storagev1.Bucket, error) { return bucket, h.GetClient().Get(ctx, key.NamespacedName, bucket) }
		p := &provisioner{host: h}
		keys := h.run(p)
		Eventually(p.calls.held).Should(Equal(1))
		patch(ctx, bucket, `{"spec": {"quotaGiB": 7}}`)
		Eventually(cached).Should(HaveField("Generation", int64(2)))

		lag.Lock()
		catchUp := sync.OnceFunc(lag.Unlock)
		defer catchUp()
		p.calls.open()
		Eventually(provisioned).WithArguments(ctx, h.name).Should(Equal(1))
		for range 3 {
			before := p.reconciles.Load()
			keys.add(key)
			Eventually(p.reconciles.Load).Should(BeNumerically(">", before))
		}
		Expect(cached()).To(HaveField("Status.URL", BeEmpty()))
		catchUp()
		Eventually(cached).ShouldNot(HaveField("Status.URL", BeEmpty()))
		Consistently(p.calls.starts.All).Should(HaveLen(1))
	})
})

var _ = Describe("A manager with 3 calls running and 50 parked", func() {
	var h *host
	var calls *gate
	// events are the ends of calls and the removal of the report, in order.
	var events *journal.Journal

	start := func(ctx context.Context, drain time.Duration, edits ...func(*setup)) {
		GinkgoHelper()
		calls = &gate{}
		events = &journal.Journal{}
		calls, events := calls, events
		h = newHost(ctx, append(edits, func(s *setup) {
			s.sluice.DrainTimeout = drain
			s.manager.GracefulShutdownTimeout = ptr.To(2 * time.Hour)
		}, intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			if request.Method == http.MethodDelete {
				events.Add("report removed")
			}
			return server.RoundTrip(request)
		}))...)
		h.write(ctx, "maxInFlightAsync: 3")
		h.run(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			sluice.Async(ctx, bucketNamed(request.Namespace, request.Name), "put", func(ctx context.Context) (bool, error) {
				calls.pass(ctx, request.Name)
				events.Add(fmt.Sprint("call ended: ", ctx.Err()))
				return true, ctx.Err()
			})
			return reconcile.Result{}, nil
		})).add(requests("a", 53)...)
		h.awaitWaiting(v1alpha1.WaitAsyncSlot, 50)
		Eventually(calls.held).Should(Equal(3))
		Eventually(ctx, h.reports).Should(HaveLen(1))
	}
	const finished, cancelled = "call ended: <nil>", "call ended: context canceled"

	It("starts none when told to stop, lets the 3 finish, and then removes its report", func(ctx context.Context) {
		start(ctx, time.Hour)
		h.cancel()
		h.awaitWaiting(v1alpha1.WaitShutdown, 50)
		Consistently(h.exited).ShouldNot(BeClosed())

		calls.open()
		Expect(h.exit()).To(Succeed())
		Expect(events.All()).To(HaveExactElements(finished, finished, finished, "report removed"))
		Expect(calls.starts.All()).To(HaveLen(3))
		Eventually(ctx, h.reports).Should(BeEmpty())
	})

	It("cancels the 3 when the drain is over, and then removes its report", func(ctx context.Context) {
		const drain = 500 * time.Millisecond
		start(ctx, drain)
		told := time.Now()
		h.stop()
		Expect(time.Since(told)).To(BeNumerically(">=", drain))
		Expect(events.All()).To(HaveExactElements(cancelled, cancelled, cancelled, "report removed"))
		Expect(calls.starts.All()).To(HaveLen(3))
	})

	It("awaits nothing after a lost lease", func(ctx context.Context) {
		var cutOff atomic.Bool
		start(ctx, time.Hour, leaderElection, func(s *setup) { s.manager.RenewDeadline = ptr.To(8 * time.Second) },
			intercept(func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
				if cutOff.Load() && strings.Contains(request.URL.Path, "/leases") {
					return nil, errRefused
				}
				return server.RoundTrip(request)
			}))
		cutOff.Store(true)
		Expect(h.exit()).To(MatchError("leader election lost"))
		Eventually(events.All).Should(HaveExactElements(cancelled, cancelled, cancelled, "report removed"))
		Expect(calls.starts.All()).To(HaveLen(3))
	})
})
