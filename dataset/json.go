package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// readJSON reads objects, whether they stand in an array or follow each other.
func (r *fileReader) readJSON(in *bufio.Reader) error {
	scanner := &objectScanner{in: in, line: 1}
	for first := true; ; first = false {
		at, object, err := scanner.next()
		// A file that is one object may be a whole table. By the first rules it is a row, or wraps a list of them.
		mayBeTable := first && scanner.arrays == 0 && r.options.Rules != FirstRules
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errRowTooLarge) && mayBeTable:
			return r.readKeyed(at, io.MultiReader(bytes.NewReader(object), in), true)
		case err != nil:
			return positionError{at, err}
		}
		row, err := parseRow(at, object)
		if err != nil {
			return err
		}
		if mayBeTable {
			if mayBeTable, err = scanner.atEnd(); err != nil {
				return err
			}
		}
		if rows := r.wrappedRows(row); rows != nil {
			err = r.addAll(rows)
		} else if mayBeTable {
			err = r.addOnlyObject(at, object, row)
		} else {
			err = r.add(at, row)
		}
		if err != nil {
			return err
		}
	}
}

func parseRow(at int, object []byte) (Columns, error) {
	row, err := parseObject(object)
	if err != nil {
		return nil, positionError{at, fmt.Errorf("invalid JSON: %w", err)}
	}
	return row, nil
}

// wrappedRows returns the rows of a file such as {"data": [...]}.
func (r *fileReader) wrappedRows(row Columns) []any {
	isWorldsRow := r.options.ForWorlds && len(row) > 1 // which needs no question, and may have a list of replies
	if r.layout != nil || isWorldsRow || hasQuestion(row, r.mapping) {
		return nil
	}
	var lists [][]any
	for _, column := range row {
		if list, ok := column.Value.([]any); ok && len(list) > 0 && !slices.ContainsFunc(list, notObject) {
			lists = append(lists, list)
		}
	}
	if len(lists) != 1 {
		return nil
	}
	return lists[0]
}

func isJSONObject(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func notObject(value any) bool { return !isJSONObject(value) }

func (r *fileReader) addAll(rows []any) error {
	r.unit = "item"
	for i, row := range rows {
		if err := r.add(i+1, columnsOf(row.(map[string]any))); err != nil {
			return err
		}
	}
	return nil
}
