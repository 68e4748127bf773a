package dataset

import (
	"regexp"
	"slices"
	"strings"
)

var (
	titleFields = strings.Fields("title pagetitle caption")
	textFields  = strings.Fields("text content sentences contexts paragraphtext passagetext")
	// Retrieval sets mark the passages that hold the answer, and PubMedQA has its annotators' answers beside them.
	markFields = regexp.MustCompile(`^(issupporting|isselected|isgold|hasanswer|answers?|.*(required|free)pred)$`)
)

// render writes a value for a model to read: a list by lines, a table with bars, an object by its fields.
func render(value any) string {
	switch v := value.(type) {
	case []any:
		return renderList(v)
	case map[string]any:
		return renderObject(columnsOf(v))
	}
	return cellText(value)
}

func renderList(list []any) string {
	separator := "\n"
	var lines []string
	for _, item := range list {
		text := ""
		if cells, isRow := item.([]any); isRow {
			text = joinInline(cells, " | ")
		} else {
			text = render(item)
		}
		if strings.Contains(text, "\n") {
			separator = "\n\n"
		}
		if text != "" {
			lines = append(lines, text)
		}
	}
	return strings.Join(lines, separator)
}

func renderObject(fields Columns) string {
	fields = slices.DeleteFunc(fields, func(c Column) bool {
		return isEmpty(c.Value) || markFields.MatchString(plainName(c.Name))
	})
	title := findAny(fields, titleFields...)
	text := findAny(fields, textFields...)
	header, isTable := valueAt(fields, findAny(fields, "header", "headers", "columns")).([]any)
	if rows, hasRows := valueAt(fields, findAny(fields, "rows", "data")).([]any); isTable && hasRows {
		return renderList(slices.Concat([]any{fields.Get(title), header}, rows))
	}
	if records := transpose(fields); records != nil && text != "" {
		return renderList(records)
	}
	lines := []any{inline(fields.Get(title)), inline(fields.Get(text))}
	for _, field := range fields {
		if field.Name == title || field.Name == text {
			continue
		}
		if list, isList := field.Value.([]any); isList {
			lines = append(lines, field.Name+": "+joinInline(list, " | "))
		} else {
			lines = append(lines, field.Name+": "+inline(field.Value))
		}
	}
	return renderList(lines)
}

// transpose turns lists of one length into a list of objects, which is what the datasets library stores that way.
// It returns nil for any other object.
func transpose(fields Columns) (records []any) {
	for i, field := range fields {
		list, _ := field.Value.([]any)
		if len(list) == 0 || (i > 0 && len(list) != len(records)) {
			return nil
		}
		for at, item := range list {
			if i == 0 {
				records = append(records, map[string]any{})
			}
			records[at].(map[string]any)[field.Name] = item
		}
	}
	return records
}

// inline writes a value within a line.
func inline(value any) string {
	switch v := value.(type) {
	case []any:
		return joinInline(v, " ")
	case map[string]any:
		return jsonText(v)
	}
	return cellText(value)
}

func joinInline(list []any, separator string) string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = inline(item)
	}
	return strings.Join(texts, separator)
}
