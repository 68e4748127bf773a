package chart

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"

	"github.com/rltool/rltool/internal/base/display"
)

// CSV returns a row for each step of each run. A cell is empty where the step lacks the figure.
func CSV(runs []Run) ([]byte, error) {
	others := slices.DeleteFunc(figuresOf(runs), func(name string) bool { return name == "step" })
	figures := append([]string{"step"}, others...)
	header := []string{"run"}
	for _, figure := range figures {
		header = append(header, textCell(figure))
	}
	rows := [][]string{header}
	for _, run := range runs {
		for _, step := range run.Steps {
			row := []string{textCell(run.Name)}
			for _, figure := range figures {
				if value, has := step[figure]; has {
					row = append(row, strconv.FormatFloat(value, 'f', -1, 64))
				} else {
					row = append(row, "")
				}
			}
			rows = append(rows, row)
		}
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// textCell makes a name safe to open in a spreadsheet.
func textCell(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		text = "'" + text // or a spreadsheet would take it for a formula
	}
	return display.Line(text)
}
