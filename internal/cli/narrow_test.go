package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/api/v1alpha1"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

func firstLine(p printed) string {
	line, _, _ := strings.Cut(strings.TrimPrefix(p.out, "\n"), "\n")
	return line
}

var _ = Describe("-n", func() {
	var one, two *v1alpha1.ConcurrencyReport

	// paused says, for each installation, whether it is paused once it has applied the stored policies.
	paused := func(ctx context.Context) []bool {
		report(ctx, one, two)
		return []bool{ptr.Deref(one.Spec.Controllers[0].Limits.Paused, false), ptr.Deref(two.Spec.Controllers[0].Limits.Paused, false)}
	}

	BeforeEach(func(ctx context.Context) {
		one = process("aws-0", "aws", buckets())
		two = process("aws-0", "aws", buckets())
		two.Namespace = "kube-public"
		report(ctx, one, two)
		DeferCleanup(func(ctx context.Context) error { return admin.Delete(ctx, two) })
	})

	It("pauses and resumes only the installation that it shows", func(ctx context.Context) {
		pause := start(ctx, "pause buckets -n default --timeout 0")
		Eventually(pause.out).Should(gbytes.Say("AFTER"))
		report(ctx, one)
		Expect(firstLine(pause.ends(0))).To(Equal("This covers all Bucket.s3.cloud.test objects, for every operator installed in namespace default."))
		Expect(paused(ctx)).To(Equal([]bool{true, false}))

		change(ctx, "pause buckets")
		change(ctx, "resume buckets -n kube-public")
		Expect(paused(ctx)).To(Equal([]bool{true, false}))
	})

	It("pauses nothing where no operator runs, and names the flag for the objects' namespace", func(ctx context.Context) {
		Expect(fails(ctx, "pause buckets.s3 -n shop").errOut).To(ContainSubstring("--in-namespace shop instead"))
		Expect(storedPolicies(ctx)).To(BeEmpty())
		Expect(change(ctx, "pause buckets.s3 -n shop").errOut).To(ContainSubstring("--in-namespace shop instead"))
		Expect(paused(ctx)).To(Equal([]bool{false, false}))
	})

	It("does not undo an override for every installation", func(ctx context.Context) {
		change(ctx, "set buckets --rate-limit 5")
		Expect(fails(ctx, "unset buckets -n default").errOut).To(ContainSubstring("as KIND: cpolicy/override-bucket-limits-db57"))
		Expect(overrides(ctx)).To(HaveLen(1))
	})

	It("does not move the target of a policy to another installation", func(ctx context.Context) {
		store(ctx, "first", "target: {group: s3.cloud.test, kind: Bucket, operatorNamespace: default}, minInterval: 1s")
		Expect(fails(ctx, "pause cpolicy/first -n kube-public").errOut).To(ContainSubstring("leave out -n"))
	})

	It("says so when a process is too old for it, and blames no process that it does not target", func(ctx context.Context) {
		pause := start(ctx, "pause buckets -n default --timeout 0")
		Eventually(pause.out).Should(gbytes.Say("AFTER"))
		stored := storedPolicies(ctx)[0]
		skipped := []v1alpha1.SkippedPolicy{{
			PolicyVersion: v1alpha1.PolicyVersion{Name: stored.Name, UID: stored.UID, Generation: stored.Generation},
			Message:       `this version of Sluice does not know the field "spec.target.operatorNamespace"`,
		}}
		one.Spec.SkippedPolicies = skipped
		two.Spec.SkippedPolicies = skipped
		write(ctx, one)
		write(ctx, two)
		Expect(pause.ends(1).errOut).To(MatchRegexp(`\(Unsupported\).*default/aws-0.*operatorNamespace.*upgrade`))
		Expect(fails(ctx, "doctor").out).To(And(ContainSubstring("default/aws-0 skips"), Not(ContainSubstring("kube-public"))))
	})
})

