package python

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	tailBytes = 8 << 10
	tailLines = 15
)

// nanobind, which Triton uses, lists what it still holds as Python exits. That comes after the cause of a crash.
var leakReport = regexp.MustCompile(`^(nanobind: (leaked|this is likely)|` +
	` - leaked | - \.\.\. skipped remainder|See https://nanobind\.)`)

// A tail keeps the end of a child's log, for the error that the user sees.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *tail) whole() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

func (t *tail) String() string {
	lines := strings.FieldsFunc(t.whole(), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, leakReport.MatchString)
	if len(lines) == 0 {
		return "  (it logged nothing)"
	}
	return "  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}
