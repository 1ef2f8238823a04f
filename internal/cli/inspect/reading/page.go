package reading

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxPage is the size of the largest page that is read, in bytes.
const MaxPage = 256 << 20

// ErrTooLarge is the error for a page over MaxPage.
var ErrTooLarge = errors.New(`it is over 256 MiB; pass it through ` +
	`grep -E '^(workqueue|controller_runtime|rest_client|leader_election|process|go_memstats|sluice)_', and give that with -f`)

// Parse reads a page in Prometheus's text format. size is its length in bytes, or negative if that is unknown.
func Parse(page io.Reader, size int64) (*Reading, error) {
	if size > MaxPage {
		return nil, ErrTooLarge
	}
	raw, err := io.ReadAll(io.LimitReader(page, MaxPage+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxPage {
		return nil, ErrTooLarge
	}
	text, err := Text(raw)
	if err != nil {
		return nil, err
	}
	text = withPlainLineEnds(text)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, notMetrics(text, err)
	}
	r := New()
	for _, family := range families {
		r.addFamily(family)
	}
	if r.repeated != "" {
		return nil, fmt.Errorf("it has %s twice for one controller, so it holds more than one page; give each page of one process apart", r.repeated)
	}
	return r, nil
}

// Text decodes a file that a user has saved. PowerShell writes UTF-16.
func Text(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// withPlainLineEnds ends each line with a bare newline, which is all that the parser takes.
func withPlainLineEnds(text []byte) []byte {
	plain := make([]byte, 0, len(text)+1)
	for line := range bytes.Lines(text) {
		plain = append(plain, bytes.TrimRight(line, " \t\r\n")...)
		plain = append(plain, '\n')
	}
	return plain
}

// notMetrics shows what stands in place of the metrics, which is often a server's refusal.
func notMetrics(text []byte, err error) error {
	if strings.HasPrefix(http.DetectContentType(text), "text/html") {
		return errors.New("it is a web page, such as a login page, and not metrics; use the operator's own /metrics, as plain text")
	}
	var syntax expfmt.ParseError
	if !errors.As(err, &syntax) {
		return err
	}
	var culprit []byte
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if number == syntax.Line {
			culprit = bytes.TrimSpace(line)
			break
		}
	}
	return fmt.Errorf("it is not a page of Prometheus metrics: line %d is %.100q (%.100s); use the whole body of one answer from /metrics, and nothing else",
		syntax.Line, culprit, syntax.Msg)
}

func (r *Reading) addFamily(family *dto.MetricFamily) {
	name := family.GetName()
	for _, metric := range family.GetMetric() {
		label := func(wanted string) string {
			for _, pair := range metric.GetLabel() {
				if pair.GetName() == wanted {
					return pair.GetValue()
				}
			}
			return ""
		}
		switch {
		case metric.Counter != nil:
			r.Add(name, label, metric.Counter.GetValue())
		case metric.Gauge != nil:
			r.Add(name, label, metric.Gauge.GetValue())
		case metric.Untyped != nil:
			r.Add(name, label, metric.Untyped.GetValue())
		// A page that was cut short may end in a histogram that has no totals yet.
		case metric.Histogram != nil && metric.Histogram.SampleCount != nil:
			r.Add(name+"_count", label, float64(metric.Histogram.GetSampleCount()))
			r.Add(name+"_sum", label, metric.Histogram.GetSampleSum())
		}
	}
}
