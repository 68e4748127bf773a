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

// panels puts accuracy first, since a reward that rises without it is being gamed.
func panels(runs []Run) []panel {
	of := func(title, figure string) panel {
		p := panel{title, make([]curve, len(runs))}
		for i, run := range runs {
			for _, step := range run.Steps {
				// A policy's loss stays near 0, however well it learns.
				_, sampled := step["reward"]
				if value, has := step[figure]; has && (figure != "loss" || !sampled) {
					p.curves[i] = curve{append(p.curves[i].steps, step["step"]), append(p.curves[i].values, value)}
				}
			}
		}
		return p
	}
	all := []panel{of("accuracy", "accuracy"), of("total reward", "reward"), of("loss", "loss")}
	for _, figure := range figuresOf(runs) {
		if part, isPart := strings.CutPrefix(figure, "rewards/"); isPart && part != "accuracy" {
			all = append(all, of(part+" reward", figure))
		}
	}
	return slices.DeleteFunc(all, func(p panel) bool {
		return !slices.ContainsFunc(p.curves, func(c curve) bool { return c.values != nil })
	})
}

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
	reach, means := len(values)/10, make([]float64, len(values))
	for i := range values {
		means[i] = stat.Mean(values[max(0, i-reach):min(len(values), i+reach+1)], nil)
	}
	return means
}
