package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	"github.com/prometheus/common/model"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

// lookBack is added to the duration, so that it holds two scrapes at any interval that Prometheus works with.
const lookBack = 5 * time.Minute

// Query says which readings to take from Prometheus.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// At is the end of the duration. If it is zero, Prometheus's own clock gives it.
	At       time.Time
	Duration time.Duration
}

// Prometheus reads every operator that a Prometheus scrapes. It takes the scrapes themselves, and
// no rate(), so its figures are those that the pages would have given.
func Prometheus(ctx context.Context, server Server, query Query, observer Observer) ([]Process, error) {
	address, client, err := server.connect()
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	client.Transport = apiOnly{client.Transport}
	apiClient, err := api.NewClient(api.Config{Address: address.String(), Client: client})
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	targets, err := query.run(ctx, apiClient, observer)
	switch {
	case isRefusal(err):
		return nil, fmt.Errorf("querying %s: %w; give --token-file with a token that may query it", address.Redacted(), withoutAddress(err))
	case err != nil:
		return nil, fmt.Errorf("querying %s: %w", address.Redacted(), withTLSFix(withoutAddress(err)))
	}

	var processes []Process
	for _, target := range slices.SortedFunc(maps.Keys(targets), target.compare) {
		if process := target.process(targets[target], query.Duration, observer); usable(process.After) == nil {
			processes = append(processes, process)
		}
	}
	if len(processes) == 0 {
		return nil, fmt.Errorf("%s has no workqueue_* or controller_runtime_* series%s; check that it scrapes the operators", address.Redacted(), query.scope())
	}
	return processes, nil
}

func (q Query) scope() string {
	var scope string
	if q.Namespace != "" {
		scope += fmt.Sprintf(" with the label namespace=%q", q.Namespace)
	}
	if !q.At.IsZero() {
		scope += " at " + q.At.Format(time.RFC3339)
	}
	return scope
}

// selector matches the series that have these names.
func (q Query) selector(names ...string) string {
	matchers := "__name__=~" + strconv.Quote(strings.Join(names, "|"))
	if q.Namespace != "" {
		matchers += ",namespace=" + strconv.Quote(q.Namespace)
	}
	return "{" + matchers + "}"
}

// run returns the scrapes of each target that had controllers at the time.
func (q Query) run(ctx context.Context, prometheus api.Client, observer Observer) (map[target]scrapes, error) {
	// Only an instant query leaves out the targets that have gone.
	present := q.selector("workqueue_depth", "workqueue_adds_total", "controller_runtime_reconcile_total")
	live, err := ask[model.Vector](ctx, prometheus, fmt.Sprintf("count by (%s) (%s)", targetLabels, present), q.At, observer)
	if err != nil || len(live) == 0 {
		return nil, err
	}
	targets := map[target]scrapes{}
	for _, sample := range live {
		targets[targetOf(sample.Metric)] = scrapes{}
	}

	names := reading.Names()
	for _, name := range reading.Names() {
		// A native histogram is one series, which holds its own sum and count.
		if histogram, ok := strings.CutSuffix(name, "_sum"); ok {
			names = append(names, histogram)
		}
	}
	history := fmt.Sprintf("%s[%s]", q.selector(names...), model.Duration(q.Duration+lookBack))
	streams, err := ask[model.Matrix](ctx, prometheus, history, live[0].Timestamp.Time(), observer)
	if err != nil {
		return nil, err
	}
	for _, stream := range streams {
		if all, ok := targets[targetOf(stream.Metric)]; ok {
			all.add(stream)
		}
	}
	maps.DeleteFunc(targets, func(_ target, all scrapes) bool { return len(all) == 0 })
	return targets, nil
}

// answer is what Prometheus's API returns for a query whose result is a T.
type answer[T model.Value] struct {
	Status   string   `json:"status"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	Data     struct {
		Result T `json:"result"`
	} `json:"data"`
}

// ask does without the client's typed Query, whose signature differs between the supported versions.
func ask[T model.Value](ctx context.Context, prometheus api.Client, query string, at time.Time, observer Observer) (T, error) {
	var none T
	arguments := url.Values{"query": {query}}
	if !at.IsZero() {
		arguments.Set("time", at.Format(time.RFC3339Nano))
	}
	address := prometheus.URL("/api/v1/query", nil)
	address.RawQuery = arguments.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return none, err
	}
	response, body, err := prometheus.Do(ctx, request) //nolint:bodyclose // Do has read and closed it.
	if err != nil {
		return none, err
	}
	var got answer[T]
	if err := json.Unmarshal(body, &got); err != nil {
		return none, fmt.Errorf("it answered %s, and not as Prometheus does: %w", response.Status, err)
	}
	if got.Status != "success" {
		return none, fmt.Errorf("it answered %s: %s", response.Status, got.Error)
	}
	for _, warning := range got.Warnings {
		observer.Warn("Prometheus says: %s", warning)
	}
	return got.Data.Result, nil
}

// apiOnly names the answers that are not from Prometheus's API, which its client would only call bad.
type apiOnly struct {
	next http.RoundTripper
}

func (t apiOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch code := response.StatusCode; {
	case code/100 == 3, code == http.StatusUnauthorized, code == http.StatusForbidden:
		err = newStatusError(response)
	case code == http.StatusNotFound:
		err = errors.New("it has no /api/v1/query; give the address of Prometheus itself, or use --url for a page of metrics")
	case code == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		err = errors.New("it answered with a web page, such as a login page; use an address that takes a token or needs none")
	default:
		return response, nil
	}
	_ = response.Body.Close() // It was only read.
	return nil, err
}
