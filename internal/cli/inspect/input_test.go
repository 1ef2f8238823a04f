package inspect_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

const (
	loginPage   = "<!DOCTYPE html>\n<html><body><form>Sign in</form></body></html>"
	standbyLine = "leader_election_master_status{name=\"lease\"} 0\n"
)

func TestAPageReadsTheSameHoweverItWasSaved(t *testing.T) {
	o := running(short, failing, queue{name: "größe", workers: 1})
	want := succeeds(t, saveTwo(t, o)...)
	crlf := func(page string) string { return strings.ReplaceAll(page, "\n", "\r\n") }
	for name, saved := range map[string]func(string) string{
		"a browser, with no last newline": strings.TrimSpace,
		"CRLF":                            crlf,
		"UTF-8 with a BOM":                func(page string) string { return "\ufeff" + crlf(page) + "\r\n" },
		"PowerShell's UTF-16": func(page string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(page))
			return encoded
		},
		"padded lines":           func(page string) string { return strings.ReplaceAll(page, "\n", "  \n") },
		"grep, with no comments": func(page string) string { return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(page, "") },
		"with a time on each line": func(page string) string {
			return regexp.MustCompile(`(?m)\d$`).ReplaceAllString(page, "$0 1893456000000")
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(succeeds(t, save(t, saved(o.page(100)), saved(o.page(130)))...)).To(Equal(want))
		})
	}
}

func TestBadPagesGetAMessageThatNamesTheCause(t *testing.T) {
	o := running(short, well)
	restarted := operator{queues: o.queues, started: 120}
	twin := running(queue{name: "short", workers: 4, done: 1})
	noStart := func(page string) string { return strings.ReplaceAll(page, "process_start", "# ") }
	noComments := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(o.page(100), "")
	for want, pages := range map[string][]string{
		"1.txt: it has no workqueue_*":                   {"go_goroutines 5\n"},
		"2.txt: it has no workqueue_*":                   {o.page(100), ""},
		"it is a web page, such as a login page":         {loginPage},
		`line 1 is "Unauthorized"`:                       {"Unauthorized\n"},
		`line 1 is "HTTP/1.1 200 OK"`:                    {"HTTP/1.1 200 OK\r\n\r\n" + o.page(100)},
		"it is a standby":                                {standbyLine},
		"holds more than one page":                       {noComments + noComments},
		"are the same page":                              {o.page(100), o.page(100)},
		"the readings are in the wrong order":            {o.page(130), o.page(100)},
		"the operator restarted between the readings":    {o.page(100), restarted.page(10)},
		"the second of an older one":                     {restarted.page(10), o.page(130)},
		"some counters rose between them, and some fell": {o.page(100), twin.page(130)},
		"wrong order, or the operator restarted":         {noStart(o.page(100)), noStart(o.page(10))},
		"became the leader between the readings":         {o.page(100) + standbyLine, o.page(130)},
	} {
		t.Run(want, func(t *testing.T) {
			NewWithT(t).Expect(fails(t, save(t, pages...)...)).To(ContainSubstring(want))
		})
	}
}

func TestAClockThatMovesTheStartByASecondIsNoRestart(t *testing.T) {
	before, after := running(short), running(short)
	after.started = 1
	NewWithT(t).Expect(rowsOf(t, save(t, before.page(100), after.page(130)))[0].LimitedBy).To(Equal("workers"))
}

func TestAWarmStandbyIsNotSaidToBeWellOrBehind(t *testing.T) {
	o := operator{queues: []queue{{name: "warm", workers: 4, waiting: 500}}, more: standbyLine}
	NewWithT(t).Expect(succeeds(t, saveTwo(t, o)...)).To(HaveSuffix("\n\nThis is a standby, which does not hold the leader lease. Inspect the leader.\n"))
}

func TestTheTimeBetweenSavedPagesIsNeverGuessedSilently(t *testing.T) {
	g := NewWithT(t)
	flags := saveTwo(t, running(short))
	g.Expect(run(t, 0, nil, flags...).errOut).To(BeEmpty())
	g.Expect(run(t, 0, nil, flags[1:]...).errOut).To(ContainSubstring("right only if these are 30s apart; if not, give --duration"))
	g.Expect(fails(t, append(flags, "--duration=10s")...)).To(ContainSubstring("at least 30s apart"))
}

