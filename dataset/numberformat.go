package dataset

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// numberFormats shows numbers as a workbook's styles do, by putting each into a scratch sheet that has those styles.
type numberFormats struct {
	scratch *excelize.File
	// Applying a format costs more than all else in reading a cell. So plain remembers the classes that show
	// as mere numbers, and dates what the others have shown as.
	plain map[numberClass]bool
	dates map[styledNumber]string
	// localized has the style that is applied in each one's place.
	localized map[int]int
}

type styledNumber struct {
	style int
	value float64
}

// A numberClass is the numbers that a format treats alike: of one sign and order of magnitude, and whole or not.
type numberClass struct {
	style, magnitude      int
	negative, zero, whole bool
}

func (n styledNumber) class() numberClass {
	class := numberClass{style: n.style, negative: n.value < 0, zero: n.value == 0, whole: isWhole(n.value)}
	if !class.zero {
		class.magnitude = int(math.Floor(math.Log10(math.Abs(n.value))))
	}
	return class
}

func isWhole(value float64) bool { return value == float64(int64(value)) }

func newNumberFormats(styles []byte, date1904 bool) (*numberFormats, error) {
	scratch := excelize.NewFile()
	if styles != nil {
		scratch.Pkg.Store("xl/styles.xml", styles)
		scratch.Styles = nil // so that it reads those
	}
	formats := &numberFormats{
		scratch:   scratch,
		plain:     map[numberClass]bool{},
		dates:     map[styledNumber]string{},
		localized: map[int]int{},
	}
	return formats, scratch.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904})
}

// cellValue takes a number as stored, since its format may round it, and a date or a truth value as shown.
// kind is the cell's type, as the file spells it.
func (f *numberFormats) cellValue(stored, kind string, style int) any {
	if stored == "" || !strings.Contains("-0123456789", stored[:1]) {
		return stored
	}
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil || !json.Valid([]byte(stored)) {
		return stored
	}
	switch {
	case kind == "b" && stored == "1":
		return "TRUE"
	case kind == "b" && stored == "0":
		return "FALSE"
	case kind == "" || kind == "n":
		if date, isDate := f.date(stored, styledNumber{style, value}); isDate {
			return date
		}
	case ambiguousNumber.MatchString(stored) || saysMoreThanNumber(stored, value):
		return stored // "1.250" as text may be a thousand
	}
	if strings.ContainsAny(stored, ".eE") { // Excel stores 0.3 as 0.30000000000000004, and shows 15 digits
		stored = strconv.FormatFloat(value, 'g', 15, 64)
	}
	return json.Number(stored)
}

// date returns a number as shown, if its format makes it a date, a time or the like.
func (f *numberFormats) date(stored string, number styledNumber) (shown string, isDate bool) {
	class := number.class()
	if f.plain[class] {
		return "", false
	}
	if shown, known := f.dates[number]; known {
		return shown, true
	}
	if _, known := f.localized[number.style]; !known {
		f.localized[number.style] = f.withLocale(number.style)
	}
	shown = f.show(stored, f.localized[number.style])
	if !saysMoreThanNumber(shown, number.value) {
		f.plain[class] = true
		return "", false
	}
	f.dates[number] = shown
	return shown, true
}

// withLocale returns a style that shows dates as the given one does, but names its language, US English.
// Without one, excelize searches all that it knows for each date, which takes longer than all the rest.
func (f *numberFormats) withLocale(style int) int {
	const dateAndTime = 22 // the only built-in format whose values seldom repeat
	var code string
	switch given, err := f.scratch.GetStyle(style); {
	case err != nil:
	case given.CustomNumFmt != nil:
		code = *given.CustomNumFmt
	case given.NumFmt == dateAndTime:
		code = "m/d/yy hh:mm"
	}
	lower := strings.ToLower(code)
	if !strings.Contains(lower, "yy") || strings.Contains(lower, "[") || strings.Contains(lower, "a/p") {
		return style // it is no date, or may have a language, or would show otherwise with one
	}
	localized, err := f.scratch.NewStyle(&excelize.Style{CustomNumFmt: new("[$-409]" + code)})
	if err != nil {
		return style
	}
	return localized
}

// show returns the number as stored if the workbook lacks the style.
func (f *numberFormats) show(stored string, style int) string {
	const sheet, cell = "Sheet1", "A1"
	if f.scratch.SetCellDefault(sheet, cell, stored) != nil || f.scratch.SetCellStyle(sheet, cell, cell, style) != nil {
		return stored
	}
	shown, _ := f.scratch.GetCellValue(sheet, cell) // the cell was just set
	return shown
}

// saysMoreThanNumber reports whether a number is shown as something else: a boolean, a date or a time.
func saysMoreThanNumber(shown string, value float64) bool {
	if shown == "TRUE" || shown == "FALSE" {
		return true
	}
	if strings.ContainsAny(strings.TrimLeft(shown, "-$€£ ("), "-:") && !isNumber(shown) {
		return true
	}
	return strings.Contains(shown, "/") && isWhole(value) // a number that is not whole may be shown as a fraction
}
