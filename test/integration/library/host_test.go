package library

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	storagev1 "github.com/sluice/sluice/examples/buckets/api/v1"
	"github.com/sluice/sluice/internal/testrig/journal"
	"github.com/sluice/sluice/pkg/sluice"
)

// host is a manager that lives until the end of the spec at the latest.
type host struct {
	manager.Manager

	// name is the operator's, its namespace's, and by default its policy's and its controller's.
	name string
	logs journal.Journal

	cancel context.CancelFunc
	// exited is closed when Start has returned err.
	exited chan struct{}
	err    error
}

// setup is what a spec may change before its manager is made.
type setup struct {
	name    string
	config  *rest.Config
	manager manager.Options
	sluice  sluice.Options
	// skipSetup leaves the manager without a call of sluice.Setup.
	skipSetup bool
	// newManager is controller-runtime's unless a spec says otherwise.
	newManager func(*rest.Config, manager.Options) (manager.Manager, error)
}

var hostCount atomic.Int32

// newNamespace returns a name that no other spec uses.
func newNamespace(ctx context.Context) string {
	GinkgoHelper()
	name := fmt.Sprintf("host-%d", hostCount.Add(1))
	Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	return name
}

func newHost(ctx context.Context, edits ...func(*setup)) *host {
	GinkgoHelper()
	return newHostNamed(newNamespace(ctx), edits...)
}

func newHostNamed(name string, edits ...func(*setup)) *host {
	GinkgoHelper()
	h := &host{name: name, exited: make(chan struct{})}
	s := setup{
		name:       name,
		newManager: manager.New,
		config:     rest.CopyConfig(plane.Config),
		sluice:     sluice.Options{Operator: name, Namespace: name, PolicyWait: -1},
		manager: manager.Options{
			Scheme:     hostScheme,
			Logger:     funcr.New(func(_, line string) { h.logs.Add(line) }, funcr.Options{Verbosity: 1}),
			Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{name: {}}},
			Metrics:    metricsserver.Options{BindAddress: "0"},
			Controller: config.Controller{SkipNameValidation: ptr.To(true)},
		},
	}
	for _, edit := range edits {
		edit(&s)
	}
	var err error
	h.Manager, err = s.newManager(s.config, s.manager)
	Expect(err).NotTo(HaveOccurred())
	if !s.skipSetup {
		Expect(sluice.Setup(h, s.sluice)).To(Succeed())
	}
	return h
}

// builder starts a controller of Buckets that has the host's name.
func (h *host) builder(opts ...sluice.Option) *sluice.Builder {
	return sluice.NewControllerManagedBy(h, opts...).For(&storagev1.Bucket{}).Named(h.name)
}

// run starts the manager with one controller, and returns a way to queue keys that have no object.
func (h *host) run(r reconcile.Reconciler, opts ...sluice.Option) *feed[reconcile.Request] {
	GinkgoHelper()
	keys := &feed[reconcile.Request]{}
	Expect(h.builder(opts...).WatchesRawSource(keys).Complete(r)).To(Succeed())
	h.start()
	return keys
}

func (h *host) start() {
	ctx, cancel := context.WithCancel(context.Background())
	h.cancel = cancel
	go func() {
		defer close(h.exited)
		h.err = h.Start(ctx)
	}()
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			state, _ := yaml.Marshal(h.snapshot())
			lines := h.logs.All()
			GinkgoWriter.Printf("--- %s\n%.4000s\n%s\n", h.name, state, strings.Join(lines[max(len(lines)-15, 0):], "\n"))
		}
		cancel()
		Eventually(h.exited).Should(BeClosed())
	})
}

func (h *host) stop() {
	GinkgoHelper()
	h.cancel()
	Expect(h.exit()).To(Succeed())
}

// exit waits for the manager to stop, and returns its error.
func (h *host) exit() error {
	GinkgoHelper()
	Eventually(h.exited).Should(BeClosed())
	return h.err
}

