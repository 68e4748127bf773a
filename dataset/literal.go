package dataset

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	fastjson "github.com/segmentio/encoding/json"
)

// parseCell returns the list or the object that a cell spells out, or else the value as it is.
// A CSV file has JSON there, or what pandas prints: ['a', 'b'], or from NumPy ['a' 'b'] and array(['a'], dtype=object).
func parseCell(value any) any {
	text, _ := value.(string)
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{") {
		return value
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxSpelledBrackets {
		return value
	}
	var parsed any
	if rest, err := fastjson.Parse([]byte(text), &parsed, fastjson.UseNumber); err == nil && len(rest) == 0 {
		return parsed
	}
	python := pythonParser{rest: text}
	parsed = python.value()
	if python.failed || python.rest != "" {
		return value
	}
	return parsed
}

// This bounds the depth of a spelled-out value.
const maxSpelledBrackets = 10_000

// A pythonParser reads a Python literal. rest is the text that is still unread.
type pythonParser struct {
	rest   string
	failed bool
}

var (
	pythonString = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	pythonNumber = regexp.MustCompile(`^-?\d+(\.\d*)?`)
	arrayEnd     = regexp.MustCompile(`^(,\s*dtype=[^)]*)?\)`)
)

// take passes over separators, and then over the token if that is next.
func (l *pythonParser) take(token string) (found bool) {
	l.rest, found = strings.CutPrefix(strings.TrimLeft(l.rest, ", \r\n"), token)
	return found
}

func (l *pythonParser) match(pattern *regexp.Regexp) string {
	found := pattern.FindString(l.rest)
	l.rest = l.rest[len(found):]
	if found == "" {
		l.failed = true
	}
	return found
}

func (l *pythonParser) value() any {
	switch {
	case l.take("["):
		list := []any{}
		for !l.failed && !l.take("]") {
			list = append(list, l.value())
		}
		return list
	case l.take("{"):
		object := map[string]any{}
		for !l.failed && !l.take("}") {
			name := cellText(l.value())
			l.failed = l.failed || !l.take(":")
			object[name] = l.value()
		}
		return object
	case strings.HasPrefix(l.rest, "array(["):
		l.take("array(")
		list := l.value()
		l.match(arrayEnd)
		return list
	case l.take("None"):
		return nil
	case l.take("True"):
		return true
	case l.take("False"):
		return false
	case strings.HasPrefix(l.rest, "'"), strings.HasPrefix(l.rest, `"`):
		return unquote(l.match(pythonString))
	}
	return json.Number(strings.TrimSuffix(l.match(pythonNumber), "."))
}

// unquote keeps a backslash that begins no escape, as Python does.
func unquote(quoted string) string {
	if quoted == "" {
		return ""
	}
	var text strings.Builder
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, quoted[0])
		if err != nil {
			r = rune(rest[0])
			tail = rest[1:]
		}
		text.WriteRune(r)
		rest = tail
	}
	return text.String()
}
