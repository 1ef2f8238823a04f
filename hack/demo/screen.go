package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const barWidth = 40

// screen prints text, and under it live bars. Where there is no terminal, it prints a plain line
// each second in their place.
type screen struct {
	out    io.Writer
	live   bool
	closed func() // called when the output has no reader

	mu       sync.Mutex
	bars     string        // those on the terminal now
	nextLine time.Duration // when a plain line is due
}

func newScreen(out *os.File, closed func()) *screen {
	return &screen{out: out, live: term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb", closed: closed}
}

func (s *screen) heading(text string) {
	if s.live {
		s.say("\n\x1b[1m%s\x1b[0m", text)
	} else {
		s.say("\n== %s", text)
	}
}

func (s *screen) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeLocked(fmt.Sprintf(format+"\n", args...), s.bars)
}

func (s *screen) show(reading sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reconciles, async := reading.reconciles, reading.async
	if s.live {
		// One cell is one call, until a limit outgrows the bar.
		scale := max(barWidth, reconciles.limit, reconciles.running, async.limit, async.running)
		s.writeLocked("", fmt.Sprintf("\n  reconciles  %s %s\n  async calls %s %s\n  waiting     %s %3d buckets\n",
			bar(reconciles, scale), reconciles, bar(async, scale), async,
			bar(gauge{running: reading.waiting}, max(reading.total, 1)), reading.waiting))
	} else if reading.at >= s.nextLine {
		s.nextLine = reading.at.Truncate(time.Second) + time.Second
		s.writeLocked(fmt.Sprintf("  %3ds  reconciles %-15s  async calls %-15s  waiting %3d\n",
			reading.at/time.Second, reconciles, async, reading.waiting), "")
	}
}

func (s *screen) hideBars() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeLocked("", "")
	s.nextLine = 0
}

// writeLocked replaces the bars on the terminal with the text and new bars.
func (s *screen) writeLocked(text, bars string) {
	if s.bars != "" {
		text = fmt.Sprintf("\r\x1b[%dA\x1b[J", strings.Count(s.bars, "\n")) + text
	}
	s.bars = bars
	if _, err := io.WriteString(s.out, text+bars); err != nil {
		s.closed()
	}
}

func (g gauge) String() string {
	limit := "any"
	if g.limit > 0 {
		limit = strconv.Itoa(g.limit)
	}
	return fmt.Sprintf("%3d, limit %s", g.running, limit)
}

// bar draws running work as solid cells, and the room left under the limit as shaded ones.
func bar(g gauge, scale int) string {
	cells := func(n int) int { return (n*barWidth + scale - 1) / scale }
	solid := cells(g.running)
	shaded := max(cells(g.limit)-solid, 0)
	return "\x1b[36m" + strings.Repeat("█", solid) + "\x1b[0m" + strings.Repeat("░", shaded) + strings.Repeat(" ", barWidth-solid-shaded)
}