func (h *host) snapshot() v1alpha1.ConcurrencyReportSpec { return sluice.Snapshot(h) }

// controller returns the state of the first controller by name.
func (h *host) controller() v1alpha1.ControllerReport {
	if controllers := h.snapshot().Controllers; len(controllers) > 0 {
		return controllers[0]
	}
	return v1alpha1.ControllerReport{}
}

// awaitWaiting waits until Snapshot and the metrics both show so many keys waiting for a reason.
func (h *host) awaitWaiting(reason v1alpha1.WaitReason, count int) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		c := h.controller()
		g.Expect(c.Load.Waiting).To(ContainElement(And(HaveField("Reason", reason), HaveField("Count", int32(count)))))
		g.Expect(scrape(c.Name)).To(HaveKeyWithValue("sluice_waiting_keys{reason="+string(reason)+"}", float64(count)))
	}).Should(Succeed())
}

func (h *host) reports(ctx context.Context) ([]v1alpha1.ConcurrencyReport, error) {
	var list v1alpha1.ConcurrencyReportList
	err := admin.List(ctx, &list, client.InNamespace(h.name))
	return list.Items, err
}

// manifest is a policy for the host's Buckets. settings are in YAML's flow style.
func (h *host) manifest(name, settings string) string {
	return fmt.Sprintf(`---
{apiVersion: concurrency.sluice.dev/v1alpha1, kind: ConcurrencyPolicy, metadata: {name: %s},
 spec: {target: {group: storage.example.com, kind: Bucket, operator: %s}, %s}}`, name, h.name, settings)
}

// write stores the host's policy.
func (h *host) write(ctx context.Context, settings string) {
	GinkgoHelper()
	Expect(store(ctx, h.manifest(h.name, settings))).To(Succeed())
}

// enforce stores the host's policy and waits until it is in force.
func (h *host) enforce(ctx context.Context, settings string) {
	GinkgoHelper()
	h.write(ctx, settings)
	h.awaitPolicy(ctx, h.name)
}

func (h *host) awaitPolicy(ctx context.Context, name string) {
	GinkgoHelper()
	stored := policyNamed(name)
	Expect(admin.Get(ctx, client.ObjectKey{Name: name}, stored)).To(Succeed())
	Eventually(h.snapshot).Should(HaveField("Policies", ContainElement(HaveField("PolicyVersion",
		v1alpha1.PolicyVersion{Name: name, UID: stored.GetUID(), Generation: stored.GetGeneration()}))))
}

// lift deletes the host's policy and waits until none is in force.
func (h *host) lift(ctx context.Context) {
	GinkgoHelper()
	Expect(admin.Delete(ctx, policyNamed(h.name))).To(Succeed())
	Eventually(h.snapshot).Should(HaveField("Policies", BeEmpty()))
}

func policyNamed(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ConcurrencyPolicy"))
	object.SetName(name)
	return object
}

// store applies a manifest on the server, which refuses fields that it does not know.
func store(ctx context.Context, manifest string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		return err
	}
	return admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// intercept puts a function between the host and the API server.
func intercept(f func(request *http.Request, server http.RoundTripper) (*http.Response, error)) func(*setup) {
	return func(s *setup) {
		s.config.Wrap(func(server http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) { return f(request, server) })
		})
	}
}

func limitAPICalls(s *setup) { s.config = sluice.LimitAPICalls(s.config) }

func leaderElection(s *setup) {
	s.manager.LeaderElection = true
	s.manager.LeaderElectionID = "lease"
	s.manager.LeaderElectionNamespace = s.name
	s.manager.LeaderElectionReleaseOnCancel = true
	// Long enough for a loaded machine to renew in time.
	s.manager.LeaseDuration = ptr.To(2 * time.Minute)
	s.manager.RenewDeadline = ptr.To(time.Minute)
	s.manager.RetryPeriod = ptr.To(200 * time.Millisecond)
}
