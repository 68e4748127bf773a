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

// Terminal draws each run's smoothed curves, two panels to a row, for a terminal of this width.
func Terminal(runs []Run, width int) string {
	var out strings.Builder
	panelWidth := min(max(width/2, 36), 60)
	for _, run := range runs {
		fmt.Fprintf(&out, "%s: %d steps, as a moving mean\n\n", display.Line(run.Name), len(run.Steps))
		all := panels([]Run{run})
		for i := 0; i < len(all); i += 2 {
			left := all[i].lines(panelWidth)
			var right []string
			if i+1 < len(all) {
				right = all[i+1].lines(panelWidth)
			}
			writeSideBySide(&out, left, right, panelWidth)
			out.WriteString("\n")
		}
	}
	return out.String()
}

func writeSideBySide(out *strings.Builder, left, right []string, leftWidth int) {
	for row := range max(len(left), len(right)) {
		line := lineOrBlank(left, row)
		padding := strings.Repeat(" ", max(1, leftWidth-utf8.RuneCountInString(line)))
		line += padding + lineOrBlank(right, row)
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
}

func lineOrBlank(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

// lines draws the panel of one run. Its title has the means of the first and the last quarter of the steps.
func (p panel) lines(width int) []string {
	steps := p.curves[0].steps
	values := p.curves[0].values
	quarter := max(1, len(values)/4)
	early := stat.Mean(values[:quarter], nil)
	late := stat.Mean(values[len(values)-quarter:], nil)
	title := fmt.Sprintf("%s: %.2f -> %.2f", display.Line(p.title), early, late)
	if len(values) == 1 {
		return []string{title}
	}
	means := smooth(values)
	graph := asciigraph.Plot(means,
		asciigraph.Width(width-10),
		asciigraph.Height(terminalHeight),
		asciigraph.Precision(2),
		asciigraph.UpperBound(floats.Min(means)+0.08), // so that a flat curve still has a row for each hundredth
		asciigraph.XAxisRange(steps[0], steps[len(steps)-1]),
		asciigraph.XAxisTickCount(2),
	)
	return append([]string{title}, strings.Split(graph, "\n")...)
}
