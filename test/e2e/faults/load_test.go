package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
)

const (
	bucketsPerHost = 12
	changeInterval = 50 * time.Millisecond
	// The first few sizes make the unruly host misbehave.
	sizes, unrulySizes = 40, 7
	// One change in so many replaces a bucket by one of a new name, so that a leak for each key shows.
	replaceOneIn = 8
)

// load keeps resizing and replacing buckets. A change that the API server misses is dropped.
type load struct {
	cancel  context.CancelFunc
	stopped chan struct{}
}

func startLoad(cluster client.Client, random *rand.Rand) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(l.stopped)
		// A change under way is never cancelled, so none lands after stop has returned.
		requests := context.WithoutCancel(ctx)
		replaced := map[types.NamespacedName]int{}
		for tick := time.Tick(changeInterval); ctx.Err() == nil; <-tick {
			slot := types.NamespacedName{Namespace: hosts[random.IntN(len(hosts))], Name: fmt.Sprint("b", random.IntN(bucketsPerHost))}
			bucket := newBucket(slot.Namespace, fmt.Sprint(slot.Name, "-", replaced[slot]), 1+random.Int32N(sizes))
			if random.IntN(replaceOneIn) > 0 {
				_ = resize(requests, cluster, bucket)
			} else if client.IgnoreNotFound(remove(requests, cluster, bucket)) == nil {
				replaced[slot]++
			}
		}
	}()
	return l
}

func (l *load) stop() {
	l.cancel()
	<-l.stopped
}

func newBucket(namespace, name string, size int32) *storagev1.Bucket {
	return &storagev1.Bucket{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       storagev1.BucketSpec{Account: name, QuotaGiB: size},
	}
}

func resize(ctx context.Context, cluster client.Client, bucket *storagev1.Bucket) error {
	patch := fmt.Appendf(nil, `{"spec": {"quotaGiB": %d}}`, bucket.Spec.QuotaGiB)
	err := cluster.Patch(ctx, bucket, client.RawPatch(types.MergePatchType, patch))
	if apierrors.IsNotFound(err) {
		return cluster.Create(ctx, bucket)
	}
	return err
}

// remove names the version to delete. Without that, the API server overlooks a finalizer that is
// added while it handles the request, and no operator could clean up.
func remove(ctx context.Context, cluster client.Client, bucket *storagev1.Bucket) error {
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(bucket), bucket); err != nil {
		return err
	}
	return cluster.Delete(ctx, bucket, client.Preconditions{ResourceVersion: &bucket.ResourceVersion})
}

// expectReconciled checks the cloud against the cluster, once the load has stopped.
func (w *world) expectReconciled(ctx context.Context) {
	GinkgoHelper()
	var buckets storagev1.BucketList
	Eventually(ctx, func(g Gomega) {
		w.revive(ctx)
		g.Expect(w.Client.List(ctx, &buckets)).To(Succeed())
		for i := range buckets.Items {
			w.expectProvisioned(g, &buckets.Items[i])
		}
	}).Should(Succeed())
	Expect(len(buckets.Items)).To(BeNumerically(">", bucketsPerHost))

	remote := w.cloud.Objects()
	for name, object := range remote {
		Expect(object.Overlaps).To(BeZero(), "writes at once to %s", name)
	}
	for _, bucket := range buckets.Items {
		delete(remote, client.ObjectKeyFromObject(&bucket).String())
	}
	for name, object := range remote {
		// The unruly host has no finalizer.
		Expect(object.Exists && !strings.HasPrefix(name, unruly+"/")).To(BeFalse(), "%s is left in the cloud", name)
	}
}

func (w *world) expectProvisioned(g Gomega, bucket *storagev1.Bucket) {
	name := client.ObjectKeyFromObject(bucket).String()
	g.Expect(bucket.DeletionTimestamp).To(BeNil(), name)
	g.Expect(meta.FindStatusCondition(bucket.Status.Conditions, storagev1.ConditionReady)).
		To(And(HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", bucket.Generation)), name)
	g.Expect(w.cloud.Object(bucket.Namespace, bucket.Name).Generation).To(Equal(bucket.Generation), name)
}
