package fleet

import (
	"regexp"
	"strings"
	"sync"
)

var exceptionLine = regexp.MustCompile(`(?m)\b[\w.]*(?:Error|Exception): .*`)

// A causeLog finds why an engine has ended. vLLM's log ends with a long traceback from another process than the one
// that failed, so the end alone says nothing.
type causeLog struct {
	mu    sync.Mutex
	cause string
}

func (c *causeLog) Write(output []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range exceptionLine.FindAllString(string(output), -1) {
		if !strings.Contains(line, "See root cause above") {
			c.cause = line
		}
	}
	return len(output), nil
}

// String returns the last exception that was logged, or "".
func (c *causeLog) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}
