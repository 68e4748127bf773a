package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A record is a row of a table, before it is known which one is the header. A cell is text or a number.
type record struct {
	at    int
	cells []any
}

// The header is looked for among so many records, since titles and notes may stand above it.
const headerSearch = 30

func (r record) filled() (cells []string) {
	for _, cell := range r.cells {
		if text := cellText(cell); text != "" {
			cells = append(cells, text)
		}
	}
	return cells
}

// blank is also true of a rule drawn with dashes, or a code fence.
func (r record) blank() bool {
	return !slices.ContainsFunc(r.cells, func(cell any) bool { return strings.Trim(cellText(cell), "-=`") != "" })
}

func cellText(cell any) string {
	text, _ := scalarText(cell)
	return text
}

func (r record) asHeader() Columns {
	header := make(Columns, len(r.cells))
	for i, cell := range r.cells {
		header[i] = Column{cellText(cell), ""}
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
func (r *reading) readTable(next func() (*record, error)) error {
	top, err := firstRecords(next)
	if err != nil || top == nil {
		return err
	}
	names, first, err := r.columnNames(top)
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
		if err := r.addRecord(*current, names); err != nil {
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

// columnNames returns a name for each column, and the index of the first record that is a problem.
func (r *reading) columnNames(top []record) (names []string, first int, err error) {
	if header := findHeader(top, r.mapping); header >= 0 {
		for _, column := range top[header].asHeader() {
			if column.Name != "" && slices.Contains(names, column.Name) {
				return nil, 0, fault{top[header].at, fmt.Errorf("two columns are named %q; rename one", column.Name)}
			}
			names = append(names, column.Name)
		}
		return names, header + 1, nil
	}
	first = max(0, slices.IndexFunc(top, func(r record) bool { return len(r.filled()) > 1 }))
	if r.mapping.byPosition() {
		for i := range top[first].cells {
			names = append(names, strconv.Itoa(i+1))
		}
	} else if names = unnamedPair(top[first:]); names == nil || r.mapping.question != nil {
		_, err := findLayout(top[first].asHeader(), r.mapping, false)
		return nil, 0, fmt.Errorf("%w. If there is no header, number the columns: --map question=1,answer=2", err)
	}
	if first > 0 {
		r.notice("there is no header, and what stands above %s %d was taken for a title", r.unit, top[first].at)
	}
	return names, first, nil
}

// unnamedPair names the columns of a table of questions and answers without a header. It returns
// nil if the first record may be a header after all, or if the answer may be on the left.
func unnamedPair(records []record) []string {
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
	if !isNumber(first[1]) && (!asks || numbersFollow && !strings.ContainsAny(first[0], "?？")) {
		return nil
	}
	names, unused := make([]string, len(records[0].cells)), []string{"question", "answer"}
	for i, cell := range records[0].cells {
		if cellText(cell) != "" {
			names[i], unused = unused[0], unused[1:]
		}
	}
	return names
}

var errTooManyCells = errors.New("it has more cells than the table has columns; put quotes around a cell that holds the separator, as in \"1,250\"")

func (r *reading) addRecord(current record, names []string) error {
	if current.blank() {
		return nil
	}
	row, named, isHeader := make(Columns, 0, len(names)), 0, true
	for i, name := range names {
		var cell any
		if i < len(current.cells) {
			cell = current.cells[i]
		}
		if name != "" {
			row, named, isHeader = append(row, Column{name, cell}), i+1, isHeader && cellText(cell) == name
		}
	}
	if r.delimiter != 0 && len(record{cells: current.cells[min(named, len(current.cells)):]}.filled()) > 0 {
		return fault{current.at, errTooManyCells}
	}
	if isHeader || slices.Contains([]string{"total", "totals", "sum", "summe", "合计", "总计"}, strings.TrimRight(strings.ToLower(current.filled()[0]), ":：")) {
		r.notice("%s %d is a header or a total, not a problem, and was left out", r.unit, current.at)
		return nil
	}
	return r.add(current.at, row)
}
