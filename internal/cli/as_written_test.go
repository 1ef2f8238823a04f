package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

var _ = Describe("What people type first", func() {
	// Crossplane names its controllers in this way.
	const managed = "managed/deployment.apps"

	BeforeEach(func(ctx context.Context) {
		deployments, pods := controller("apps", "Deployment"), controller("", "Pod")
		deployments.Name = managed
		pods.Name = "node"
		report(ctx, process("aws-0", "aws", buckets(), deployments, pods))
	})

	DescribeTable("a rate with a fraction becomes a whole count", func(ctx context.Context, text, want string) {
		Expect(yaml.Marshal(planned(ctx, "set buckets --rate-limit "+text).RateLimit)).To(MatchYAML(want))
	},
		Entry(nil, "0.5", "{count: 1, per: 2s}"),
		Entry(nil, "2.5", "{count: 3, per: 1.2s}"),
		Entry(nil, "0.1/m,4", "{count: 1, per: 10m0s, burst: 4}"),
		Entry(nil, "2.0", "{count: 2}"),
	)

	DescribeTable("a value that cannot be used gets the way out", func(ctx context.Context, flag, message string) {
		Expect(fails(ctx, "set buckets "+flag).errOut).To(ContainSubstring(message))
	},
		Entry(nil, "--rate-limit -1", "to lift the limit, use --from-code rateLimit"),
		Entry(nil, "--max-in-flight-async -1", "to lift the limit, use --from-code maxInFlightAsync"),
		Entry(nil, "--rate-limit 700/168h", "700 a week is count: 100, per: 24h"),
		Entry(nil, "--rate-limit 1e-30", "at most 24h"),
		Entry(nil, "--rate-limit NaN", "such as 50, 0.5, 100/1m"),
	)

	It("-A shows every namespace, as the plugin does anyway", func(ctx context.Context) {
		Expect(succeeds(ctx, "top -A")).To(Equal(succeeds(ctx, "top")))
		Expect(fails(ctx, "pause buckets -A -n default").errOut).To(ContainSubstring("give one of them"))
	})

	DescribeTable("a controller's name, as top prints it, stands for that controller", func(ctx context.Context, name, kind string) {
		Expect(strings.Fields(succeeds(ctx, "top").out)).To(ContainElement(name))
		explained := succeeds(ctx, "explain "+name)
		Expect(explained).To(Equal(succeeds(ctx, "explain "+kind)))
		Expect(succeeds(ctx, "explain --controller "+name)).To(Equal(explained))
	},
		Entry("with a slash", managed, "deployments"),
		Entry("that is also a kind which nothing governs", "node", "pods"),
	)

	It("a controller's name does not give way to --controller", func(ctx context.Context) {
		Expect(fails(ctx, "pause node --controller bucket --dry-run").errOut).To(ContainSubstring("give one of them"))
	})

	It("--controller or --operator needs no kind", func(ctx context.Context) {
		Expect(planned(ctx, "set --controller node --min-interval 1s").Target).
			To(Equal(v1alpha1.Target{Group: "*", Kind: "*", Controller: "node"}))
		Expect(planned(ctx, "pause --operator aws").Target).To(Equal(v1alpha1.Target{Group: "*", Kind: "*", Operator: "aws"}))

		succeeds(ctx, "set --controller node --min-interval 1s --rate-limit 5 --wait=false")
		succeeds(ctx, "unset --controller node rateLimit --wait=false")
		Expect(storedPolicies(ctx)).To(ConsistOf(And(HaveField("Spec.RateLimit", BeNil()), HaveField("Spec.MinInterval", Not(BeNil())))))
		succeeds(ctx, "unset --controller node --wait=false")
		Expect(storedPolicies(ctx)).To(BeEmpty())
	})

	It("a policy with metadata.namespace draws a warning that points to target.objects", func(ctx context.Context) {
		p := succeeds(ctx, "explain -f "+file(manifest("team, namespace: shop", onBuckets+"maxConcurrentReconciles: 2")))
		Expect(p.errOut).To(And(ContainSubstring("every namespace"), ContainSubstring("spec.target.objects.namespaces: [shop]")))
		Expect(p.out).To(ContainSubstring("cpolicy/team created"))
	})
})
