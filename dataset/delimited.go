package dataset

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// readDelimited reads CSV or TSV. sample is how the text begins, and whole says that it is all of it.
func (r *fileReader) readDelimited(in io.Reader, sample []byte, whole bool) error {
	// Excel's "CSV (Macintosh)" ends its lines with a carriage return alone.
	if bytes.IndexByte(sample, '\n') < 0 && bytes.IndexByte(sample, '\r') >= 0 {
		in = returnsAsNewlines{in}
		sample = bytes.ReplaceAll(sample, []byte("\r"), []byte("\n"))
	}
	if !whole {
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	}
	r.delimiter = r.findDelimiter(sample)
	return r.readTable(newDelimited(in, r.delimiter).next)
}

type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

// findDelimiter takes the one that reveals a header, else the one that splits the most records
// into equally many cells. Text is full of commas, so they come last.
func (r *fileReader) findDelimiter(sample []byte) rune {
	best, bestScore := ',', 0
	for _, delimiter := range "\t;|," {
		top, _ := firstRecords(newDelimited(bytes.NewReader(sample), delimiter).next) // score what precedes an error
		if score := r.scoreDelimiter(top); score > bestScore {
			best, bestScore = delimiter, score
		}
	}
	return best
}

// scoreDelimiter scores a delimiter by the first records that it gives. A header counts for the most.
func (r *fileReader) scoreDelimiter(top []record) int {
	recordsByWidth := map[int]int{}
	score := 0
	for _, record := range top {
		if width := len(record.filled()); width > 1 {
			recordsByWidth[width]++
			score = max(score, recordsByWidth[width])
		}
	}
	header := findHeader(top, r.mapping)
	isSplit := func(r record) bool { return len(r.cells) > 1 }
	switch {
	case header < 0:
		return score
	case len(top[header].filled()) > 1:
		return score + headerSearch
	case len(top) > header+1 && !slices.ContainsFunc(top[header:], isSplit):
		return headerSearch // one column, which this delimiter leaves whole
	}
	return score
}

// delimited keeps the text of the record being read, to bound it and to read it again more leniently.
type delimited struct {
	source io.Reader
	csv    *csv.Reader
	text   []byte
	offset int64
}

func newDelimited(source io.Reader, delimiter rune) *delimited {
	d := &delimited{source: source}
	d.csv = newCSV(d, delimiter)
	return d
}

func newCSV(source io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

func (d *delimited) Read(p []byte) (int, error) {
	if len(d.text) > maxRowBytes {
		return 0, errRowTooLarge
	}
	n, err := d.source.Read(p)
	d.text = append(d.text, p[:n]...)
	return n, err
}

func (d *delimited) next() (*record, error) {
	cells, err := d.csv.Read()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	length := d.csv.InputOffset() - d.offset
	text := d.text[:length]
	d.text = d.text[length:]
	d.offset += length
	current := new(record)
	if bad, ok := errors.AsType[*csv.ParseError](err); ok {
		current.at = bad.StartLine
		if cells, err = d.lenient(strings.Trim(string(text), "\r\n"), bad); err != nil {
			return nil, positionError{bad.StartLine, err}
		}
	} else if err != nil {
		return nil, err
	} else {
		current.at, _ = d.csv.FieldPos(0)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		err := errors.New("it has NUL characters; if it is UTF-16 without a byte-order mark, use --encoding utf-16le")
		return nil, positionError{current.at, err}
	}
	current.cells = make([]cell, len(cells))
	for column, text := range cells {
		current.cells[column] = cell{column, text}
	}
	return current, nil
}

// lenient reads a line whose quotes are plain text, as in `a 5" nail`. Across lines that would swallow rows unseen.
func (d *delimited) lenient(line string, bad *csv.ParseError) ([]string, error) {
	switch {
	case bad.StartLine == bad.Line && d.csv.Comma == '\t':
		return strings.Split(line, "\t"), nil
	case bad.StartLine == bad.Line && errors.Is(bad, csv.ErrBareQuote):
		reader := newCSV(strings.NewReader(line), d.csv.Comma)
		reader.LazyQuotes = true
		return reader.Read()
	}
	return nil, fmt.Errorf(`a quoted cell is not closed as it should be (%w); write a quote within a cell as ""`,
		bad.Err)
}
