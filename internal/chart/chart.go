// Package chart draws runs' reward curves, in a terminal and as images.
package chart

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Step is the part of a line of metrics.jsonl that is drawn.
type Step struct {
	Step     int                 `json:"step"`
	Reward   *float64            `json:"reward"`
	Loss     *float64            `json:"loss"`
	Accuracy *float64            `json:"accuracy"`
	Rewards  map[string]*float64 `json:"rewards"`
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
	curves []curve
}

type curve struct{ steps, values []float64 }

// panels puts accuracy first, since a reward that rises without it is being gamed.
func panels(runs []Run) []panel {
	of := func(title string, value func(Step) *float64) panel {
		p := panel{title, make([]curve, len(runs))}
		for i, run := range runs {
			for _, step := range run.Steps {
				if v := value(step); v != nil {
					p.curves[i] = curve{append(p.curves[i].steps, float64(step.Step)), append(p.curves[i].values, *v)}
				}
			}
		}
		return p
	}
	all := []panel{
		of("accuracy", func(s Step) *float64 { return s.Accuracy }),
		of("total reward", func(s Step) *float64 { return s.Reward }),
		of("loss", func(s Step) *float64 {
			if s.Reward != nil {
				return nil // a policy's loss stays near 0, however well it learns
			}
			return s.Loss
		}),
	}
	parts := map[string]*float64{}
	for _, run := range runs {
		maps.Copy(parts, run.Steps[len(run.Steps)-1].Rewards)
	}
	delete(parts, "accuracy")
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		all = append(all, of(name+" reward", func(s Step) *float64 { return s.Rewards[name] }))
	}
	return slices.DeleteFunc(all, func(p panel) bool {
		return !slices.ContainsFunc(p.curves, func(c curve) bool { return c.values != nil })
	})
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
