package run

import (
	"encoding/json"
	"errors"
	"io/fs"
)

// Steps returns the figures of each finished step, with its validation score if it has one.
func (d Dir) Steps() (steps []map[string]float64, err error) {
	lines, err := ReadLines[json.RawMessage](d.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, line := range lines {
		steps = append(steps, Figures(line))
	}
	var state State
	_ = d.ReadJSON(StateFile, &state) // the curves can do without it
	for _, v := range state.Validations {
		if v.Step > 0 && v.Step <= len(steps) {
			steps[v.Step-1]["validation"] = v.Score
		}
	}
	return steps, err
}

// Figures returns the numbers in a line of metrics. Those of an inner object are named as in "rewards/length".
func Figures(line any) map[string]float64 {
	var fields map[string]any
	text, _ := json.Marshal(line) // it is, or was read from, a line of JSON
	_ = json.Unmarshal(text, &fields)
	figures := map[string]float64{}
	for name, value := range fields {
		switch v := value.(type) {
		case float64:
			figures[name] = v
		case map[string]any:
			for inner, figure := range Figures(v) {
				figures[name+"/"+inner] = figure
			}
		}
	}
	return figures
}
