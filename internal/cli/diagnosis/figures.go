package diagnosis

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sluice/sluice/api/v1alpha1"
)

// Figures are a report's recent work as rates, and its oldest keys, as the commands print them. They
// are all absent for an idle controller.
type Figures struct {
	Reconciles     Work     `json:"recentReconciles,omitzero"`
	Retries        Work     `json:"recentRetries,omitzero"`
	NotReady       Work     `json:"recentNotReady,omitzero"`
	Async          Work     `json:"recentAsync,omitzero"`
	API            Requests `json:"recentAPIRequests,omitzero"`
	Hung           int32    `json:"hung,omitempty"`
	LongestWaiting Key      `json:"longestWaiting,omitzero"`
	LongestRunning Key      `json:"longestRunning,omitzero"`
}

// Work is the reconciles or the async calls that ended lately.
type Work struct {
	Done   Rate    `json:"donePerSecond"`
	Errors Rate    `json:"errorsPerSecond"`
	Mean   Seconds `json:"meanSeconds"`
	Span   Seconds `json:"spanSeconds"`
}

// Requests are the Kubernetes API requests that were made lately.
type Requests struct {
	Rate Rate `json:"perSecond"`
	// MeanWait is for a limit in the client, not for the API server.
	MeanWait Seconds `json:"meanWaitSeconds"`
}

// Key is a key that waits or runs.
type Key struct {
	Key string  `json:"key"`
	Age Seconds `json:"ageSeconds"`
}

// FiguresOf turns a report's counts into rates.
func FiguresOf(load *v1alpha1.Load) Figures {
	requests := load.Recent.APIRequests
	return Figures{
		Reconciles:     workOf(load.Recent.Reconciles),
		Retries:        workOf(load.Recent.Retries),
		NotReady:       workOf(load.Recent.NotReady),
		Async:          workOf(load.Recent.Async),
		API:            Requests{rateOf(requests.Count, requests.SpanMilliseconds), SecondsOf(requests.WaitedMilliseconds) / Seconds(max(requests.Count, 1))},
		Hung:           load.Hung,
		LongestWaiting: Key{load.LongestWaiting.Key, SecondsOf(load.LongestWaiting.AgeMilliseconds)},
		LongestRunning: Key{load.LongestRunning.Key, SecondsOf(load.LongestRunning.AgeMilliseconds)},
	}
}

// Measured is false where there are no figures at all.
func (f *Figures) Measured() bool {
	return *f != Figures{}
}

// Rows spells the figures that there are, each as a label and a text.
func (f *Figures) Rows() [][]string {
	var rows [][]string
	add := func(present bool, label string, text fmt.Stringer) {
		if present {
			rows = append(rows, []string{label, text.String()})
		}
	}
	add(f.Reconciles != Work{}, "Reconciles:", f.Reconciles)
	add(f.Retries != Work{}, "Of these, retries:", f.Retries)
	add(f.NotReady != Work{}, "Of these, not ready:", f.NotReady)
	add(f.Async != Work{}, "Async calls:", f.Async)
	add(f.API != Requests{}, "API requests:", f.API)
	add(f.LongestWaiting != Key{}, "Longest waiting:", f.LongestWaiting)
	add(f.LongestRunning != Key{}, "Longest running:", f.LongestRunning)
	return rows
}

func workOf(totals v1alpha1.WorkTotals) Work {
	return Work{
		Done:   rateOf(totals.Succeeded, totals.SpanMilliseconds),
		Errors: rateOf(totals.Failed, totals.SpanMilliseconds),
		Mean:   SecondsOf(totals.MeanMilliseconds),
		Span:   SecondsOf(totals.SpanMilliseconds),
	}
}

func (w Work) String() string {
	return fmt.Sprintf("%s/s done, %s/s failed, %s each, over the last %s", w.Done, w.Errors, w.Mean, w.Span)
}

func (r Requests) String() string {
	return fmt.Sprintf("%s/s, each after a wait of %s in the client", r.Rate, r.MeanWait)
}

func (k Key) String() string {
	if k.Key == "" {
		return "for " + k.Age.String()
	}
	return fmt.Sprintf("%s, for %s", k.Key, k.Age)
}

// Rate is a count for each second.
type Rate float64

// rateOf takes the span as a second at least. One reconcile in the millisecond after a change of
// limits is not a thousand a second.
func rateOf(count int32, span v1alpha1.Milliseconds) Rate {
	return Rate(count) / Rate(max(SecondsOf(span), 1))
}

// String keeps two digits, or all those before the point.
func (r Rate) String() string {
	if r >= 10 {
		return strconv.FormatFloat(float64(r), 'f', 0, 64)
	}
	return strconv.FormatFloat(float64(r), 'g', 2, 64)
}

// Seconds is a length of time.
type Seconds float64

// SecondsOf converts a time in a report.
func SecondsOf(ms v1alpha1.Milliseconds) Seconds {
	return Seconds(ms) / 1000
}

func (s Seconds) String() string {
	switch {
	case s < 0.001:
		return "<1ms"
	case s < 1:
		return s.duration().Round(time.Millisecond).String()
	case s < 10:
		return s.duration().Round(time.Second / 10).String()
	}
	return duration.HumanDuration(s.duration())
}

func (s Seconds) duration() time.Duration {
	return time.Duration(math.Round(float64(s) * float64(time.Second)))
}
