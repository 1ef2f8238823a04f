package stock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A client of this QPS sends its burst. The next request would wait past its deadline, and so fails
// at once. That shows which requests share a limit, whatever the speed of the machine.
const almostNever = 0.0001

// call is one way in which operators make a request.
type call struct {
	name string
	send func(context.Context) error
}

func (o *operator) calls() []call {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: o.absent().ObjectMeta}
	pod := &corev1.Pod{ObjectMeta: o.absent().ObjectMeta}
	faster := rest.CopyConfig(o.GetConfig())
	faster.QPS = -1
	sharing, err := kubernetes.NewForConfigAndClient(faster, o.GetHTTPClient())
	Expect(err).NotTo(HaveOccurred())
	through := func(clientset kubernetes.Interface) func(context.Context) error {
		return func(ctx context.Context) error {
			return clientset.CoreV1().ConfigMaps(o.name).Delete(ctx, "absent", metav1.DeleteOptions{})
		}
	}
	return []call{
		{"client", func(ctx context.Context) error { return o.GetClient().Delete(ctx, o.absent()) }},
		{"client, another kind", func(ctx context.Context) error { return o.GetClient().Delete(ctx, secret) }},
		{"client, a status", func(ctx context.Context) error { return o.GetClient().Status().Update(ctx, pod) }},
		{"API reader", o.read},
		{"clientset", through(kubernetes.NewForConfigOrDie(o.GetConfig()))},
		{"clientset with another QPS", through(sharing)},
	}
}

func (o *operator) read(ctx context.Context) error {
	return o.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(o.absent()), o.absent())
}

// clientView is what an operator sees of its clients.
type clientView struct {
	// Answered counts, for each call, how many of three requests the API server answered.
	Answered map[string]int
	Errors   []string
	Sent     []string
	// Counted and Throttled are the samples that client-go's metrics get.
	Counted, Throttled int32
	// Config has the settings that the manager hands out, and Client what else its client can be used as.
	Config, Client string
}

func (o *operator) viewClients(ctx context.Context) clientView {
	var p probe
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, probeKey{}, &p), 10*time.Minute)
	defer cancel()
	view := clientView{Answered: map[string]int{}}
	for _, call := range o.calls() {
		for range 3 {
			err := call.send(ctx)
			view.Errors = append(view.Errors, fmt.Sprint(err))
			if apierrors.IsNotFound(err) {
				view.Answered[call.name]++
			}
		}
	}
	view.Sent = p.sent.All()
	view.Counted = p.counted.Load()
	view.Throttled = p.throttled.Load()

	config := o.GetConfig()
	view.Config = fmt.Sprintf("%v %v %T %v %q %v", config.QPS, config.Burst, config.RateLimiter, config.Timeout, config.UserAgent, o.GetHTTPClient().Timeout)
	_, watches := o.GetClient().(client.WithWatch)
	_, own := o.GetClient().(*ownClient)
	_, writes := o.GetAPIReader().(client.Writer)
	view.Client = fmt.Sprintf("watches=%t own=%t reader writes=%t", watches, own, writes)
	return view
}

// ownClient is a type of client that only the operator knows.
type ownClient struct{ client.Client }

func answered(counts ...int) types.GomegaMatcher {
	names := []string{"client", "client, another kind", "client, a status", "API reader", "clientset", "clientset with another QPS"}
	wanted := map[string]int{}
	for i, count := range counts {
		if count > 0 {
			wanted[names[i]] = count
		}
	}
	return HaveField("Answered", Equal(wanted))
}

func burstOfTwo(o *operator) {
	o.config.QPS = almostNever
	o.config.Burst = 2
}

