package dataset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// plainName normalises a column's name, so that case, width, spaces and punctuation make no difference.
func plainName(name string) string { return strings.Map(plainRune, name) }

// plainRune is -1 for a character that does not count.
func plainRune(r rune) rune {
	if r >= utf8.RuneSelf {
		r = cmp.Or(width.LookupRune(r).Folded(), r)
	}
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

// hasPlainName is plainName(name) == plain, but stops at the first difference.
// The search for a header asks this of every cell for every usual name, and a cell may be a page of text.
func hasPlainName(name, plain string) bool {
	for _, r := range name {
		r = plainRune(r)
		if r < 0 {
			continue
		}
		wanted, size := utf8.DecodeRuneInString(plain)
		if r != wanted {
			return false
		}
		plain = plain[size:]
	}
	return plain == ""
}

// find returns the value under a name or a dotted path, and how the row spells it.
func find(row Columns, path string) (spelled string, value any, ok bool) {
	i := slices.IndexFunc(row, func(c Column) bool { return c.Name == path })
	if i < 0 {
		plain := plainName(path)
		i = slices.IndexFunc(row, func(c Column) bool { return plain != "" && hasPlainName(c.Name, plain) })
	}
	if i >= 0 {
		return row[i].Name, row[i].Value, true
	}
	if head, rest, dotted := strings.Cut(path, "."); dotted {
		outer, value, _ := find(row, head)
		if fields := fieldsOf(value); fields != nil {
			inner, value, ok := find(fields, rest)
			return outer + "." + inner, value, ok
		}
	}
	return "", nil, false
}

// findAny returns the first of these names that the row has, as the row spells it, or "".
func findAny(row Columns, names ...string) string {
	for _, name := range names {
		if spelled, _, ok := find(row, name); ok {
			return spelled
		}
	}
	return ""
}

// fieldsOf returns the fields of an object, or the items of a list under their indexes.
func fieldsOf(value any) (fields Columns) {
	if object, isObject := value.(map[string]any); isObject {
		return columnsOf(object)
	}
	list, _ := value.([]any)
	for i, item := range list {
		fields = append(fields, Column{Name: strconv.Itoa(i), Value: item})
	}
	return fields
}

// valueAt is nil for the empty path, which stands for a column that the file lacks.
func valueAt(row Columns, path string) any {
	if path == "" {
		return nil
	}
	_, value, _ := find(row, path)
	return value
}

// findFilled is findAny among the columns that hold something.
func findFilled(row Columns, names ...string) string {
	for _, name := range names {
		if spelled, value, _ := find(row, name); !isEmpty(value) {
			return spelled
		}
	}
	return ""
}

// columnOf returns the column that a path names or reaches into, as the row spells it.
func columnOf(row Columns, path string) string {
	spelled := findAny(row, path)
	if slices.ContainsFunc(row, func(c Column) bool { return c.Name == spelled }) {
		return spelled
	}
	column, _, _ := strings.Cut(spelled, ".")
	return column
}

// isEmpty is also true of a list or an object of empty values, which is how Parquet holds an absent one.
func isEmpty(value any) bool {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v) == ""
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isEmpty(item) })
	case map[string]any:
		for _, item := range v {
			if !isEmpty(item) {
				return false
			}
		}
		return true
	}
	return value == nil
}
