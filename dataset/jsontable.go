package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// addOnlyObject reads a file that is one object: problems keyed by id, a table by its columns, or a single row.
func (r *fileReader) addOnlyObject(at int, text []byte, object Columns) error {
	namesQuestion := hasQuestion(object, r.mapping)
	switch {
	case len(object) == 0, namesQuestion && r.reachesIntoColumns():
		// It is a single row.
	case every(object, isIndexedColumn) && haveSameKeys(object) && (namesQuestion || isNumbered(object[0].Value)):
		return r.addIndexedColumns(text, object)
	case namesQuestion && every(object, isIndexedColumn) && isNumbered(object[0].Value):
		return errors.New("its columns do not all have the same keys; give each column one value for each problem")
	case namesQuestion && every(object, isListColumn):
		return r.addListColumns(object)
	case !namesQuestion && every(object, isJSONObject):
		return r.readKeyed(at, bytes.NewReader(text), false)
	case !namesQuestion && isListColumn(object.Get("columns")) && isListColumn(object.Get("data")):
		return r.addListRows(object.Get("columns").([]any), object.Get("data").([]any))
	}
	return r.add(at, object)
}

// reachesIntoColumns reports whether --map has a dotted path, which shows that the object is a row.
func (r *fileReader) reachesIntoColumns() bool { return strings.Contains(r.options.Map, ".") }

func every(object Columns, is func(value any) bool) bool {
	return !slices.ContainsFunc(object, func(c Column) bool { return !is(c.Value) })
}

func isIndexedColumn(value any) bool { return isJSONObject(value) && !isTurn(value) }

func haveSameKeys(table Columns) bool {
	first := table[0].Value.(map[string]any)
	return every(table, func(column any) bool {
		return maps.EqualFunc(first, column.(map[string]any), func(_, _ any) bool { return true })
	})
}

// isNumbered reports whether a column has the index that pandas gives by default.
func isNumbered(column any) bool {
	_, ok := column.(map[string]any)["0"]
	return ok
}

func isListColumn(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, isTurn)
}

// isTurn tells a message of a single row from a column's cells.
func isTurn(value any) bool {
	object, _ := value.(map[string]any)
	return object["role"] != nil || object["from"] != nil
}

// readKeyed reads {"p1": {...}, "p2": {...}} one problem at a time, in the order of the file.
// large says that the text is over the limit on a row, which it may be only if it has this form.
func (r *fileReader) readKeyed(line int, text io.Reader, large bool) error {
	scanner := &objectScanner{in: bufio.NewReader(text), line: line}
	_, _ = scanner.in.Discard(len("{")) // it has been read once
	for first := true; ; first = false {
		at, key, object, err := scanner.nextMember()
		if errors.Is(err, io.EOF) {
			break
		}
		var row Columns
		if err == nil {
			row, err = parseRow(at, object)
		}
		if large && first && (err != nil || !hasQuestion(row, r.mapping)) {
			return positionError{line, errRowTooLarge}
		}
		if err != nil {
			return positionError{at, err}
		}
		if err := r.add(at, withID(row, key)); err != nil {
			return err
		}
	}
	ended, err := scanner.atEnd()
	if err == nil && !ended {
		err := errors.New("more follows the object of problems; write one problem on each line")
		return positionError{scanner.line, err}
	}
	return err
}

// withID gives a row its key as the column "id", unless it has one.
func withID(row Columns, key string) Columns {
	if slices.ContainsFunc(row, func(c Column) bool { return strings.EqualFold(c.Name, "id") }) {
		return row
	}
	return append(row, Column{Name: "id", Value: key})
}

// addIndexedColumns reads {"question": {"0": ..., "1": ...}, ...}, which pandas' to_json writes by default.
func (r *fileReader) addIndexedColumns(text []byte, table Columns) error {
	r.unit = "item"
	for i, key := range firstColumnKeys(text) {
		row := make(Columns, len(table))
		for n, column := range table {
			row[n] = Column{Name: column.Name, Value: column.Value.(map[string]any)[key]}
		}
		if err := r.add(i+1, withID(row, key)); err != nil {
			return err
		}
	}
	return nil
}

// firstColumnKeys recovers the order of the rows, which a map loses. The text is known to be an object of objects.
func firstColumnKeys(text []byte) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range 3 { // {, the column's name, and {
		_, _ = decoder.Token()
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil || decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
		keys = append(keys, fmt.Sprint(key))
	}
	return keys
}

// addListColumns reads {"question": [...], "answer": [...]}.
func (r *fileReader) addListColumns(table Columns) error {
	rows := make([]any, len(table[0].Value.([]any)))
	for i := range rows {
		rows[i] = map[string]any{}
	}
	for _, column := range table {
		cells := column.Value.([]any)
		if len(cells) != len(rows) {
			return fmt.Errorf("the column %q has %d values, but %q has %d; give each column one value for each problem",
				column.Name, len(cells), table[0].Name, len(rows))
		}
		for i, cell := range cells {
			rows[i].(map[string]any)[column.Name] = cell
		}
	}
	return r.addAll(rows)
}

// addListRows reads {"columns": [...], "data": [[...], ...]}, which is pandas' orient="split".
func (r *fileReader) addListRows(names, data []any) error {
	rows := make([]any, len(data))
	for i := range data {
		cells, _ := data[i].([]any)
		if len(cells) != len(names) {
			return fmt.Errorf("item %d has %d values for %d columns", i+1, len(cells), len(names))
		}
		row := map[string]any{}
		for n, name := range names {
			row[fmt.Sprint(name)] = cells[n]
		}
		rows[i] = row
	}
	return r.addAll(rows)
}
