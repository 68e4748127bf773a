package dataset

import (
	"regexp"
	"slices"
	"strings"
)

// A template makes a question of a row's columns.
type template []piece

// A piece is plain text, or else the name of a column.
type piece struct{ text, column string }

var (
	// What has a quote or a colon is JSON, and what has no letter or digit is LaTeX or an ellipsis.
	columnInBraces = regexp.MustCompile(`^\{ *([\pL\pN_][^{}"':,=+^\\\n]*?) *\}`)
	latexWithN     = regexp.MustCompile(`^\\(neq|neg|nabla|not|notin|nmid|nu|newline)\b`)
)

// parseTemplate reads {column}, {{ and }} as braces, and a typed \n as a line break.
// Braces that name no column stay as they are, so \boxed{} and a JSON example need no escapes.
func parseTemplate(source string) (t template) {
	var text strings.Builder
	open := 0 // the plain braces that are yet to be closed, within which }} is two of them
	for source != "" {
		consumed, output := 1, source[:1]
		switch column := columnInBraces.FindStringSubmatch(source); {
		case strings.HasPrefix(source, "{{"), strings.HasPrefix(source, "}}") && open == 0:
			consumed = 2
		case column != nil:
			t = append(t, piece{text: text.String()}, piece{column: column[1]})
			text.Reset()
			consumed = len(column[0])
			output = ""
		case source[0] == '{':
			open++
		case source[0] == '}':
			open = max(0, open-1)
		case strings.HasPrefix(source, `\\n`):
			consumed, output = 3, `\n`
		case strings.HasPrefix(source, `\n`) && !latexWithN.MatchString(source):
			consumed, output = 2, "\n"
		}
		text.WriteString(output)
		source = source[consumed:]
	}
	return append(t, piece{text: text.String()})
}

func (t template) columns() (names []string) {
	for _, piece := range t {
		if piece.column != "" && !slices.Contains(names, piece.column) {
			names = append(names, piece.column)
		}
	}
	return names
}

// fill puts in the text of each column.
func (t template) fill(texts map[string]string) string {
	var question strings.Builder
	for _, piece := range t {
		question.WriteString(piece.text)
		question.WriteString(texts[piece.column])
	}
	return strings.TrimSpace(question.String())
}
