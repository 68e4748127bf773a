package reward

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A programReply is what a user's program or function answers to a group.
type programReply struct {
	// Scores has for each episode a number, or an object of named parts.
	Scores []any                `json:"scores"`
	Logged map[string][]float64 `json:"logged"`
	Error  string               `json:"error"`
}

func (r programReply) tally() (tally, error) {
	t := tally{logged: r.Logged}
	maps.DeleteFunc(t.logged, func(_ string, values []float64) bool { return len(values) == 0 })
	for i, score := range r.Scores {
		value, named, err := readScore(score)
		if err != nil {
			return tally{}, fmt.Errorf("it gave %w for reply %d, and must give a finite number", err, i+1)
		}
		t.values = append(t.values, value)
		t.named = append(t.named, named)
	}
	return t, nil
}

// totalNames are those by which named parts may state their own total. The first that is there counts.
var totalNames = []string{"reward", "score", "total"}

// readScore returns a number as it is, and of named parts their stated total, or else their sum.
func readScore(score any) (value float64, named map[string]float64, err error) {
	object, isObject := score.(map[string]any)
	if !isObject {
		value, err = readScoreNumber(score)
		return value, nil, err
	}
	named = map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(object)) { // a sum of floats depends on their order
		if named[name], err = readScoreNumber(object[name]); err != nil {
			return 0, nil, fmt.Errorf("%w as the part %q", err, name)
		}
		value += named[name]
	}
	for _, name := range totalNames {
		if total, stated := named[name]; stated {
			delete(named, name)
			return total, named, nil
		}
	}
	return value, named, nil
}

func readScoreNumber(score any) (float64, error) {
	switch value := score.(type) {
	case float64:
		return value, nil
	case nil: // which is how JavaScript writes NaN
		return 0, errors.New("null")
	}
	return 0, fmt.Errorf("%.40q", fmt.Sprint(score))
}
