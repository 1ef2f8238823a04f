// Package journal lets a test record what several goroutines do.
package journal

import (
	"slices"
	"strings"
	"sync"
)

// Journal is a list of lines that is safe for concurrent use. The zero value is empty.
type Journal struct {
	mu    sync.Mutex
	lines []string
}

// Add appends a line.
func (j *Journal) Add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

// All returns a copy of the lines.
func (j *Journal) All() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

// With returns the lines that contain the text.
func (j *Journal) With(text string) []string {
	return slices.DeleteFunc(j.All(), func(line string) bool { return !strings.Contains(line, text) })
}
