// Package chart draws runs' reward curves, in a terminal and as images.
package chart

import (
	"cmp"
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Step is the part of a line of metrics.jsonl that is drawn.
type Step struct {
	Step     int                `json:"step"`
	Reward   float64            `json:"reward"`
	Accuracy *float64           `json:"accuracy"`
	Rewards  map[string]float64 `json:"rewards"`
}

// A Run is a named series of steps.
type Run struct {
	Name  string
	Steps []Step
}

// A panel shows one quantity of every run that has it.
type panel struct {
	title string
	// curves has an entry for each run, which is empty where the run lacks the quantity.
	curves [][]float64
}

// panels puts accuracy first, since a reward that rises without it is being gamed.
func panels(runs []Run) []panel {
	of := func(title string, value func(Step) (float64, bool)) panel {
		p := panel{title, make([][]float64, len(runs))}
		for i, run := range runs {
			for _, step := range run.Steps {
				if v, ok := value(step); ok {
					p.curves[i] = append(p.curves[i], v)
				}
			}
		}
		return p
	}
	all := []panel{
		of("accuracy", func(s Step) (float64, bool) { return *cmp.Or(s.Accuracy, new(0.0)), s.Accuracy != nil }),
		of("total reward", func(s Step) (float64, bool) { return s.Reward, true }),
	}
	parts := map[string]float64{}
	for _, run := range runs {
		maps.Copy(parts, run.Steps[0].Rewards)
	}
	delete(parts, "accuracy")
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		all = append(all, of(name+" reward", func(s Step) (float64, bool) { v, ok := s.Rewards[name]; return v, ok }))
	}
	return slices.DeleteFunc(all, func(p panel) bool { return len(slices.Concat(p.curves...)) == 0 })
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
