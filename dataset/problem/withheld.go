package problem

import (
	"regexp"
	"slices"
	"strings"
)

// answerName matches the usual names of fields that give an answer away, once they are written as "expected_state".
var answerName = regexp.MustCompile(`answer|solution|explanation|rationale|ground_?truth|答案|解答|解析|lösung|` +
	`(^|_)(expected|correct)(_|$)|^(gold|golden|reference)(_|$)|` +
	`^(label|target|output|response|completion|chosen|rejected|messages|reasoning|tests?|test_list|test_cases)$`)

var (
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	separator = regexp.MustCompile(`[ .-]+`)
)

func namesAnswer(name string) bool {
	words := separator.ReplaceAllString(wordStart.ReplaceAllString(name, "${1}_${2}"), "_")
	return answerName.MatchString(strings.ToLower(words))
}

// ColumnsWithoutGold returns the columns for a tool or a program, which may show the model whatever it is given.
// It leaves out the [Problem.GoldColumns], and fields at any depth whose names say that they hold an answer.
// It goes by names alone, so that a program finds the same columns in every row.
func (p Problem) ColumnsWithoutGold() Columns {
	kept := Columns{}
	if p.Benchmark != "" { // its columns are for its own grader
		return kept
	}
	for _, column := range p.Columns {
		if !slices.Contains(p.GoldColumns, column.Name) && !namesAnswer(column.Name) {
			kept = append(kept, Column{Name: column.Name, Value: withoutAnswers(column.Value)})
		}
	}
	return kept
}

func withoutAnswers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, field := range value {
			if !namesAnswer(name) {
				kept[name] = withoutAnswers(field)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutAnswers(item)
		}
		return kept
	}
	return value
}
