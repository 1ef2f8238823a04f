// Package monitoring_test checks config/monitoring with a real Prometheus and its promtool.
package monitoring_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice/sluice/internal/testrig/controlplane"
	"github.com/sluice/sluice/internal/testrig/prometheus"
	"github.com/sluice/sluice/internal/testrig/simcloud"
	"github.com/sluice/sluice/internal/testrig/stack"
)

const scrapeConfig = `scrape_configs:
- {job_name: buckets, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}
`

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Monitoring")
}

func read(elements ...string) []byte {
	GinkgoHelper()
	text, err := os.ReadFile(controlplane.Path(elements...))
	Expect(err).NotTo(HaveOccurred())
	return text
}

// startPrometheus scrapes one address until the specs end.
func startPrometheus(ctx SpecContext, target string) prometheusv1.API {
	GinkgoHelper()
	server, err := prometheus.Start(ctx, fmt.Sprintf(scrapeConfig, target))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	client, err := api.NewClient(api.Config{Address: server.URL})
	Expect(err).NotTo(HaveOccurred())
	return prometheusv1.NewAPI(client)
}

var _ = It("fires each alert when it should, and only then", func(ctx SpecContext) {
	programs, err := prometheus.Programs(ctx)
	Expect(err).NotTo(HaveOccurred())
	output, err := exec.Command(filepath.Join(programs, "promtool"), "test", "rules", "testdata/alerts_test.yaml").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
})

var _ = Describe("With Prometheus scraping the example under load", Ordered, ContinueOnFailure, func() {
	var (
		server  prometheusv1.API
		example *stack.Process
	)

	BeforeAll(func(ctx SpecContext) {
		cluster, err := stack.Start(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Stop)
		cloud := simcloud.Start()
		DeferCleanup(cloud.Close)
		cloud.SetLatency(simcloud.Async, 3*time.Second)

		Expect(cluster.Apply(ctx, string(read("test", "e2e", "monitoring", "testdata", "policy.yaml")))).To(ContainSubstring("created"))
		example, err = cluster.StartExample(ctx, stack.Example{Name: "buckets", CloudURL: cloud.URL("buckets")})
		Expect(err).NotTo(HaveOccurred())
		server = startPrometheus(ctx, example.MetricsAddress)

		// One at a time, these keep the budget full for ten minutes.
		bucket := "---\n{apiVersion: storage.example.com/v1, kind: Bucket, metadata: {generateName: b-}}\n"
		Expect(cluster.Kubectl(ctx, strings.Repeat(bucket, 200), "create", "--validate=false", "-f", "-")).To(ContainSubstring("created"))
	})

	expectData := func(ctx SpecContext, query string) {
		GinkgoHelper()
		By(query)
		Eventually(func(g Gomega) {
			result, _, err := server.Query(ctx, query, time.Now())
			g.Expect(err).NotTo(HaveOccurred())
			// This also rules out NaN.
			g.Expect(result.(model.Vector)).To(ContainElement(HaveField("Value", BeNumerically(">=", 0))))
		}).Should(Succeed())
	}

	It("has data for every query of the dashboard", func(ctx SpecContext) {
		var dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct{ Targets []struct{ Expr string } }
		}
		Expect(json.Unmarshal(read("config", "monitoring", "dashboard.json"), &dashboard)).To(Succeed())
		variables := strings.NewReplacer("$operator", "buckets", "$controller", "bucket", "$__rate_interval", "1m")

		Expect(dashboard.Panels).NotTo(BeEmpty())
		for _, panel := range dashboard.Panels {
			Expect(panel.Targets).NotTo(BeEmpty())
			for _, target := range panel.Targets {
				expectData(ctx, variables.Replace(target.Expr))
			}
		}
		labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				expectData(ctx, labelValues.ReplaceAllString(variables.Replace(variable.Query), `count by ($2) ($1) unless on ($2) vector(0)`))
			}
		}
	})

	It("has the series that each alert watches", func(ctx SpecContext) {
		var file struct {
			Groups []struct{ Rules []struct{ Expr string } }
		}
		Expect(yaml.Unmarshal(read("config", "monitoring", "alerts.yaml"), &file)).To(Succeed())
		Expect(file.Groups[0].Rules).NotTo(BeEmpty())
		for _, rule := range file.Groups[0].Rules {
			expectData(ctx, regexp.MustCompile(`(>|==) 0$`).ReplaceAllString(rule.Expr, ""))
		}
	})

	It("exports exactly the metrics that the manual lists", func(ctx SpecContext) {
		names := func(pattern, text string) (names []string) {
			for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
				names = append(names, match[1])
			}
			return names
		}
		documented := names("(?m)^\\| `(sluice_\\w+)`", string(read("docs", "reference", "metrics.md")))
		Expect(documented).NotTo(BeEmpty())
		Eventually(func() ([]string, error) {
			page, err := example.Metrics(ctx)
			return names(`# TYPE (sluice_\w+)`, page), err
		}).Should(ConsistOf(documented))
	})
})
