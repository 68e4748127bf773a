package chart

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/guptarohit/asciigraph"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/internal/base/display"
)

const terminalHeight = 8

// Terminal draws each run's smoothed curves two abreast, in so many columns.
func Terminal(runs []Run, width int) string {
	var out strings.Builder
	column := min(max(width/2, 36), 60)
	for _, run := range runs {
		fmt.Fprintf(&out, "%s: %d steps, as a moving mean\n\n", display.Line(run.Name), len(run.Steps))
		all := panels([]Run{run})
		for i := 0; i < len(all); i += 2 {
			left, right := all[i].lines(column), []string{}
			if i+1 < len(all) {
				right = all[i+1].lines(column)
			}
			for row := range max(len(left), len(right)) {
				padding := strings.Repeat(" ", max(1, column-utf8.RuneCountInString(at(left, row))))
				fmt.Fprintln(&out, strings.TrimRight(at(left, row)+padding+at(right, row), " "))
			}
			out.WriteString("\n")
		}
	}
	return out.String()
}

func at(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

func (p panel) lines(width int) []string {
	steps, values := p.curves[0].steps, p.curves[0].values
	quarter := max(1, len(values)/4)
	title := fmt.Sprintf("%s: %.2f -> %.2f", display.Line(p.title), stat.Mean(values[:quarter], nil), stat.Mean(values[len(values)-quarter:], nil))
	if len(values) == 1 {
		return []string{title}
	}
	means := smooth(values)
	graph := asciigraph.Plot(means, asciigraph.Width(width-10), asciigraph.Height(terminalHeight), asciigraph.Precision(2),
		asciigraph.UpperBound(floats.Min(means)+0.08), asciigraph.XAxisRange(steps[0], steps[len(steps)-1]), asciigraph.XAxisTickCount(2))
	return append([]string{title}, strings.Split(graph, "\n")...)
}
