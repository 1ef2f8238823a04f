package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
)

// planned returns the spec of the one override that a command would write.
func planned(ctx context.Context, line string) v1alpha1.ConcurrencyPolicySpec {
	GinkgoHelper()
	var list v1alpha1.ConcurrencyPolicyList
	Expect(yaml.UnmarshalStrict([]byte(succeeds(ctx, line+" --dry-run -o yaml").out), &list)).To(Succeed())
	Expect(list.Items).To(HaveLen(1))
	return list.Items[0].Spec
}

var _ = Describe("KIND", func() {
	bucket := v1alpha1.Target{Group: "s3.cloud.test", Kind: "Bucket"}

	BeforeEach(func(ctx context.Context) {
		store(ctx, "versioned", "target: {group: s3.cloud.test, kind: Bucket, version: v1}, minInterval: 1s")
		report(ctx, process("aws-0", "aws", buckets(), controller("", "Pod"), controller("apps", "Deployment"), controller("remote.test", "Far")))
	})

	DescribeTable("is spelled as for kubectl", func(ctx context.Context, text string, target v1alpha1.Target) {
		Expect(planned(ctx, "pause "+text).Target).To(Equal(target))
	},
		Entry(nil, "buckets", bucket),
		Entry(nil, "Bucket", bucket),
		Entry(nil, "BUCKETS", bucket),
		Entry(nil, "bk", bucket),
		Entry(nil, "bucket.s3", bucket),
		Entry(nil, "buckets.s3.cloud.test", bucket),
		Entry(nil, "Bucket.v1.s3.cloud.test", bucket),
		Entry(nil, "po", v1alpha1.Target{Kind: "Pod"}),
		Entry(nil, "pods.v1.", v1alpha1.Target{Kind: "Pod"}),
		Entry(nil, "deploy", v1alpha1.Target{Group: "apps", Kind: "Deployment"}),
		Entry("a kind of another cluster", "far", v1alpha1.Target{Group: "remote.test", Kind: "Far"}),
		Entry(nil, "*", v1alpha1.Target{Group: "*", Kind: "*"}),
		Entry(nil, "*.apps", v1alpha1.Target{Group: "apps", Kind: "*"}),
		Entry(nil, "*.*.cloud.test", v1alpha1.Target{Group: "*.cloud.test", Kind: "*"}),
		Entry(nil, "cpolicy/versioned", v1alpha1.Target{Group: "s3.cloud.test", Kind: "Bucket", Version: "v1"}),
		Entry(nil, "po --operator aws --controller pod", v1alpha1.Target{Kind: "Pod", Operator: "aws", Controller: "pod"}),
	)

	It("is not guessed when two governed groups have the name", func(ctx context.Context) {
		report(ctx, process("other-0", "other", controller("storage.other.test", "Bucket")))
		Expect(fails(ctx, "pause buckets").errOut).To(Equal(`
error: "buckets" names several governed kinds; write one of Bucket.s3.cloud.test, Bucket.storage.other.test
`))
	})

	DescribeTable("and flags are completed for kubectl", func(ctx context.Context, args []string, words string) {
		Expect(startAs(ctx, "/usr/bin/kubectl_complete-sluice", args...).ends(0).out).To(Equal("\n" + words + ":4\n"))
	},
		Entry(nil, []string{"explain", ""}, "bucket.s3.cloud.test\ndeployment.apps\nfar.remote.test\npod\n"),
		Entry(nil, []string{"set", "b"}, "bucket.s3.cloud.test\n"),
		Entry(nil, []string{"set", "pod", "--budget", ""}, "Process\nTenant\nCluster\n"),
		Entry(nil, []string{"top", "-o", ""}, "json\nyaml\n"),
	)

	DescribeTable("mistakes exit with 1, name the fix and store nothing", func(ctx context.Context, line, message string) {
		Expect(fails(ctx, line)).To(And(
			WithTransform(func(p printed) string { return p.out }, Equal("\n")),
			WithTransform(func(p printed) string { return p.errOut }, ContainSubstring(message))))
		Expect(storedPolicies(ctx)).To(HaveLen(1))
	},
		Entry(nil, "tpo", `unknown command "tpo"; see kubectl sluice --help`),
		Entry(nil, "top -o wide", "write one of json, yaml"),
		Entry(nil, "top --as nobody", "ask for the ClusterRole sluice-viewer"),
		Entry(nil, "top --context absent", "check --kubeconfig and --context"),
		Entry(nil, "explain", "name a kind, or a file with -f"),
		Entry(nil, "explain bukkets", `the server doesn't have a resource type "bukkets"; kubectl sluice top lists what is governed: Bucket.s3.cloud.test,`),
		Entry(nil, "top buckets/logs", "write Bucket.s3.cloud.test alone"),
		Entry(nil, "pause buckets/", "a name is empty"),
		Entry(nil, "pause buckets --in-namespace=", "a name is empty"),
		Entry(nil, "pause buckets --selector=", "such as tier=batch"),
		Entry(nil, "pause buckets -l size>3", "list the values"),
		Entry(nil, "pause buckets/shop/logs", "its namespace goes in namespaces"),
		Entry(nil, "set buckets/logs --min-interval 1s", "move minInterval to a policy without objects"),
		Entry(nil, "explain buckets --in-namespace shop", "name one object"),
		Entry(nil, "explain cpolicy/absent", "kubectl get cpolicy lists them"),
		Entry(nil, "pause", "name a kind, as in: kubectl sluice pause deployments"),
		Entry(nil, "pause README.md go.mod", "a * needs quotes"),
		Entry(nil, "pause secrets", "add --wait=false"),
		Entry(nil, "pause pods --operator typo", "no governed controller matches Pod --operator typo"),
		Entry(nil, "pause pods --for 3d", "such as 30m or 48h"),
		Entry(nil, "pause pods --as viewer", "needs the ClusterRole sluice-editor"),
		Entry(nil, "set pods", "give a setting, such as --max-concurrent-reconciles 8"),
		Entry(nil, "set pods --max-concurrent-reconciles 0", "use kubectl sluice pause"),
		Entry(nil, "set pods --max-concurrent-reconciles 10001", "write a number from 1 to 10000"),
		Entry(nil, "set pods --min-interval 5", "with a unit, such as 500ms"),
		Entry(nil, "set pods --rate-limit 5/day", "such as 50, 0.5, 100/1m"),
		Entry(nil, "set pods --backoff-base-delay 1s", "baseDelay needs maxDelay"),
		Entry(nil, "set pods --tenancy Label=a=b", "write a label's key alone"),
		Entry(nil, "set pods --budget Process --min-interval 1s", "--budget takes only"),
		Entry(nil, "set pods --rate-limit 5 --from-code rateLimit", "give one of them"),
		Entry(nil, "unset pods speed", "write one of maxConcurrentReconciles,"),
		Entry(nil, "unset buckets", "change them at their source"),
		Entry(nil, "doctor --service-account manager", "write NAMESPACE/NAME"),
	)
})
