package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/host/apimeter"
	"github.com/sluice/sluice/internal/limiter"
	"github.com/sluice/sluice/internal/limiter/recent"
	"github.com/sluice/sluice/internal/limiter/waits"
	"github.com/sluice/sluice/internal/policy"
)

// DebugPath is where a host serves DebugPage.
const DebugPath = "/debug/sluice"

// DebugPage returns the page that says why an object waits.
func (a *Agent) DebugPage() http.Handler { return debugPage{a} }

// explanations say what a reason means.
var explanations = [waits.Reasons]string{
	waits.Startup:      "the controller waits for its caches or for the first list of policies",
	waits.Shutdown:     "the manager is stopping",
	waits.Paused:       "it is paused",
	waits.Concurrency:  "every reconcile slot is taken",
	waits.Adaptive:     "the limit was lowered after throttling",
	waits.RateLimit:    "the rate limit has no token left",
	waits.RetryRate:    "it failed, and the rate for retries has no token left",
	waits.Budget:       "a budget is used up",
	waits.Throttled:    "a service has asked its tenant to wait",
	waits.AsyncSlot:    "every async slot is taken",
	waits.Backoff:      "it failed, and will be retried",
	waits.Busy:         "something was busy, and it will be retried quietly",
	waits.SpecChange:   "it failed, and only an edit of its spec ends the wait early",
	waits.Debounce:     "its events have not gone quiet",
	waits.MinInterval:  "its last start was too recent",
	waits.Scheduled:    "its reconciler asked for a later run",
	waits.OwnReconcile: "it runs again when the present run ends",
}

// debugPage answers "why is this object not being reconciled?" in plain text. Names are quoted, so
// that none can be taken for markup or a terminal's control sequence.
type debugPage struct{ agent *Agent }

func (d debugPage) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	controller := query.Get("controller")
	object := types.NamespacedName{Namespace: query.Get("namespace"), Name: query.Get("name")}

	var page textPage
	for _, m := range d.agent.currentMembers() {
		if controller != "" && controller != m.identity.Name {
			continue
		}
		page.line("Controller %q, kind %s", m.identity.Name, m.identity.Kind.GroupKind())
		switch {
		case m.controller.Queue() == nil:
			page.line("  It has not started. This replica may be a standby.")
		case object.Name == "":
			page.describeController(&m)
		default:
			page.describeObject(&m, object)
		}
		page.line("")
	}
	if page.Len() == 0 && controller != "" {
		http.Error(w, fmt.Sprintf("No governed controller is named %q. Leave controller out to see them all.", controller), http.StatusNotFound)
		return
	}
	if object.Name == "" {
		page.line("To ask about one object, add ?namespace=NAMESPACE&name=NAME.")
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write([]byte(page.String()))
}

// textPage is the debug page as it is written.
type textPage struct{ strings.Builder }

func (t *textPage) line(format string, args ...any) {
	fmt.Fprintf(&t.Builder, format+"\n", args...)
}

func (t *textPage) describeController(m *member) {
	for _, value := range policy.Values(&m.plan.resolution.Limits) {
		t.line("  %s", m.describeSetting(value))
	}
	load := m.load()
	t.line("  Running: %d reconciles, %d async calls", load.Running, load.Calls)
	for _, keys := range m.waiting(&load) {
		t.line("  Waiting: %d for %s", keys.Count, strings.TrimSpace(string(keys.Reason)+" "+keys.Budget))
	}
	t.describeFigures(&load, m.controller.APIMeter().Recent())
}

func (t *textPage) describeFigures(load *limiter.Load, requests apimeter.Recent) {
	ended := func(work string, totals recent.Totals) {
		if totals.Count() > 0 {
			t.line("  %s in the last %s: %d succeeded and %d failed, in a mean time of %s",
				work, totals.Span.Round(time.Second), totals.Succeeded, totals.Failed, totals.Mean().Round(time.Microsecond))
		}
	}
	ended("Reconciles", load.RecentReconciles)
	ended("Async calls", load.RecentCalls)
	if requests.Requests > 0 {
		t.line("  API requests in the last %s: %d, which waited %s in all for a limit in the client",
			requests.Span.Round(time.Second), requests.Requests, requests.Waited.Round(time.Millisecond))
	}
	longest := func(state string, key limiter.KeyAge) {
		if key.Key != "" {
			t.line("  Longest %s: %q, for %s", state, keyAge(key).Key, key.Age.Round(time.Millisecond))
		}
	}
	longest("waiting", load.LongestWaiting)
	longest("running", load.LongestRunning)
}

func (t *textPage) describeObject(m *member, object types.NamespacedName) {
	status, known := m.controller.Explain(object)
	if !status.RunningSince.IsZero() {
		t.line("  It has been reconciling for %s.", time.Since(status.RunningSince).Round(time.Millisecond))
	}
	if status.Waiting {
		t.describeWait(m, &status)
	} else if status.RunningSince.IsZero() {
		t.line("  %q is not queued: no event has arrived since its last reconcile, or a predicate dropped it.", object.String())
	}
	if !known {
		return
	}
	if status.Tenant != "" {
		t.line("  Its tenant is %q.", status.Tenant)
	}
	if status.Failures > 0 {
		t.line("  Failed reconciles in a row: %d.", status.Failures)
	}
	for _, call := range status.Calls {
		t.line("  Async call %q: %s, after %d failures.", cmp.Or(call.Name, "(permit)"), call.State, call.Failures)
	}
}

func (t *textPage) describeWait(m *member, status *limiter.KeyStatus) {
	reason := reportedReason(status.Reason)
	t.line("  It waits (%s): %s.", reason, explanations[status.Reason])
	if !status.Until.IsZero() {
		t.line("  It is due in %s.", time.Until(status.Until).Round(time.Millisecond))
	}
	if status.Reason == waits.Budget {
		t.line("  The budget is from %s.", describeSource(m.plan.budgetPolicy(status.Source)))
	} else if status.Source != "" {
		t.line("  The pause is from %s, which selects it.", describeSource(status.Source))
		return
	}
	for _, value := range policy.Values(&m.plan.resolution.Limits) {
		if value.Setting == policy.SettingBehind(reason) {
			t.line("  %s", m.describeSetting(value))
		}
	}
}

func (m *member) describeSetting(value policy.Value) string {
	source := ""
	for _, decision := range m.plan.resolution.Decisions {
		if decision.Setting == value.Setting && !decision.Unset {
			source = decision.Winner.Name
		}
	}
	return fmt.Sprintf("%s: %s, from %s", value.Setting, value.Text, describeSource(source))
}

func describeSource(policyName string) string {
	if policyName == "" {
		return "the code"
	}
	return fmt.Sprintf("the policy %q", policyName)
}
