package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// WriteLines replaces a JSONL file, whole or not at all.
func WriteLines[T any](path string, rows []T) error {
	// The servers and the learner wait while a step's episodes are encoded, so all cores share that.
	cores := runtime.GOMAXPROCS(0)
	parts := make([][]byte, cores)
	var encoding errgroup.Group
	for i := range parts {
		encoding.Go(func() (err error) {
			parts[i], err = encodeLines(rows[i*len(rows)/cores : (i+1)*len(rows)/cores])
			return err
		})
	}
	if err := encoding.Wait(); err != nil {
		return err
	}
	return WriteFile(path, slices.Concat(parts...))
}

func encodeLines[T any](rows []T) ([]byte, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	for _, row := range rows {
		if err := encoder.Encode(row); err != nil {
			return nil, err
		}
	}
	return content.Bytes(), nil
}

// Lines is a JSONL file that grows.
type Lines struct{ file *os.File }

// OpenLines opens a JSONL file at its end.
func OpenLines(path string) (*Lines, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	return &Lines{file}, err
}

// Add writes a row.
func (l *Lines) Add(row any) error {
	encoder := json.NewEncoder(l.file)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(row)
}

// Close makes the rows durable.
func (l *Lines) Close() error { return errors.Join(l.file.Sync(), l.file.Close()) }

// AppendLine adds a row to a JSONL file.
func AppendLine(path string, row any) error {
	lines, err := OpenLines(path)
	if err != nil {
		return err
	}
	return errors.Join(lines.Add(row), lines.Close())
}

// ReadLines decodes a JSONL file.
func ReadLines[T any](path string) ([]T, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := ParseLines[T](content)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return rows, nil
}

// ParseLines decodes JSONL. A last line without its end is torn or still being written, and is passed over.
func ParseLines[T any](content []byte) (rows []T, err error) {
	for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			return rows, fmt.Errorf("line %d: %w", len(rows)+1, err)
		}
		rows = append(rows, row)
	}
	return rows, nil
}
