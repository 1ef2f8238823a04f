package simcloud_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice/sluice/internal/testrig/simcloud"
)

type reply struct {
	Status           int
	Text, RetryAfter string
}

type fixture struct {
	*WithT
	*simcloud.Cloud
}

func start(t *testing.T) fixture {
	f := fixture{NewWithT(t), simcloud.Start()}
	f.SetDefaultEventuallyTimeout(time.Minute)
	t.Cleanup(f.Close)
	return f
}

// send returns the zero reply if the call is cut off.
func send(ctx context.Context, method, url, session string) reply {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	request.Header.Set("Session", session)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(text), response.Header.Get("Retry-After")}
}

func (f fixture) bucket(caller, account, name string) string {
	return f.URL(caller) + "/accounts/" + account + "/buckets/ns/" + name + "?generation=7"
}

// begin starts a write and returns once the service has let it in.
func (f fixture) begin(ctx context.Context, caller, account, name string) <-chan reply {
	before := f.async().Started
	done := make(chan reply, 1)
	go func() { done <- send(ctx, http.MethodPut, f.bucket(caller, account, name), "") }()
	f.Eventually(f.async).Should(HaveField("Started", before+1))
	return done
}

func (f fixture) async() simcloud.Count { return f.Stats(simcloud.Async).Count }

func TestABucketExistsFromItsPutToItsDelete(t *testing.T) {
	f := start(t)
	url := f.bucket("a/b c", "main", "x")
	f.Expect(send(t.Context(), http.MethodGet, url, "").Status).To(Equal(404))
	f.Expect(send(t.Context(), http.MethodPut, url, "")).To(Equal(reply{Status: 200, Text: "sim://main/ns/x"}))
	f.Expect(send(t.Context(), http.MethodGet, url, "").Status).To(Equal(200))
	f.Expect(f.Object("ns", "x")).To(Equal(simcloud.Object{Exists: true, Generation: 7, SyncCalls: 2, AsyncCalls: 1}))
	f.Expect(send(t.Context(), http.MethodDelete, url, "").Status).To(Equal(200))
	f.Expect(f.Objects()).To(Equal(map[string]simcloud.Object{"ns/x": {Generation: 7, SyncCalls: 2, AsyncCalls: 2}}))
	f.Expect(f.Stats(simcloud.Sync).ByCaller).To(Equal(map[string]simcloud.Count{"a/b c": {Peak: 1, Started: 2, Completed: 2}}))
}

func TestHeldCallsAreCountedByCallerAndAccount(t *testing.T) {
	f := start(t)
	f.Hold(simcloud.Async)
	first := f.begin(t.Context(), "p", "a", "x")
	f.begin(t.Context(), "p", "b", "y")
	f.begin(t.Context(), "q", "b", "z")
	one, two := simcloud.Count{InFlight: 1, Peak: 1, Started: 1}, simcloud.Count{InFlight: 2, Peak: 2, Started: 2}
	f.Expect(f.Stats(simcloud.Async)).To(Equal(simcloud.Stats{
		Count:     simcloud.Count{InFlight: 3, Peak: 3, Started: 3},
		ByCaller:  map[string]simcloud.Count{"p": two, "q": one},
		ByAccount: map[string]simcloud.Count{"a": one, "b": two},
	}))

	f.Expect(f.ReleaseOldest(simcloud.Async, 1)).To(Equal(1))
	f.Eventually(first).Should(Receive(HaveField("Status", 200)))
	f.ResetPeaks()
	f.Expect(f.async()).To(Equal(simcloud.Count{InFlight: 2, Started: 3, Completed: 1}))
	f.Expect(f.Stats(simcloud.Async).ByCaller["p"].Peak).To(BeZero())

	f.begin(t.Context(), "q", "b", "x")
	f.Release(simcloud.Async)
	f.Eventually(f.async).Should(Equal(simcloud.Count{Peak: 3, Started: 4, Completed: 4}))
}

func TestACallStopsCountingWhenItsCallerIsGone(t *testing.T) {
	for name, slowDown := range map[string]func(fixture){
		"held": func(f fixture) { f.Hold(simcloud.Async) },
		"slow": func(f fixture) { f.SetLatency(simcloud.Async, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			slowDown(f)
			ctx, hangUp := context.WithCancel(t.Context())
			f.begin(ctx, "p", "a", "x")
			hangUp()
			f.Eventually(f.async).Should(Equal(simcloud.Count{Peak: 1, Started: 1}))
			f.Expect(f.Object("ns", "x")).To(Equal(simcloud.Object{AsyncCalls: 1}))
			f.Expect(f.ReleaseOldest(simcloud.Async, 1)).To(BeZero())
		})
	}
}

func TestRefusalsAreCountedAndChangeNothing(t *testing.T) {
	f := start(t)
	put := func(name, session string) reply {
		return send(t.Context(), http.MethodPut, f.bucket("p", "a", name), session)
	}
	f.Hold(simcloud.Async)
	f.SetCapacity(simcloud.Async, 1, 1500*time.Millisecond)
	f.begin(t.Context(), "p", "a", "x")
	f.Expect(put("y", "")).To(And(HaveField("Status", 429), HaveField("RetryAfter", "2")))
	f.Expect(put("x", "").Status).To(Equal(409))
	f.Expect(f.Object("ns", "x").Overlaps).To(Equal(1))

	f.FailWith(simcloud.Async, 503)
	session := send(t.Context(), http.MethodPost, f.URL("p")+"/sessions", "").Text
	f.Expect(f.OpenSessions()).To(Equal(1))
	f.Expect(put("y", session).Status).To(Equal(503))
	send(t.Context(), http.MethodDelete, f.URL("p")+"/sessions/"+session, "")
	f.Expect(put("y", session).Status).To(Equal(401))

	f.Expect(f.async()).To(Equal(simcloud.Count{InFlight: 1, Peak: 1, Started: 1, Refused: 4}))
	f.Expect(f.Object("ns", "y")).To(BeZero())
}

func TestCloseCutsOffHeldCalls(t *testing.T) {
	f := start(t)
	f.Hold(simcloud.Async)
	done := f.begin(t.Context(), "p", "a", "x")
	f.Close()
	f.Eventually(done).Should(Receive(BeZero()))
}
