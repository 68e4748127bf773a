package display

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// isControl reports whether a character could move a terminal's cursor, command it, or reorder its text.
func isControl(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Plain replaces control characters, so that a model's or a file's text cannot drive the terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if isControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

var toSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// Line is [Plain] for a name or a cell, which must not begin another line or column.
func Line(text string) string { return toSpaces.Replace(Plain(text)) }

// Row joins cells with tabs, for a [text/tabwriter.Writer].
func Row(cells ...string) string {
	lines := make([]string, len(cells))
	for i, cell := range cells {
		lines[i] = Line(cell)
	}
	return strings.Join(lines, "\t")
}

// Escaping returns a writer that passes on no control character but the newline and the tab, and no invalid UTF-8.
// It writes each as JSON would, as in \u001b, so JSON keeps its meaning. Only a [Display]'s bar gets past it.
func Escaping(out io.Writer) io.Writer { return &escaper{out: out} }

type escaper struct {
	out io.Writer

	mu sync.Mutex
	// unfinished is the start of a character whose other bytes come with the next write.
	unfinished []byte
}

func (e *escaper) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := append(e.unfinished, p...)
	escaped := make([]byte, 0, len(rest))
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if isControl(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
		rest = rest[size:]
	}
	e.unfinished = rest
	if _, err := e.out.Write(escaped); err != nil {
		return 0, err
	}
	return len(p), nil
}

// unescaped returns the writer beneath any [Escaping] ones.
func unescaped(out io.Writer) io.Writer {
	if e, ok := out.(*escaper); ok {
		return unescaped(e.out)
	}
	return out
}
