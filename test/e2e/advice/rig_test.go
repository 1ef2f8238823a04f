// Package advice_test follows kubectl sluice advise through incidents, with a real API server, a
// real slow admission webhook and the built plugin under real kubectl.
//
// Each incident has its own operator and webhook. They all reconcile the same ConfigMaps, with dry
// runs, which pass through admission and store nothing.
package advice_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/sluice/sluice/internal/cli/diagnosis"
	"github.com/sluice/sluice/internal/testrig/stack"
	"github.com/sluice/sluice/pkg/sluice"
)

const (
	namespace = "runners"
	objects   = 1000
	// incidentLabel, in a request, chooses the webhook that it passes through.
	incidentLabel = "incident"
)

// cluster is what the incidents share.
type cluster struct {
	*stack.Stack

	// path has kubectl and the plugin first.
	path string
}

func startCluster(t *testing.T) *cluster {
	g, ctx := NewWithT(t), t.Context()
	s, err := stack.Start(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(s.Stop()).To(Succeed()) })
	plugin, err := s.Build(ctx, "./cmd/kubectl-sluice")
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	var creates errgroup.Group
	creates.SetLimit(16)
	for i := range objects {
		creates.Go(func() error { return s.Client.Create(ctx, configMap(fmt.Sprint("runner-", i))) })
	}
	g.Expect(creates.Wait()).To(Succeed())
	path := strings.Join([]string{s.Env.BinaryAssetsDirectory, filepath.Dir(plugin), os.Getenv("PATH")}, string(os.PathListSeparator))
	return &cluster{s, path}
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// incident is one operator behind one webhook. Its name is that of the operator and its controller.
type incident struct {
	Gomega

	t       *testing.T
	cluster *cluster
	name    string
}

// webhook describes a slow admission webhook.
type webhook struct {
	latency time.Duration
	// capacity is how many calls it serves at once. It finishes even those that have timed out.
	capacity       int
	timeoutSeconds int32
}

var (
	// roomy is slow enough for the API server's own time not to matter, even on a busy machine.
	roomy = webhook{latency: 2 * time.Second, capacity: objects, timeoutSeconds: 30}
	// narrow times out once more than 80 calls wait.
	narrow = webhook{latency: 500 * time.Millisecond, capacity: 4, timeoutSeconds: 10}
)

func (in *incident) startWebhook(w webhook) {
	ctx, slots := in.t.Context(), make(chan struct{}, w.capacity)
	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		if request.Name == "probe" {
			return admission.Denied("the webhook is called")
		}
		select {
		case slots <- struct{}{}:
			<-time.After(w.latency)
			<-slots
		case <-ctx.Done():
		}
		return admission.Allowed("")
	})})
	server.EnableHTTP2 = true
	server.StartTLS()
	in.t.Cleanup(server.Close)

	in.Expect(in.cluster.Client.Create(ctx, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: in.name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "slow.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{incidentLabel: in.name}},
			TimeoutSeconds:          &w.timeoutSeconds,
			SideEffects:             ptr.To(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})).To(Succeed())
	probe := configMap("probe")
	probe.Labels = map[string]string{incidentLabel: in.name}
	in.Eventually(func() error { return in.cluster.Client.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).
		Should(MatchError(apierrors.IsForbidden, "a refusal by the webhook"))
}

// operator describes one whose objects requeue themselves.
type operator struct {
	workers int
	// objects is how many it reconciles, by default all.
	objects int
	// qps is the client's, and 5 by default, which keeps the API server's load low.
	qps float32
	// stockClient leaves out LimitAPICalls.
	stockClient bool
	// first, if set, runs at the start of each reconcile.
	first func(context.Context, client.Reader, ctrl.Request) error
}

