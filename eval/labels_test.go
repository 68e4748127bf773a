package eval

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// answering returns an outcome for each "gold>reply", and one that failed.
func answering(pairs ...string) []Outcome {
	outcomes := make([]Outcome, len(pairs)+1)
	for i, pair := range pairs {
		outcomes[i].Problem.Gold, outcomes[i].Output, _ = strings.Cut(pair, ">")
	}
	outcomes[len(pairs)].Problem = outcomes[0].Problem
	outcomes[len(pairs)].Stop = rollout.StopFailed
	return outcomes
}

// The figures are scikit-learn 1.9.1's, with labels=["bird", "cat", "dog", "fish"] and zero_division=0.
func TestLabelsAgreeWithScikitLearn(t *testing.T) {
	classes := testkit.Must(reward.Parse("label:cat|dog|bird|fish|newt", reward.Options{})).Classes()
	got := NewLabels(answering("cat>cat", "Cat>A cat.", "cat>dog", "cat>cat or dog", "dog>dog",
		"dog>cat", "dog>fish", "bird>", "bird>dog", "cat>cat"), classes)
	want := []Label{
		{Name: "bird", N: 2, Predicted: map[string]int{"dog": 1}, NoClass: 1},
		{
			Name: "cat", N: 5, Precision: 0.75, Recall: 0.6, F1: 2.0 / 3,
			Predicted: map[string]int{"cat": 3, "dog": 1}, NoClass: 1,
		},
		{
			Name: "dog", N: 3, Precision: 1.0 / 3, Recall: 1.0 / 3, F1: 1.0 / 3,
			Predicted: map[string]int{"cat": 1, "dog": 1, "fish": 1},
		},
		{Name: "fish", Predicted: map[string]int{}},
	}
	if !reflect.DeepEqual(got.Classes, want) || math.Abs(got.MacroF1-0.25) > 1e-12 {
		t.Errorf("got %+v", got)
	}
	if NewLabels(answering("cat>cat"), nil) != nil || NewLabels(nil, classes) != nil {
		t.Error("there are labels without classes, or without episodes")
	}
}
