package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const maxWorkbookBytes = 4 << 30 // unpacked

// readWorkbook reads the first sheet that has a header, else the first that has anything.
func (r *reading) readWorkbook(path string) error {
	book, err := excelize.OpenFile(path, excelize.Options{UnzipSizeLimit: maxWorkbookBytes})
	if err != nil {
		return fmt.Errorf("this is a zip archive, but no .xlsx workbook that can be read: %w", err)
	}
	defer book.Close()
	var headed, filled []string
	for _, name := range book.GetSheetList() {
		err := withSheet(book, name, func(next func() (*record, error)) error {
			top, err := firstRecords(next)
			if findHeader(top, r.mapping) >= 0 {
				headed = append(headed, name)
			} else if top != nil {
				filled = append(filled, name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	sheets := append(headed, filled...)
	if sheets == nil {
		return errors.New("it has no sheet with cells; save it as an .xlsx workbook")
	}
	if len(sheets) > 1 {
		r.notice("read the sheet %q, and not %q", sheets[0], sheets[1:])
	}
	return withSheet(book, sheets[0], r.readTable)
}

// withSheet reads each cell both as stored and as shown.
func withSheet(book *excelize.File, name string, read func(next func() (*record, error)) error) error {
	stored, err := book.Rows(name)
	if err != nil {
		return err
	}
	defer stored.Close()
	shown, err := book.Rows(name)
	if err != nil {
		return err
	}
	defer shown.Close()
	at := 0
	return read(func() (*record, error) {
		if !stored.Next() || !shown.Next() {
			return nil, stored.Error()
		}
		at++
		values, storedErr := stored.Columns(excelize.Options{RawCellValue: true})
		texts, shownErr := shown.Columns()
		current := &record{at: at}
		for i, value := range values {
			text := ""
			if i < len(texts) {
				text = texts[i]
			}
			cell := cellValue(value, text)
			if ambiguous.MatchString(value) && !holdsNumber(book, name, i+1, at) {
				cell = value // "1.250" as text may be a thousand
			}
			current.cells = append(current.cells, cell)
		}
		return current, errors.Join(storedErr, shownErr)
	})
}

// cellValue takes a number as stored, since its format may round it, and a date or a truth value as shown.
func cellValue(stored, shown string) any {
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil || !json.Valid([]byte(stored)) {
		return stored
	}
	if shown == "TRUE" || shown == "FALSE" || strings.ContainsAny(strings.TrimLeft(shown, "-$€£ ("), "-:") && !isNumber(shown) ||
		strings.Contains(shown, "/") && value == float64(int64(value)) {
		return shown
	}
	if strings.ContainsAny(stored, ".eE") { // Excel stores 0.3 as 0.30000000000000004, and shows 15 digits
		stored = strconv.FormatFloat(value, 'g', 15, 64)
	}
	return json.Number(stored)
}

// holdsNumber loads the whole sheet, so it is asked only where the type changes the value.
func holdsNumber(book *excelize.File, sheet string, column, row int) bool {
	cell, _ := excelize.CoordinatesToCellName(column, row) // they are of a cell that was read
	kind, _ := book.GetCellType(sheet, cell)
	return kind == excelize.CellTypeNumber || kind == excelize.CellTypeUnset
}
