package provider_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider"
	"github.com/sluice/sluice/contrib/crossplane/test/internal/testprovider/cloud"
	"github.com/sluice/sluice/internal/testrig/controlplane"
)

var _ = Describe("With the CLI client", func() {
	var (
		p      *provider
		plugin *testprovider.Plugin
		things *things
	)
	BeforeEach(func() {
		terraform := controlplane.Path("bin", "terraform")
		Expect(terraform).To(BeAnExistingFile(), "run hack/terraform.sh")
		// Upjet runs the first terraform on the path, in a workspace under the temporary folder.
		GinkgoT().Setenv("PATH", filepath.Dir(terraform))
		GinkgoT().Setenv("TMPDIR", shortTempDir())
		GinkgoT().Setenv("CHECKPOINT_DISABLE", "1")
		GinkgoT().Setenv("TF_CLI_CONFIG_FILE", os.DevNull)
		for _, logger := range []string{"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_HELPER_SCHEMA"} {
			GinkgoT().Setenv(logger, "off")
		}

		ctx, cancel := context.WithCancel(context.Background())
		DeferCleanup(cancel)
		p = &provider{}
		var err error
		plugin, err = testprovider.ServePlugin(ctx, &p.cloud)
		Expect(err).NotTo(HaveOccurred())
		p.scheduler = plugin
		things = p.start().reconcile(cliKind)
	})

	It("maxInFlightAsync is the peak of creates, updates and deletes", func() {
		names := numbered("thing", 5)
		p.limit("maxInFlightAsync: 2")
		for _, verb := range verbs {
			gate := p.holdCalls()
			things.askFor(verb, names...)
			Eventually(p.cloud.InFlight).Should(Equal(2))
			Eventually(things.that(waits)).Should(HaveLen(3))
			gate.open()
			things.await(verb, names...)
			Expect(namesOf(p.cloud.Calls(verb))).To(ConsistOf(names))
			Expect(cloud.Peak(p.cloud.Calls(verb))).To(Equal(2))
		}
		Expect(things.syncErrors()).To(BeEmpty())
		Eventually(p.permits).Should(BeZero())
	})

	It("a create that ends during a pause is not made again after a restart", func() {
		gate := p.holdCalls()
		things.create("thing")
		Eventually(p.cloud.InFlight).Should(Equal(1))
		p.limit("paused: true")
		gate.open()
		Eventually(p.permits).Should(BeZero())

		GinkgoT().Setenv("TMPDIR", shortTempDir()) // A new pod has no workspaces.
		expectOneItemAfterRestart(p, cliKind)
	})

	It("a failed call is shown and retried", func() {
		p.limit(oneSlot)
		p.fail(cloud.Create, "flaky", firstTimes(1, errCloud))
		things.create("flaky")
		things.await(cloud.Create, "flaky")
		Expect(things.syncErrors()).To(ContainElement(ContainSubstring(errCloud.Error())))
		Expect(p.cloud.Calls(cloud.Create)).To(HaveLen(2))
	})

	It("the slot is freed when Upjet's scheduler puts a create off without an error", func() {
		p.limit(oneSlot)
		plugin.RefuseStart.Store(2) // Observe's is the first.
		things.create("put-off")
		Eventually(things.that(hasCreateAnnotation)).Should(ConsistOf("put-off"))
		expectSlotFree(p, things)
	})
})

// shortTempDir leaves room in the plugin's socket path, which has a low limit.
func shortTempDir() string {
	dir, err := os.MkdirTemp("", "tf")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(os.RemoveAll, dir)
	return dir
}
