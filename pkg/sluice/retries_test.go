package sluice_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/pkg/sluice"
)

// retriesUnder counts the retries of 2,000 failing keys in a minute, with client-go's default rate limiter.
func retriesUnder(t *testing.T, limits v1alpha1.Limits) (retries int64) {
	const keys = 2000
	bubble(t, func(t *testing.T, g *WithT) {
		var attempts atomic.Int64
		g.Expect(sluice.NewControllerManagedBy(startHost(t, "", creates).mgr, sluice.WithDefaults(limits)).
			Governs(&corev1.Secret{}).
			WithOptions(controller.Options{RateLimiter: workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()}).
			WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
				for i := range keys {
					queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: fmt.Sprint(i)}})
				}
				return nil
			})).
			Complete(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
				attempts.Add(1)
				return done, errCloud
			}))).To(Succeed())
		pass(time.Minute)
		retries = attempts.Load() - keys
	})
	return retries
}

func TestTheTuningGuidesBackoffsRetryNoMoreThanClientGoDoes(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../docs/tasks/tune.md")
	g.Expect(err).NotTo(HaveOccurred())
	recipes := regexp.MustCompile(`(?m)^  backoff:.*\n(?:    .*\n)*`).FindAll(page, -1)
	g.Expect(recipes).NotTo(BeEmpty())

	without := retriesUnder(t, v1alpha1.Limits{})
	for _, recipe := range recipes {
		var limits v1alpha1.Limits
		g.Expect(yaml.UnmarshalStrict(recipe, &limits)).To(Succeed())
		g.Expect(retriesUnder(t, limits)).To(And(BeNumerically("<=", without), BeNumerically(">", 0)), "%s", recipe)
		limits.Backoff.RetryRate = nil
		if limits.Backoff.BaseDelay != nil {
			g.Expect(retriesUnder(t, limits)).To(BeNumerically("~", without, 2), "a baseDelay alone keeps the overall rate")
		}
	}
}
