// Package chart draws runs' reward curves, in a terminal and as images, or writes them as a table.
package chart

import (
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// A Run is a named series of steps, each with its figures by name.
type Run struct {
	Name  string
	Steps []map[string]float64
}

// A panel shows one quantity of every run that has it.
type panel struct {
	title string
	// curves has an entry for each run, which is empty where the run lacks the quantity.
	curves []curve
}

type curve struct{ steps, values []float64 }

// panels returns a panel for each quantity that any run has. Accuracy is first, since a reward that rises without it
// is being gamed.
func panels(runs []Run) []panel {
	all := []panel{
		newPanel(runs, "accuracy", "accuracy"),
		newPanel(runs, "total reward", "reward"),
		newPanel(runs, "loss", "loss"),
		newPanel(runs, "pair accuracy", "pair_accuracy"),
		newPanel(runs, "KL from the teacher", "teacher_kl"),
	}
	for _, figure := range figuresOf(runs) {
		if part, isPart := strings.CutPrefix(figure, "rewards/"); isPart && part != "accuracy" {
			all = append(all, newPanel(runs, part+" reward", figure))
		}
	}
	for _, figure := range figuresOf(runs) {
		if name, isLogged := strings.CutPrefix(figure, "logged/"); isLogged {
			all = append(all, newPanel(runs, name+" (logged)", figure))
		}
	}
	return slices.DeleteFunc(all, panel.empty)
}

func newPanel(runs []Run, title, figure string) panel {
	p := panel{title: title}
	for _, run := range runs {
		p.curves = append(p.curves, run.curve(figure))
	}
	return p
}

func (p panel) empty() bool {
	return !slices.ContainsFunc(p.curves, func(c curve) bool { return c.values != nil })
}

// curve returns a figure's value at each step that has it.
func (r Run) curve(figure string) (c curve) {
	for _, step := range r.Steps {
		if _, isRL := step["reward"]; isRL && figure == "loss" {
			continue // a policy's loss stays near 0, however well it learns
		}
		if value, has := step[figure]; has {
			c.steps = append(c.steps, step["step"])
			c.values = append(c.values, value)
		}
	}
	return c
}

// figuresOf returns the names of all the runs' figures, sorted.
func figuresOf(runs []Run) []string {
	all := map[string]float64{}
	for _, run := range runs {
		for _, step := range run.Steps {
			maps.Copy(all, step)
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// smooth returns a centred moving mean over about a fifth of the values. One step's mean is of
// a few problems only, so alone it says more about them than about the model.
func smooth(values []float64) []float64 {
	radius := len(values) / 10
	means := make([]float64, len(values))
	for i := range values {
		window := values[max(0, i-radius):min(len(values), i+radius+1)]
		means[i] = stat.Mean(window, nil)
	}
	return means
}
