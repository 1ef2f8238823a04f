package inspect_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// BenchmarkPages runs the whole command on two pages, in turns with only parsing them.
func BenchmarkPages(b *testing.B) {
	for _, controllers := range []int{500, 5000} {
		b.Run(fmt.Sprint(controllers), func(b *testing.B) {
			var o operator
			for i := range controllers {
				q := []queue{short, failing, hung, well, idle}[i%5]
				q.name = fmt.Sprintf("managed/kind%d.example.com", i)
				o.queues = append(o.queues, q)
			}
			pages := []string{o.page(100), o.page(130)}
			flags := save(b, pages...)
			var parsing, inspecting time.Duration
			for b.Loop() {
				began := time.Now()
				for _, page := range pages {
					parser := expfmt.NewTextParser(model.UTF8Validation)
					_, err := parser.TextToMetricFamilies(strings.NewReader(page))
					NewWithT(b).Expect(err).NotTo(HaveOccurred())
				}
				parsing += time.Since(began)
				began = time.Now()
				succeeds(b, flags...)
				inspecting += time.Since(began)
			}
			b.ReportMetric(float64(inspecting.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(inspecting.Seconds()/parsing.Seconds(), "x-parsing")
		})
	}
}
