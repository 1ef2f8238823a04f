package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/policy"
	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/reporttest"
)

// These tests run the commands against a real API server. They write the reports themselves, to
// fix every number in a table and to decide when a process answers. test/e2e/stack has real processes.

var (
	plane    *controlplane.Plane
	admin    client.Client
	cacheDir string
	now      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "kubectl sluice")
}

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	plane, err = controlplane.Start(&envtest.Environment{CRDDirectoryPaths: []string{controlplane.CRDs(), "testdata/crds.yaml"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	cacheDir = GinkgoT().TempDir()

	scheme := runtime.NewScheme()
	Expect(clientscheme.AddToScheme(scheme)).To(Succeed())
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	admin, err = client.New(plane.Config, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "sluice-system"}})).To(Succeed())
	kubectl(ctx, "apply", "-k", controlplane.Path("config", "roles"))
	kubectl(ctx, "create", "clusterrolebinding", "viewer", "--clusterrole", "sluice-viewer", "--user", "viewer")
})

var _ = AfterEach(func(ctx context.Context) {
	Expect(admin.DeleteAllOf(ctx, &v1alpha1.ConcurrencyPolicy{})).To(Succeed())
	Expect(admin.DeleteAllOf(ctx, &v1alpha1.ConcurrencyReport{}, client.InNamespace("default"))).To(Succeed())
})

func kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	output, err := plane.Kubectl(ctx, "", args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// session is one run of the plugin.
type session struct {
	out, errOut *gbytes.Buffer
	exit        chan int
}

func startAs(ctx context.Context, program string, args ...string) *session {
	s := &session{gbytes.NewBuffer(), gbytes.NewBuffer(), make(chan int, 1)}
	argv := append([]string{program, "--kubeconfig", plane.Kubeconfig, "--cache-dir", cacheDir}, args...)
	go func() {
		s.exit <- cli.Run(ctx, argv, genericiooptions.IOStreams{Out: s.out, ErrOut: s.errOut}, clocktesting.NewFakePassiveClock(now))
	}()
	return s
}

func start(ctx context.Context, line string) *session {
	return startAs(ctx, "kubectl-sluice", strings.Fields(line)...)
}

// printed is what a command wrote. Each text starts with a newline, to compare with a raw string.
type printed struct {
	out, errOut string
}

func (s *session) ends(code int) printed {
	GinkgoHelper()
	var got int
	Eventually(s.exit).Should(Receive(&got))
	p := printed{"\n" + string(s.out.Contents()), "\n" + string(s.errOut.Contents())}
	Expect(got).To(Equal(code), "%s%s", p.out, p.errOut)
	return p
}

func succeeds(ctx context.Context, line string) printed {
	GinkgoHelper()
	return start(ctx, line).ends(0)
}

func fails(ctx context.Context, line string) printed {
	GinkgoHelper()
	return start(ctx, line).ends(1)
}

func manifest(name, spec string) string {
	return "apiVersion: concurrency.sluice.dev/v1alpha1\nkind: ConcurrencyPolicy\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func file(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "policy.yaml")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

const onBuckets = "target: {group: s3.cloud.test, kind: Bucket}, "

func store(ctx context.Context, name, spec string) {
	GinkgoHelper()
	var object v1alpha1.ConcurrencyPolicy
	Expect(yaml.UnmarshalStrict([]byte(manifest(name, spec)), &object)).To(Succeed())
	Expect(admin.Create(ctx, &object)).To(Succeed())
}

func storedPolicies(ctx context.Context) []v1alpha1.ConcurrencyPolicy {
	GinkgoHelper()
	var list v1alpha1.ConcurrencyPolicyList
	Expect(admin.List(ctx, &list)).To(Succeed())
	return list.Items
}

// process is the report of a leader whose controllers run one reconcile at a time in their code.
func process(name, operator string, controllers ...v1alpha1.ControllerReport) *v1alpha1.ConcurrencyReport {
	return &v1alpha1.ConcurrencyReport{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: v1alpha1.ConcurrencyReportSpec{
			Operator: operator, Instance: name, Role: v1alpha1.RoleLeader, ReportedAt: metav1.NewTime(now.Add(-3 * time.Second)),
			PolicyWatch: v1alpha1.PolicyWatch{State: v1alpha1.WatchWatching}, Controllers: controllers,
		},
	}
}

func controller(group, kind string, waiting ...v1alpha1.WaitingKeys) v1alpha1.ControllerReport {
	report := v1alpha1.ControllerReport{Name: strings.ToLower(kind), Group: group, Version: "v1", Kind: kind, Load: v1alpha1.Load{Waiting: waiting}}
	report.Defaults.MaxConcurrentReconciles = ptr.To[int32](1)
	return report
}

func buckets(waiting ...v1alpha1.WaitingKeys) v1alpha1.ControllerReport {
	return controller("s3.cloud.test", "Bucket", waiting...)
}

func keys(n int32, reason v1alpha1.WaitReason) v1alpha1.WaitingKeys {
	return v1alpha1.WaitingKeys{Reason: reason, Count: n}
}

// report writes the reports as their processes would after applying the stored policies.
func report(ctx context.Context, processes ...*v1alpha1.ConcurrencyReport) {
	GinkgoHelper()
	var policies []*policy.Policy
	for _, object := range storedPolicies(ctx) {
		policies = append(policies, policy.FromObject(&object))
	}
	for _, p := range processes {
		reporttest.Apply(p, policies, now)
		write(ctx, p)
	}
}

func write(ctx context.Context, p *v1alpha1.ConcurrencyReport) {
	GinkgoHelper()
	if p.ResourceVersion == "" {
		Expect(admin.Create(ctx, p)).To(Succeed())
	} else {
		Expect(admin.Update(ctx, p)).To(Succeed())
	}
}
