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
func (r *reading) readJSON(in *bufio.Reader) error {
	scanner := objectScanner{in: in, line: 1}
	for {
		at, object, err := scanner.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fault{at, err}
		}
		var row Columns
		if err := row.UnmarshalJSON(object); err != nil {
			return fault{at, fmt.Errorf("invalid JSON: %w", err)}
		}
		if rows := r.wrapped(row); rows != nil {
			r.unit = "item"
			err = r.addAll(rows)
		} else {
			err = r.add(at, row)
		}
		if err != nil {
			return err
		}
	}
}

// wrapped returns the rows of a file such as {"data": [...]}.
func (r *reading) wrapped(row Columns) []any {
	if r.layout != nil || hasQuestion(row, r.mapping) {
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

func notObject(value any) bool {
	_, ok := value.(map[string]any)
	return !ok
}

func (r *reading) addAll(rows []any) error {
	for i, row := range rows {
		if err := r.add(i+1, columnsOf(row.(map[string]any))); err != nil {
			return err
		}
	}
	return nil
}

// An objectScanner finds where each object begins and ends. encoding/json would read a row of
// any size before it could be refused, and does not count lines.
type objectScanner struct {
	in     *bufio.Reader
	line   int
	arrays int
	object []byte
}

func (s *objectScanner) next() (line int, object []byte, err error) {
	for {
		c, err := s.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && s.arrays > 0:
			return s.line, nil, errors.New("the array is never closed; the file may be cut short")
		case err != nil:
			return s.line, nil, err
		case c == '{':
			line = s.line
			err = s.readObject()
			return line, s.object, err
		case c == '\n':
			s.line++
		case c == '[' && s.arrays == 0:
			s.arrays++
		case c == ']' && s.arrays > 0:
			s.arrays--
		case bytes.IndexByte([]byte(" \t\r,"), c) < 0:
			rest, _ := s.in.Peek(20)
			return s.line, nil, fmt.Errorf("expected a JSON object, and found %q", string(c)+string(rest))
		}
	}
}

func (s *objectScanner) readObject() error {
	s.object = append(s.object[:0], '{')
	for depth, quoted, escaped := 1, false, false; depth > 0; {
		if quoted && !escaped {
			s.copyPlainText()
		}
		c, err := s.in.ReadByte()
		if errors.Is(err, io.EOF) {
			return errors.New("the object is never closed; look for a missing } or a file that was cut short")
		} else if err != nil {
			return err
		}
		if s.object = append(s.object, c); len(s.object) > maxRowBytes {
			return errRowTooLarge
		}
		switch {
		case c == '\n' && quoted:
			return errors.New(`invalid JSON: a string runs past the end of its line; close it, or write the line break as \n`)
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case quoted:
			escaped = c == '\\'
		case c == '\n':
			s.line++
		case c == '{' || c == '[':
			if depth++; depth > maxNesting {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// copyPlainText takes what is buffered of a string in one piece, up to a byte that means something.
func (s *objectScanner) copyPlainText() {
	text, _ := s.in.Peek(s.in.Buffered()) // neither call reads, so neither fails
	if end := bytes.IndexAny(text, "\"\\\n"); end >= 0 {
		text = text[:end]
	}
	s.object = append(s.object, text...)
	_, _ = s.in.Discard(len(text))
}
