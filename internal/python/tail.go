package python

import (
	"strings"
	"sync"
)

const (
	tailBytes = 8 << 10
	tailLines = 15
)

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
	if len(lines) == 0 {
		return "  (it logged nothing)"
	}
	return "  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}