var _ = DescribeTable("The manager's clients are stock", func(ctx context.Context, configure func(*operator), ofStock types.GomegaMatcher) {
	Expect(sameOnBoth(ctx, func(o *operator) (view clientView) {
		o.config.Wrap(o.recordRequests)
		configure(o)
		o.inReconcile(func(ctx context.Context) { view = o.viewClients(ctx) })
		return view
	})).To(ofStock)
},
	Entry("with a QPS of -1", func(o *operator) { o.config.QPS = -1 },
		And(answered(3, 3, 3, 3, 3, 3), HaveField("Throttled", BeZero()), HaveField("Counted", BeEquivalentTo(18)))),
	Entry("with a QPS of 0", func(o *operator) { o.config.QPS = 0 },
		And(answered(3, 3, 3, 3, 3, 3), HaveField("Throttled", BeEquivalentTo(15)))),
	Entry("with a QPS above 0, which each kind of each client has to itself", burstOfTwo, answered(2, 2, 2, 2, 2, 3)),
	Entry("with a RateLimiter, which all share", func(o *operator) {
		o.config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(almostNever, 4)
	}, answered(3, 1)),
	Entry("with a Timeout", func(o *operator) { o.config.Timeout = 5 * time.Minute },
		HaveField("Sent", And(HaveLen(18), HaveEach(ContainSubstring("timeout=5m0s"))))),
	Entry("with a WrapTransport, and no user agent", func(o *operator) {
		o.config.UserAgent = ""
		o.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				request = request.Clone(request.Context())
				request.Header.Add("Trace", "once")
				return next.RoundTrip(request)
			})
		})
	}, HaveField("Sent", HaveEach(And(ContainSubstring("Trace:[once]"), ContainSubstring(rest.DefaultKubernetesUserAgent()))))),
	Entry("with Client.HTTPClient", func(o *operator) {
		burstOfTwo(o)
		own := rest.CopyConfig(o.config)
		own.UserAgent = "own"
		var err error
		o.options.Client.HTTPClient, err = rest.HTTPClientFor(own)
		Expect(err).NotTo(HaveOccurred())
	}, And(answered(2, 2, 2, 2, 2, 3), HaveField("Sent", ContainElement(ContainSubstring("User-Agent:[own]"))))),
	Entry("with other options for the client", func(o *operator) { o.options.Client.FieldOwner = "owner" },
		HaveField("Sent", ContainElement(ContainSubstring("fieldManager=owner")))),
	Entry("with a NewClient that sets its own burst, and can watch", func(o *operator) {
		burstOfTwo(o)
		o.options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
			config = rest.CopyConfig(config)
			config.Burst = 1
			return client.NewWithWatch(config, options)
		}
	}, And(answered(1, 1, 1, 2, 2, 3), HaveField("Client", ContainSubstring("watches=true")))),
	Entry("with a NewClient that returns its own type, and may be called only once", func(o *operator) {
		calls := 0
		o.options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
			calls++
			Expect(calls).To(Equal(1))
			inner, err := client.New(config, options)
			return &ownClient{inner}, err
		}
	}, HaveField("Client", ContainSubstring("own=true"))),
)

var _ = Describe("A request", func() {
	It("has one Timeout for all its tries while the server answers 429", func(ctx context.Context) {
		Expect(sameOnBoth(ctx, func(o *operator) (timedOut bool) {
			o.config.Timeout = 1500 * time.Millisecond
			o.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if !strings.HasSuffix(request.URL.Path, "/absent") {
						return next.RoundTrip(request)
					}
					return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Body: http.NoBody}, nil
				})
			})
			o.inReconcile(func(ctx context.Context) {
				timedOut = errors.Is(o.GetClient().Delete(ctx, o.absent()), context.DeadlineExceeded)
			})
			return timedOut
		})).To(BeTrue())
	})

	// throttling is where a wait for the client's limit shows.
	type throttling struct{ InTime, InLog, InMetric bool }

	DescribeTable("that waits for the client's limit shows in client-go's log and metric", func(ctx context.Context, configure func(*rest.Config)) {
		Expect(sameOnBoth(ctx, func(o *operator) (seen throttling) {
			configure(o.config)
			var p probe
			o.inReconcile(func(ctx context.Context) {
				ctx = context.WithValue(ctx, probeKey{}, &p)
				began := time.Now()
				var requests sync.WaitGroup
				for range 7 {
					requests.Go(func() { _ = o.read(ctx) })
				}
				requests.Wait()
				seen.InTime = time.Since(began) > time.Second
			})
			seen.InLog = slices.ContainsFunc(o.logs.All(), func(line string) bool { return strings.Contains(line, "Waited before sending request") })
			seen.InMetric = time.Duration(p.waited.Load()) > 50*time.Millisecond
			return seen
		})).To(Equal(throttling{InTime: true, InLog: true, InMetric: true}))
	},
		Entry("with a QPS of 0, which means 5", func(config *rest.Config) {
			config.QPS = 0
			config.Burst = 1
		}),
		Entry("with a RateLimiter", func(config *rest.Config) { config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(5, 1) }),
	)
})