// endless counts what is read of a page that has no end.
type endless struct {
	read int
}

func (e *endless) Read(into []byte) (int, error) {
	e.read += len(into)
	return len(into), nil
}

func TestAPageOver256MiBIsRefusedWithoutBeingParsed(t *testing.T) {
	g := NewWithT(t)
	flags := save(t, "")
	g.Expect(os.Truncate("1.txt", 1<<40)).To(Succeed())
	g.Expect(fails(t, flags...)).To(ContainSubstring("over 256 MiB"))

	stdin := &endless{}
	g.Expect(run(t, 1, stdin, "-f", "-").errOut).To(ContainSubstring("over 256 MiB"))
	g.Expect(stdin.read).To(Equal(reading.MaxPage + 1))
}

func TestTheFixForALargePageKeepsEverySeriesThatIsRead(t *testing.T) {
	g := NewWithT(t)
	_, pattern, _ := strings.Cut(reading.ErrTooLarge.Error(), "'")
	pattern, _, _ = strings.Cut(pattern, "'")
	g.Expect(pattern).NotTo(BeEmpty())
	g.Expect(reading.Names()).To(HaveEach(MatchRegexp(pattern)))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAURLIsReadTwiceWithProgressAndWithoutItsPasswordShown(t *testing.T) {
	g := NewWithT(t)
	var readings atomic.Int32
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/metrics" {
			_, _ = io.WriteString(w, running(hung).page(100+float64(readings.Add(1))))
		}
	})
	result := run(t, 0, nil, "--duration=1s", "--url", strings.Replace(url, "//", "//ada:secret@", 1))
	g.Expect(readings.Load()).To(BeEquivalentTo(2))
	g.Expect(result.errOut).To(Equal("Took the first reading. The second follows in 1s.\n"))
	g.Expect(result.out).To(And(ContainSubstring("hung reconciles"), Not(ContainSubstring("secret"))))
}

func TestBadAnswersGetAMessageThatNamesTheCause(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	login := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, loginPage) }
	redirect := http.RedirectHandler("/login?state=1", http.StatusFound).ServeHTTP
	for _, c := range []struct {
		flag    string
		handler http.HandlerFunc
		want    string
	}{
		{"--url", status(401), `401 Unauthorized.*--token-file.*nonResourceURLs: \["/metrics"\]`},
		{"--url", status(403), `403 Forbidden.*nonResourceURLs: \["/metrics"\]`},
		{"--url", login, "login page"},
		{"--url", redirect, `redirects to \S+/login; if that is a login page`},
		{"--url", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "300000000") }, "over 256 MiB"},
		{"--url", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, standbyLine) }, "it is a standby"},
		{"--prometheus", status(401), "401 Unauthorized.*--token-file"},
		{"--prometheus", status(403), "403 Forbidden.*--token-file"},
		{"--prometheus", status(404), "give the address of Prometheus itself"},
		{"--prometheus", login, "login page"},
		{"--prometheus", redirect, "login page"},
	} {
		NewWithT(t).Expect(fails(t, c.flag, serve(t, c.handler))).To(MatchRegexp(c.want))
	}
}

func TestBadCommandLinesNameTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"":                             "give one of deploy/NAME",
		"pod/a -f a":                   "give one of deploy/NAME",
		"flux":                         "write deploy/NAME",
		"svc/flux":                     "write deploy/NAME",
		"deploy/":                      "lacks a name",
		"deploy/a -A":                  "give that with -n",
		"deploy/a":                     "check --kubeconfig",
		"deploy/a --token-file t":      "for a pod, give --service-account",
		"deploy/a --service-account a": "write NAMESPACE/NAME",
		"-f a --service-account a/b":   "--service-account serves deploy/NAME",
		"-f a -f b -f c":               "one page or two",
		"-f missing":                   "reading missing:",
		"-f a --at 2h":                 "--at needs --prometheus",
		"-f a --at 14:05":              "write a time with its zone",
		"-f a --duration 30":           "such as 30s",
		"-f a --duration 0s":           "from 1s to 24h",
		"--prometheus a --duration 2h": "1h at most",
		"--url operator:8080":          "write it as http://HOST:PORT",
	} {
		NewWithT(t).Expect(fails(t, strings.Fields(line)...)).To(ContainSubstring(want), line)
	}
}