var _ = Describe("choosing objects", func() {
	var aws *v1alpha1.ConcurrencyReport

	BeforeEach(func(ctx context.Context) {
		aws = process("aws-0", "aws", controller("", "ConfigMap"))
		report(ctx, aws)
	})

	DescribeTable("writes target.objects, and says what that covers", func(ctx context.Context, arguments, objects, words string) {
		Expect(yaml.Marshal(planned(ctx, "pause "+arguments).Target.Objects)).To(MatchYAML(objects))
		Expect(firstLine(succeeds(ctx, "pause --dry-run=client "+arguments))).
			To(Equal("This covers all ConfigMap objects " + words + ", for every operator wherever it is installed."))
	},
		EntryDescription("%[1]s"),
		Entry(nil, "cm/logs", "names: [logs]", "named logs in any namespace"),
		Entry(nil, "cm --in-namespace shop,blog --in-namespace shop", "namespaces: [blog, shop]", "in namespace blog or shop"),
		Entry(nil, "cm/a,b --in-namespace shop -l tier=batch", "{names: [a, b], namespaces: [shop], selector: {matchLabels: {tier: batch}}}",
			"named a or b with labels tier=batch in namespace shop"),
		Entry(nil, "cm -l a!=b,!c,d", "selector: {matchExpressions: [{key: a, operator: NotIn, values: [b]}, {key: c, operator: DoesNotExist}, {key: d, operator: Exists}]}",
			"with labels !c,a!=b,d in any namespace"),
	)

	It("keeps one override for each selection, however it is spelled", func(ctx context.Context) {
		Expect(change(ctx, "set cm -l a=1,b=2 --max-concurrent-reconciles 1").out).
			To(MatchRegexp(`maxConcurrentReconciles of ConfigMap -l a=1,b=2 +- +1 \(cpolicy/override-configmap-limits-`))
		change(ctx, "set cm -l b==2,a=1 --rate-limit 5")
		Expect(change(ctx, "set cm -l a=1 --max-concurrent-reconciles 2").errOut).To(ContainSubstring("never raises a controller's own"))
		Expect(overrides(ctx)).To(ConsistOf(MatchYAML("{maxConcurrentReconciles: 1, rateLimit: {count: 5}}"), MatchYAML("maxConcurrentReconciles: 2")))
		change(ctx, "unset cm -l a=1,b=2")
		Expect(overrides(ctx)).To(ConsistOf(MatchYAML("maxConcurrentReconciles: 2")))
	})

	It("waits until the process has applied the selection", func(ctx context.Context) {
		pause := start(ctx, "pause cm --in-namespace shop --timeout 0")
		Eventually(pause.out).Should(gbytes.Say("AFTER"))
		report(ctx, aws)
		Expect(pause.ends(0).out).To(HaveSuffix("Enforced by 1 process.\n"))
	})

	It("lets a canary through a pause, and removes it with that pause", func(ctx context.Context) {
		change(ctx, "pause cm -l tier=batch --in-namespace shop")
		Expect(change(ctx, "resume cm --in-namespace blog").errOut).To(ContainSubstring("ConfigMap --in-namespace blog is not paused"))
		Expect(change(ctx, "resume cm/canary --in-namespace shop").errOut).To(And(ContainSubstring("overrides the pause by"), Not(ContainSubstring("stays paused"))))
		Expect(overrides(ctx)).To(ConsistOf(MatchYAML("paused: true"), MatchYAML("paused: false")))
		change(ctx, "resume cm -l tier=batch --in-namespace shop")
		Expect(overrides(ctx)).To(BeEmpty())
	})

	It("says when a resume leaves a narrower pause in force", func(ctx context.Context) {
		change(ctx, "pause cm/logs")
		Expect(change(ctx, "resume cm --in-namespace shop").errOut).To(MatchRegexp(`what cpolicy/override-configmap-pause-\w+ selects stays paused`))
	})

	Describe("in explain", func() {
		const onMaps = "target: {kind: ConfigMap, objects: "

		BeforeEach(func(ctx context.Context) {
			for _, object := range []metav1.ObjectMeta{
				{Namespace: "default", Name: "logs", Labels: map[string]string{"tier": "batch"}},
				{Namespace: "default", Name: "canary"},
				{Namespace: "kube-public", Name: "canary"},
			} {
				Expect(client.IgnoreAlreadyExists(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: object}))).To(Succeed())
			}
			store(ctx, "freeze", onMaps+"{namespaces: [default]}}, paused: true")
			store(ctx, "canary", onMaps+"{names: [canary]}}, paused: false")
			store(ctx, "batch", onMaps+"{selector: {matchLabels: {tier: batch}}}}, rateLimit: {count: 2}")
			report(ctx, aws)
		})

		It("shows the policies that cover one object", func(ctx context.Context) {
			Expect(succeeds(ctx, "explain cm/logs")).To(Equal(printed{`
Object:       default/logs
Controller:   configmap
Kind:         ConfigMap
Operator:     aws (default/aws-0)
Waiting:      nothing

SETTING                                      VALUE      FROM             NOTE
maxConcurrentReconciles                      1          code
rateLimit of ConfigMap -l tier=batch         2 per 1s   cpolicy/batch
paused of ConfigMap --in-namespace default   true       cpolicy/freeze

default/logs is paused (cpolicy/freeze).
`, "\n"}))
			Expect(succeeds(ctx, "explain cm/canary --in-namespace default").out).
				To(And(HaveSuffix("default/canary is not paused (cpolicy/canary).\n"), Not(ContainSubstring("batch"))))
		})

		It("shows them all for the kind", func(ctx context.Context) {
			Expect(succeeds(ctx, "explain cm").out).To(MatchRegexp(`(?s)cpolicy/canary.*cpolicy/batch.*cpolicy/freeze`))
		})

		It("does not guess the namespace, nor hide that it could not read the object", func(ctx context.Context) {
			Expect(fails(ctx, "explain cm/canary").errOut).To(ContainSubstring("add --in-namespace with one of default, kube-public"))
			Expect(succeeds(ctx, "explain cm/logs --in-namespace default --as viewer").errOut).To(MatchRegexp(`default/logs is taken to have no labels: .*forbidden`))
			Expect(succeeds(ctx, "explain cm/absent").errOut).To(ContainSubstring("no namespace and no labels: it does not exist"))
		})

		It("does not deny a pause that may hold an object by the labels that it had", func(ctx context.Context) {
			store(ctx, "switch", "target: {kind: ConfigMap, objects: {selector: {matchLabels: {paused: x}}}}, paused: true")
			report(ctx, aws)
			Expect(succeeds(ctx, "explain cm/absent --in-namespace shop").out).To(And(
				ContainSubstring("shop/absent is paused if cpolicy/switch selects its labels"), Not(ContainSubstring("is not paused"))))
		})

		It("says which of them a controller ignores", func(ctx context.Context) {
			aws.Spec.Controllers[0].Unsupported = []v1alpha1.UnsupportedSetting{{Setting: v1alpha1.SettingObjectSelector, Message: "watch the kind"}}
			report(ctx, aws)
			Expect(succeeds(ctx, "explain cm/logs").out).To(And(
				ContainSubstring("cpolicy/batch does nothing, because target.objects.selector is unsupported: watch the kind."), Not(ContainSubstring("2 per 1s"))))
		})
	})
})

