package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A record is a row of a table, before it is known which one is the header.
type record struct {
	at int
	// cells go from left to right. A sheet leaves out the empty ones, of which there may be thousands in each row.
	cells []cell
}

// A cell is text or a number, in a column that is counted from 0.
type cell struct {
	column int
	value  any
}

// put adds a cell on the right.
func (r *record) put(column int, value any) {
	r.cells = append(r.cells, cell{max(column, r.width()), value})
}

func (r record) width() int {
	if len(r.cells) == 0 {
		return 0
	}
	return r.cells[len(r.cells)-1].column + 1
}

func (c cell) filled() bool { return cellText(c.value) != "" }

// The header is looked for among so many records, since titles and notes may stand above it.
const headerSearch = 30

func (r record) filled() (cells []string) {
	for _, cell := range r.cells {
		if text := cellText(cell.value); text != "" {
			cells = append(cells, text)
		}
	}
	return cells
}

// blank is also true of a rule drawn with dashes, or a code fence.
func (r record) blank() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return strings.Trim(cellText(c.value), "-=`") != "" })
}

func cellText(cell any) string {
	text, _ := scalarText(cell)
	return text
}

func (r record) asHeader() Columns {
	header := make(Columns, len(r.cells))
	for i, cell := range r.cells {
		header[i] = Column{Name: cellText(cell.value), Value: ""}
	}
	return header
}

// findHeader returns the index of the record that names the question's column, or -1.
// One that names the answer's column too is preferred, as a title may be the one word "Question".
func findHeader(top []record, m mapping) int {
	if m.byPosition() {
		return -1
	}
	for _, goldOptional := range []bool{false, true} {
		for i, r := range top {
			if _, err := findLayout(r.asHeader(), m, goldOptional); err == nil {
				return i
			}
		}
	}
	return -1
}

// readTable reads the records that next gives, until it gives none.
func (r *fileReader) readTable(next func() (*record, error)) error {
	top, err := firstRecords(next)
	if err != nil || top == nil {
		return err
	}
	headings, first, err := r.headings(top)
	if err != nil {
		return err
	}
	for pending := top[first:]; ; {
		var current *record
		if len(pending) > 0 {
			current, pending = &pending[0], pending[1:]
		} else if current, err = next(); current == nil || err != nil {
			return err
		}
		if err := r.addRecord(*current, headings); err != nil {
			return err
		}
	}
}

func firstRecords(next func() (*record, error)) (top []record, err error) {
	for len(top) < headerSearch {
		current, err := next()
		if current == nil || err != nil {
			return top, err
		}
		if !current.blank() {
			top = append(top, *current)
		}
	}
	return top, nil
}

// A heading is the name of a column. A column without one is not read.
type heading struct {
	column int
	name   string
}

// headings also returns the index of the first record that is a problem.
func (r *fileReader) headings(top []record) (headings []heading, first int, err error) {
	if header := findHeader(top, r.mapping); header >= 0 {
		headings, err = top[header].headings()
		return headings, header + 1, err
	}
	if r.options.ForWorlds && r.mapping.question == nil && len(top) > 0 { // its rows need no question
		headings, err = top[0].headings()
		return headings, 1, err
	}
	first = max(0, slices.IndexFunc(top, func(r record) bool { return len(r.filled()) > 1 }))
	if r.mapping.byPosition() {
		for i := range top[first].width() {
			headings = append(headings, heading{i, strconv.Itoa(i + 1)})
		}
	} else {
		headings = unnamedPair(top[first:])
		if headings == nil || r.mapping.question != nil {
			_, err := findLayout(top[first].asHeader(), r.mapping, false)
			return nil, 0, fmt.Errorf("%w. If there is no header, number the columns: --map question=1,answer=2", err)
		}
	}
	if first > 0 {
		r.notice("there is no header, and what stands above %s %d was taken for a title", r.unit, top[first].at)
	}
	return headings, first, nil
}

func (r record) headings() (headings []heading, err error) {
	seen := make(map[string]bool, len(r.cells))
	for _, cell := range r.cells {
		name := cellText(cell.value)
		if seen[name] {
			return nil, positionError{r.at, fmt.Errorf("two columns are named %q; rename one", name)}
		}
		if name != "" {
			seen[name] = true
			headings = append(headings, heading{cell.column, name})
		}
	}
	return headings, nil
}

// unnamedPair names the columns of a table of questions and answers without a header. It returns
// nil if the first record may be a header after all, or if the answer may be on the left.
func unnamedPair(records []record) []heading {
	first := records[0].filled()
	if len(first) != 2 || isNumber(first[0]) {
		return nil
	}
	asks := len(strings.Fields(first[0])) > 3 || strings.ContainsFunc(first[0], func(r rune) bool {
		return unicode.IsDigit(r) || strings.ContainsRune("?？。", r)
	})
	numbersFollow := len(records) > 2 && !slices.ContainsFunc(records[1:], func(r record) bool {
		cells := r.filled()
		return !isNumber(cells[len(cells)-1])
	})
	mayBeHeader := !asks || (numbersFollow && !strings.ContainsAny(first[0], "?？"))
	if !isNumber(first[1]) && mayBeHeader {
		return nil
	}
	pair := slices.DeleteFunc(slices.Clone(records[0].cells), func(c cell) bool { return !c.filled() })
	return []heading{{pair[0].column, "question"}, {pair[1].column, "answer"}}
}

var errTooManyCells = errors.New("it has more cells than the table has columns; " +
	"put quotes around a cell that holds the separator, as in \"1,250\"")

var totalWords = []string{"total", "totals", "sum", "summe", "合计", "总计"}

func (r *fileReader) addRecord(current record, headings []heading) error {
	if current.blank() {
		return nil
	}
	row := make(Columns, len(headings))
	rest := current.cells
	isHeader := true
	for i, heading := range headings {
		for len(rest) > 0 && rest[0].column < heading.column {
			rest = rest[1:]
		}
		row[i].Name = heading.name
		switch {
		case len(rest) == 0: // past the end of a short row there is no value
		case rest[0].column == heading.column:
			row[i].Value = rest[0].value
			rest = rest[1:]
		default:
			row[i].Value = ""
		}
		isHeader = isHeader && cellText(row[i].Value) == heading.name
	}
	if r.delimiter != 0 && slices.ContainsFunc(rest, cell.filled) {
		return positionError{current.at, errTooManyCells}
	}
	label := cellText(current.cells[slices.IndexFunc(current.cells, cell.filled)].value)
	if isHeader || slices.Contains(totalWords, strings.TrimRight(strings.ToLower(label), ":：")) {
		r.notice("%s %d is a header or a total, not a problem, and was left out", r.unit, current.at)
		return nil
	}
	return r.add(current.at, row)
}
