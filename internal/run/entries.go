package run

import (
	"slices"
	"strings"

	"github.com/rltool/rltool/eval"
)

// An Entry is one line of an evaluation's episodes.jsonl.
type Entry struct {
	// Task is the episode's place in the evaluation, and Data its problem's source.
	Task int    `json:"task"`
	Data string `json:"data"`
	// TrainedOn is true if the model was trained on the problem.
	TrainedOn bool `json:"trained_on,omitempty"`
	eval.Outcome
}

// Entries are those of one evaluation, in order.
type Entries []Entry

// Outcomes returns the entries' outcomes: of all sources, or of the named one.
func (entries Entries) Outcomes(data string) (outcomes []eval.Outcome) {
	for _, entry := range entries {
		if data == "" || entry.Data == data {
			outcomes = append(outcomes, entry.Outcome)
		}
	}
	return outcomes
}

// Sources lists the entries' sources in order.
func (entries Entries) Sources() (names []string) {
	for _, entry := range entries {
		if !slices.Contains(names, entry.Data) {
			names = append(names, entry.Data)
		}
	}
	return names
}

// TrainedOn counts the problems that the model was trained on: of all sources, or of the named one.
func (entries Entries) TrainedOn(data string) (count int) {
	for _, entry := range entries {
		if entry.TrainedOn && entry.Sample == 0 && (data == "" || entry.Data == data) {
			count++
		}
	}
	return count
}

// Answerer names the model that a score is of: the one that was asked for, unless fallbacks have answered for it.
func (entries Entries) Answerer(asked string) string {
	var fallbacks []string
	answeredToo := false
	for _, entry := range entries {
		for _, turn := range entry.Turns {
			switch {
			case turn.Outside:
			case turn.InPlaceOf == "":
				answeredToo = true
			case !slices.Contains(fallbacks, turn.Model):
				fallbacks = append(fallbacks, turn.Model)
			}
		}
	}
	switch {
	case fallbacks == nil:
		return asked
	case answeredToo:
		return asked + ", and in its place " + strings.Join(fallbacks, " and ")
	}
	return strings.Join(fallbacks, " and ") + " in place of " + asked
}