var _ = It("A stored report that cannot be read hides no other from top and set", func(ctx context.Context) {
	kubectl(ctx, "patch", "crd", "concurrencyreports.concurrency.sluice.dev", "--type=json", "--patch", `[{"op": "remove", "path":
		"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/controllers/items/properties/load/properties/running/maximum"}]`)
	aws := process("aws-0", "aws", buckets())
	report(ctx, aws, process("bad-0", "bad", buckets()))
	Eventually(plane.Kubectl).WithArguments(ctx, "", "patch", "creport", "bad-0", "--type=json", "--patch",
		`[{"op": "add", "path": "/spec/controllers/0/load", "value": {"running": 3000000000}}]`).Should(ContainSubstring("patched"))
	kubectl(ctx, "apply", "--filename", controlplane.CRDs())
	DeferCleanup(func(ctx context.Context) { kubectl(ctx, "delete", "creport", "bad-0", "--ignore-not-found") })

	Expect(succeeds(ctx, "top")).To(And(
		WithTransform(func(p printed) string { return p.out }, ContainSubstring("aws")),
		WithTransform(func(p printed) string { return p.errOut }, ContainSubstring("default/bad-0 cannot be read and is left out"))))
	set := start(ctx, "set buckets --rate-limit 5 --timeout 0")
	Eventually(set.out).Should(gbytes.Say("AFTER"))
	report(ctx, aws)
	Expect(set.ends(0).out).To(HaveSuffix("Enforced by 1 process.\n"))
})
