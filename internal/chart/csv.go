package chart

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
)

// CSV returns a row for each step of each run. A cell is empty where the step lacks the figure.
func CSV(runs []Run) ([]byte, error) {
	figures := append([]string{"step"}, slices.DeleteFunc(figuresOf(runs), func(name string) bool { return name == "step" })...)
	rows := [][]string{append([]string{"run"}, figures...)}
	for _, run := range runs {
		name := run.Name
		if strings.IndexAny(name, "=+-@\t\r") == 0 {
			name = "'" + name // or a spreadsheet would take it for a formula
		}
		for _, step := range run.Steps {
			row := append(make([]string, 0, len(figures)+1), name)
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
