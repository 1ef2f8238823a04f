package source

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sluice/sluice/internal/cli/inspect/reading"
)

// Files reads one saved page, or two that were saved a duration apart. The path - is stdin.
func Files(paths []string, stdin io.Reader, duration time.Duration) (Process, error) {
	var pages []*reading.Reading
	for _, path := range paths {
		page, err := readFile(path, stdin)
		if err != nil {
			return Process{}, fmt.Errorf("reading %s: %w", path, err)
		}
		pages = append(pages, page)
	}
	if len(pages) == 1 {
		return Process{Name: paths[0], Interval: reading.Interval{After: pages[0]}}, nil
	}
	before, after := pages[0], pages[1]
	if after.SameAs(before) {
		return Process{}, fmt.Errorf("%s and %s are the same page; save the second a while after the first, or give only one", paths[0], paths[1])
	}
	if err := after.Follows(before); err != nil {
		return Process{}, fmt.Errorf("comparing %s with %s: %w; give two pages of one process, the older first", paths[0], paths[1], err)
	}
	interval := reading.Interval{Before: before, After: after, Span: duration}
	// Pages that are saved by hand are never the exact duration apart.
	if shortest := interval.ShortestSpan(); shortest > duration+duration/4+time.Second {
		return Process{}, fmt.Errorf("%s and %s are at least %s apart, by the work that was done between them; give the time between them with --duration",
			paths[0], paths[1], shortest)
	}
	return Process{Name: paths[1], Interval: interval}, nil
}

func readFile(path string, stdin io.Reader) (*reading.Reading, error) {
	if path == "-" {
		return parseUsable(stdin, -1)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return parseUsable(file, info.Size())
}

func parseUsable(page io.Reader, size int64) (*reading.Reading, error) {
	r, err := reading.Parse(page, size)
	if err != nil {
		return nil, err
	}
	return r, usable(r)
}
