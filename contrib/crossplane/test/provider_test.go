package provider_test

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	xpcontroller "github.com/crossplane/crossplane-runtime/v2/pkg/controller"
	"github.com/crossplane/crossplane-runtime/v2/pkg/feature"
	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	tjcontroller "github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/apis"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/governed/clithing"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/governed/clusterthing"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/governed/frameworkthing"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/governed/sdkthing"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/governed/syncthing"
	stockcluster "github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/stock/clusterthing"
	stockframework "github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/stock/frameworkthing"
	stocksdk "github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/stock/sdkthing"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	sdkKind       = "SDKThing"
	clusterKind   = "ClusterThing"
	frameworkKind = "FrameworkThing"
	cliKind       = "CLIThing"
	syncKind      = "SyncThing"
	plainKind     = "PlainThing"
)

// providerLabel keeps the ClusterThings of one provider from the others.
const providerLabel = "provider"

type setupFunc func(manager.Manager, tjcontroller.Options) error

var (
	governedSetup = map[string]setupFunc{
		sdkKind: sdkthing.Setup, clusterKind: clusterthing.Setup, frameworkKind: frameworkthing.Setup, cliKind: clithing.Setup, syncKind: syncthing.Setup,
	}
	stockSetup = map[string]setupFunc{sdkKind: stocksdk.Setup, clusterKind: stockcluster.Setup, frameworkKind: stockframework.Setup}
)

// provider is one running test provider, with a namespace and a cloud of its own.
// A test sets the first group of fields, and each has a default.
type provider struct {
	stock      bool
	fullCost   bool // Keeps events and managed fields, which tests do without for speed.
	uncached   bool // Reads from the API server, so that no reconcile is repeated over a stale cache.
	newManager bool // Uses sluice.NewManager.
	starved    bool // Gives each kind ten API requests, and no more while the spec runs.
	noSetup    bool // Leaves out sluice.Setup.
	identity   sluice.Options
	logger     logging.Logger
	user       string
	// reconcileRate is --max-reconcile-rate: the rate of each scope, the workers, and a fifth of the QPS.
	reconcileRate int
	// globalRate is the limiter of the namespaced kinds, and clusterRate that of ClusterThing.
	globalRate, clusterRate ratelimiter.RateLimiter
	workers                 int
	// connecting runs as a reconcile connects to the cloud.
	connecting func(context.Context, apis.Object) error
	// events gets the text of each Event.
	events    chan string
	intercept interceptor.Funcs
	scheduler terraform.ProviderScheduler

	cloud     cloud.Cloud
	namespace string
	mgr       manager.Manager
	options   tjcontroller.Options
	stop      func()
}

// start runs the manager until the spec ends.
func (p *provider) start() *provider {
	p.stop = p.run()
	DeferCleanup(func() { p.stop() })
	return p
}

// restart replaces the manager with one that remembers nothing, and has no controller yet.
func (p *provider) restart() {
	p.stop()
	p.stop = p.run()
}

func (p *provider) run() (stop func()) {
	if p.namespace == "" {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "provider-"}}
		Expect(admin.Create(context.Background(), namespace)).To(Succeed())
		p.namespace = namespace.Name
	}
	p.mgr = p.makeManager()
	if !p.stock && !p.noSetup {
		p.identity.Operator = cmp.Or(p.identity.Operator, p.namespace)
		p.identity.Namespace = cmp.Or(p.identity.Namespace, p.namespace)
		p.identity.PolicyWait = -1
		p.identity.DrainTimeout = cmp.Or(p.identity.DrainTimeout, -1)
		Expect(sluice.Setup(p.mgr, p.identity)).To(Succeed())
	}
	p.options = p.upjetOptions()

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- p.mgr.Start(ctx) }()
	<-p.mgr.Elected()
	return sync.OnceFunc(func() {
		cancel()
		if !p.stock { // How Upjet's own controller stops under a backlog is not under test.
			Expect(<-stopped).To(Succeed())
		}
	})
}

func (p *provider) makeManager() manager.Manager {
	restConfig := rest.CopyConfig(plane.Config)
	restConfig.Impersonate.UserName = p.user
	if p.reconcileRate > 0 {
		restConfig = ratelimiter.LimitRESTConfig(restConfig, p.reconcileRate)
	}
	if p.starved {
		restConfig.QPS = 0.001
		restConfig.Burst = 10
	}
	newManager := manager.New
	if p.newManager {
		newManager = func(restConfig *rest.Config, options manager.Options) (manager.Manager, error) {
			return sluice.NewManager(restConfig, options)
		}
	}
	mgr, err := newManager(restConfig, manager.Options{
		GracefulShutdownTimeout: new(5 * time.Minute),
		Scheme:                  admin.Scheme(),
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{p.namespace: {}},
			ByObject:          map[client.Object]cache.ByObject{&apis.ClusterThing{}: {Label: labels.Set{providerLabel: p.namespace}.AsSelector()}},
		},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Client:     p.clientOptions(),
	})
	Expect(err).NotTo(HaveOccurred())

	// A NewClient would take the place of the client that a real provider has.
	var kube client.WithWatch = unwatched{mgr.GetClient()}
	if !p.fullCost {
		kube = interceptor.NewClient(kube, interceptor.Funcs{Update: updateWithoutManagedFields})
		mgr = localEvents{mgr, p.events}
	}
	return withClient{mgr, interceptor.NewClient(kube, p.intercept)}
}