func (in *incident) startOperator(o operator) {
	config := rest.CopyConfig(in.cluster.Config)
	config.QPS = cmp.Or(o.qps, 5)
	config.Burst = 5
	if !o.stockClient {
		config = sluice.LimitAPICalls(config)
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
	})
	in.Expect(err).NotTo(HaveOccurred())
	in.Expect(sluice.Setup(mgr, sluice.Options{Operator: in.name, Namespace: namespace})).To(Succeed())

	label := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, incidentLabel, in.name)
	in.Expect(sluice.NewControllerManagedBy(mgr).Named(in.name).For(&corev1.ConfigMap{}).
		WithEventFilter(firstObjects(cmp.Or(o.objects, objects))).
		WithOptions(controller.Options{MaxConcurrentReconciles: o.workers, SkipNameValidation: ptr.To(true)}).
		Complete(reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			if o.first != nil {
				if err := o.first(ctx, mgr.GetAPIReader(), request); err != nil {
					return ctrl.Result{}, err
				}
			}
			if err := mgr.GetClient().Patch(ctx, configMap(request.Name), client.RawPatch(types.MergePatchType, label), client.DryRunAll); err != nil {
				return ctrl.Result{}, err
			}
			return ctrl.Result{RequeueAfter: time.Millisecond}, nil
		}))).To(Succeed())

	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(in.t.Context()) }()
	in.t.Cleanup(func() { in.Expect(<-stopped).To(Succeed()) })
}

func firstObjects(count int) predicate.Predicate {
	return predicate.NewPredicateFuncs(func(object client.Object) bool {
		number, err := strconv.Atoi(strings.TrimPrefix(object.GetName(), "runner-"))
		return err == nil && number < count
	})
}

// shell runs a line as a user would type it, with the test's own kubeconfig.
func (in *incident) shell(line string) (string, error) {
	command := exec.CommandContext(in.t.Context(), "sh", "-c", line)
	command.Env = append(in.cluster.KubectlCommand(in.t.Context()).Env, "PATH="+in.cluster.path)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", line, err, output)
	}
	return string(output), err
}

func (in *incident) plugin(command, flags string) (string, error) {
	return in.shell(fmt.Sprintf("kubectl sluice %s configmaps --operator %s --controller %[2]s -n %s %s", command, in.name, namespace, flags))
}

func (in *incident) set(flags string) string {
	in.t.Helper()
	output, err := in.plugin("set", flags+" --timeout 2m")
	in.Expect(err).NotTo(HaveOccurred())
	return output
}

// await runs a command until what it prints matches, and returns that.
func (in *incident) await(command, pattern string) (output string) {
	in.t.Helper()
	in.Eventually(func() (_ string, err error) {
		output, err = in.plugin(command, "")
		return output, err
	}).Should(MatchRegexp(pattern))
	in.t.Logf("kubectl sluice %s\n%s", command, output)
	return output
}

var advisedCommand = regexp.MustCompile(`(?m)^    (kubectl sluice .*)\n\nTo undo that: (.*)$`)

// follow waits for advice that matches, pastes its command, and returns the undo.
func (in *incident) follow(pattern string) (undo string) {
	in.t.Helper()
	commands := advisedCommand.FindStringSubmatch(in.await("advise", pattern))
	in.Expect(commands).NotTo(BeNil())
	in.Expect(in.shell(commands[1] + " --timeout 2m")).To(ContainSubstring("Enforced by 1 process."))
	return commands[2]
}

// measure returns top's figures, once they cover enough time.
func (in *incident) measure() (figures diagnosis.Figures) {
	in.t.Helper()
	in.Eventually(func(g Gomega) {
		output, err := in.plugin("top", "-o json")
		g.Expect(err).NotTo(HaveOccurred())
		var top struct{ Controllers []diagnosis.Figures }
		g.Expect(json.Unmarshal([]byte(output), &top)).To(Succeed())
		figures = top.Controllers[0]
		g.Expect(figures.Reconciles.Span).To(BeNumerically(">=", max(8, 2*figures.Reconciles.Mean)))
	}).Should(Succeed())
	in.t.Logf("top: %s", figures.Reconciles)
	return figures
}
