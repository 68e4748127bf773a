package reward

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/number"
)

// goldJSON reads a gold that is a JSON object or array.
// A flat array of numbers may be an interval, and is left as text.
func goldJSON(gold string) (any, bool) {
	if !hasAnyPrefix(gold, "{", "[") || !strings.ContainsAny(gold, `"{tfn`) && strings.Count(gold, "[") == 1 {
		return nil, false
	}
	return decodeJSON(gold)
}

func decodeJSON(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return value, json.Valid([]byte(text)) && decoder.Decode(&value) == nil
}

func (r reply) gradeJSON(gold any) Verdict {
	verdict, value := r.readJSON()
	verdict.Correct = value != nil && sameJSON(value, gold)
	return verdict
}

// readJSON finds the reply's last JSON object or array, whether or not it is in a fence.
// The value is nil if there is none, or if the reply denies it or offers another beside it.
func (r reply) readJSON() (Verdict, any) {
	var previous, last span
	var values [2]any
	for at := 0; at < len(r.text); at++ {
		if r.text[at] != '{' && r.text[at] != '[' {
			continue
		}
		end := bracketsEnd(r.text, at)
		if end == at { // what is inside a value that was cut off is not the answer
			break
		}
		if strings.HasSuffix(r.lower[:at], `\boxed`) && hasAnyPrefix(r.text[at+1:], "{", "[") {
			continue
		}
		if value, ok := decodeJSON(r.text[at:end]); ok && !isCitation(r.text[at:end]) {
			previous = last
			last = span{at, end}
			values = [2]any{values[1], value}
		}
		at = end - 1
	}
	if last.end == 0 {
		return Verdict{}, nil
	}
	gap := strings.ReplaceAll(r.lower[previous.end:last.start], "```json", "")
	if previous.end > 0 && (onlyConnects(gap) || offersAnother(gap)) && !sameJSON(values[0], values[1]) {
		return several(span{previous.start, last.end}), nil
	}
	rule := ruleConclusion
	for _, m := range r.marks {
		if m.start <= last.start && last.start <= m.end+1 { // a phrase's line may hold only the fence
			rule = m.rule
		}
	}
	verdict := r.asWritten(rule, last)
	if denied(beforeMarkup(r.lower[:last.start]), r.lower[last.end:]) {
		return verdict, nil
	}
	return verdict, values[1]
}

// isCitation knows the "[1]" of a footnote.
func isCitation(text string) bool { return text[0] == '[' && len(text) < 5 && hasDigit(text) }

// sameJSON ignores the order of keys, and how a number is written.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case json.Number:
		b, ok := b.(json.Number)
		x, readA := number.Parse(string(a), number.Point)
		y, readB := number.Parse(string(b), number.Point)
		return ok && (a == b || readA && readB && x.Cmp(y) == 0)
	}
	return a == b
}

// bracketsEnd returns the offset after the object or array that opens at start, or start if it is not closed.
func bracketsEnd(text string, start int) int {
	for i, depth := start, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := stringEnd(text, i)
			if end == i {
				return start
			}
			i = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return start
}

// stringEnd returns the offset after the string whose quote is at start, or start if it is not closed.
func stringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[start]:
			return i + 1
		}
	}
	return start
}
