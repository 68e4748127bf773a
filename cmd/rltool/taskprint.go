package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
)

const (
	// A matrix of more classes than this would not fit a terminal, so the worst of them are listed.
	classesInAMatrix = 10
	shownNameLength  = 32
	noClass          = "(none)"
)

// printDeviations prints a line among those of a score, and nothing for nil.
func printDeviations(out io.Writer, d *eval.Deviations) {
	if d == nil {
		return
	}
	var sizes []string
	if d.N > 0 {
		sizes = append(sizes, fmt.Sprintf("median %.4g", *d.MedianAbsolute), fmt.Sprintf("mean %.4g", *d.MeanAbsolute))
	}
	if d.MedianRelative != nil {
		sizes = append(sizes, fmt.Sprintf("median %.4g%% of the gold", 100**d.MedianRelative))
	}
	printFigure(out, "off by", "%s; %d of %d replies gave no number",
		cmp.Or(strings.Join(sizes, ", "), "-"), d.NoNumber, d.N+d.NoNumber)
}

// printLabels prints macro F1 and the classes' tables, and nothing for nil.
func printLabels(out io.Writer, labels *eval.Labels) {
	if labels == nil {
		return
	}
	classes := labels.Classes
	fmt.Fprintf(out, "\nMacro F1 is %.3f over %d classes.", labels.MacroF1, len(classes))
	if len(classes) <= classesInAMatrix {
		fmt.Fprintln(out, " A row is the gold, and a numbered column the class that was named.")
		printMatrix(out, classes)
	} else {
		fmt.Fprintf(out, " These %d have the lowest F1, and --json has all.\n", classesInAMatrix)
		printWorstClasses(out, classes)
	}
	fmt.Fprintln(out, noClass, "is a reply that named no class, or several.")
}

var classColumns = []string{"n", "precision", "recall", "F1"}

func classCells(c eval.Label) []string {
	return []string{fmt.Sprint(c.N), percent(c.Precision), percent(c.Recall), fmt.Sprintf("%.3f", c.F1)}
}

func printMatrix(out io.Writer, classes []eval.Label) {
	header := []string{"class"}
	var rows [][]string
	for i, gold := range classes {
		header = append(header, fmt.Sprintf("#%d", i+1))
		row := []string{fmt.Sprintf("#%d %s", i+1, shortName(gold.Name))}
		for _, named := range classes {
			row = append(row, fmt.Sprint(gold.Predicted[named.Name]))
		}
		rows = append(rows, slices.Concat(row, []string{fmt.Sprint(gold.NoClass)}, classCells(gold)))
	}
	printTable(out, slices.Concat(header, []string{noClass}, classColumns), rows)
}

func printWorstClasses(out io.Writer, classes []eval.Label) {
	worstFirst := func(a, b eval.Label) int { return cmp.Or(cmp.Compare(a.F1, b.F1), b.N-a.N) }
	var rows [][]string
	for _, c := range slices.SortedStableFunc(slices.Values(classes), worstFirst)[:classesInAMatrix] {
		rows = append(rows, slices.Concat([]string{shortName(c.Name)}, classCells(c), []string{commonestMistake(c)}))
	}
	printTable(out, slices.Concat([]string{"class"}, classColumns, []string{"most often taken for"}), rows)
}

func commonestMistake(c eval.Label) string {
	mistake, most := noClass, c.NoClass
	for _, name := range slices.Sorted(maps.Keys(c.Predicted)) {
		if name != c.Name && c.Predicted[name] > most {
			mistake, most = shortName(name), c.Predicted[name]
		}
	}
	if most == 0 {
		return "-"
	}
	return fmt.Sprintf("%s: %d", mistake, most)
}

// shortName keeps both ends of a long name, since classes often differ in only one.
func shortName(name string) string {
	runes := []rune(name)
	if len(runes) <= shownNameLength {
		return name
	}
	const end = shownNameLength/2 - 1
	return string(runes[:end]) + ".." + string(runes[len(runes)-end:])
}
