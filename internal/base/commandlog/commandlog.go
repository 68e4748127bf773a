// Package commandlog reads what one of rltool's commands writes to standard error, for another that runs it.
package commandlog

import (
	"strings"
	"sync"
)

const errorPrefix = "rltool: "

// A Log takes a command's standard error. Lines are progress until the error message begins.
type Log struct {
	OnProgress func(line string)

	mu sync.Mutex
	// unfinished is what has been written since the last newline.
	unfinished string
	errorText  string
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unfinished += string(p)
	for {
		line, rest, found := strings.Cut(l.unfinished, "\n")
		if !found {
			return len(p), nil
		}
		l.unfinished = rest
		if l.errorText != "" || strings.HasPrefix(line, errorPrefix) {
			l.errorText += line + "\n"
		} else {
			l.OnProgress(line)
		}
	}
}

// Failure returns the error message of a command that has ended, or "".
func (l *Log) Failure() string {
	return strings.TrimSpace(strings.TrimPrefix(l.errorText, errorPrefix))
}