func (p *provider) clientOptions() client.Options {
	if !p.uncached {
		return client.Options{}
	}
	return client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&apis.SDKThing{}, &apis.FrameworkThing{}}}}
}

func (p *provider) upjetOptions() tjcontroller.Options {
	flags := &feature.Flags{}
	flags.Enable(feature.EnableBetaManagementPolicies)
	newLimiter := func() ratelimiter.RateLimiter { return ratelimiter.NewGlobal(cmp.Or(p.reconcileRate, 10_000)) }
	p.globalRate = cmp.Or(p.globalRate, newLimiter())
	p.clusterRate = cmp.Or(p.clusterRate, newLimiter())
	logger := cmp.Or(p.logger, logging.NewNopLogger())
	return tjcontroller.Options{
		Options: xpcontroller.Options{
			Logger:                  logger,
			GlobalRateLimiter:       p.globalRate,
			PollInterval:            time.Hour, // No test can pass by waiting for a poll.
			MaxConcurrentReconciles: cmp.Or(p.workers, p.reconcileRate, 10),
			Features:                flags,
		},
		Provider:              testprovider.Config(&p.cloud),
		SetupFn:               p.connect,
		OperationTrackerStore: tjcontroller.NewOperationStore(logger),
		WorkspaceStore:        terraform.NewWorkspaceStore(logger, terraform.WithDisableInit(true), terraform.WithFeatures(flags)),
	}
}

func (p *provider) connect(ctx context.Context, kube client.Client, mg resource.Managed) (terraform.Setup, error) {
	if p.connecting != nil {
		if err := p.connecting(ctx, mg.(apis.Object)); err != nil {
			return terraform.Setup{}, err
		}
	}
	return testprovider.Setup(&p.cloud, p.scheduler)(ctx, kube, mg)
}

// updateWithoutManagedFields makes the API server stop tracking the owners of an object's fields.
func updateWithoutManagedFields(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
	return kube.Update(ctx, obj, opts...)
}

// unwatched gives a client the method that an interceptor asks for.
type unwatched struct{ client.Client }

func (unwatched) Watch(context.Context, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
	return nil, errors.ErrUnsupported
}

// withClient gives controllers another client than the manager's own.
type withClient struct {
	manager.Manager

	client client.Client
}

func (m withClient) GetClient() client.Client { return m.client }

// localEvents keeps Events from the API server. Its channel may be nil.
type localEvents struct {
	manager.Manager

	events chan string
}

func (m localEvents) GetEventRecorderFor(string) record.EventRecorder {
	return &record.FakeRecorder{Events: m.events}
}

// reconcile adds a kind's generated controller to the running manager, as Crossplane's gate does.
func (p *provider) reconcile(kind string) *things {
	things := p.watch(kind)
	p.setUp(kind)
	return things
}

func (p *provider) setUp(kind string) {
	if kind == plainKind {
		Expect(testprovider.SetupPlain(p.mgr, p.options, &p.cloud)).To(Succeed())
		return
	}
	setup := governedSetup[kind]
	if p.stock {
		setup = stockSetup[kind]
	}
	options := p.options
	if kind == clusterKind {
		options.GlobalRateLimiter = p.clusterRate
	}
	Expect(setup(p.mgr, options)).To(Succeed())
}

// limit sets the provider's one policy from the YAML of its spec, and waits until it is in force.
func (p *provider) limit(spec string) {
	p.awaitPolicy(p.namespace, p.applyPolicy(spec))
}

func (p *provider) applyPolicy(spec string) (generation int64) {
	policy := &v1alpha1.ConcurrencyPolicy{}
	Expect(client.IgnoreNotFound(admin.Get(context.Background(), client.ObjectKey{Name: p.namespace}, policy))).To(Succeed())
	policy.Name = p.namespace
	policy.Spec = v1alpha1.ConcurrencyPolicySpec{Target: v1alpha1.Target{Group: "*", Kind: "*", Operator: p.identity.Operator}}
	Expect(yaml.UnmarshalStrict([]byte(spec), &policy.Spec)).To(Succeed())
	if policy.UID == "" {
		Expect(admin.Create(context.Background(), policy)).To(Succeed())
	} else {
		Expect(admin.Update(context.Background(), policy)).To(Succeed())
	}
	return policy.Generation
}

func (p *provider) awaitPolicy(name string, generation int64) {
	Eventually(p.snapshot).Should(HaveField("Policies", ContainElement(And(HaveField("Name", name), HaveField("Generation", generation)))))
}

func (p *provider) snapshot() v1alpha1.ConcurrencyReportSpec {
	return sluice.Snapshot(p.mgr)
}

// permits returns the number of async slots that are taken.
func (p *provider) permits() (count int) {
	for _, controller := range p.snapshot().Controllers {
		count += int(controller.Load.AsyncInFlight)
	}
	return count
}

// keysWaiting returns a function that counts the keys that wait for a reason.
func (p *provider) keysWaiting(reason v1alpha1.WaitReason) func() int {
	return func() (count int) {
		for _, controller := range p.snapshot().Controllers {
			for _, waiting := range controller.Load.Waiting {
				if waiting.Reason == reason {
					count += int(waiting.Count)
				}
			}
		}
		return count
	}
}
