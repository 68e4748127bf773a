package grpo_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout"
)

func ExampleTurnAdvantages() {
	// By hand: the returns are [1, 0] and [0.5, 1], whose means by turn are 0.75 and 0.5.
	// Both episodes earn 1, so their plain returns would tie.
	fmt.Println(grpo.TurnAdvantages([][]float64{{1, 0}, {0, 1}}, 0.5, grpo.Advantages))
	// Output: [[0.25 -0.5] [-0.25 0.5]]
}

func TestUndiscountedRewardsAtTheEndGiveEachTurnItsEpisodesAdvantage(t *testing.T) {
	byTurn := grpo.TurnAdvantages([][]float64{{0, 0, 1}, {0}, {0, 0.5}, {}}, 1, grpo.Advantages)
	if want := "[[0.625 0.625 0.625] [-0.375] [0.125 0.125] []]"; fmt.Sprint(byTurn) != want {
		t.Errorf("got %v, want %s", byTurn, want)
	}
}

func TestEachTurnIsTrainedWithItsOwnAdvantage(t *testing.T) {
	episode := rollout.Episode{Turns: []rollout.Turn{
		{Parent: -1, PromptIDs: []int{1}, SampledIDs: []int{2}, Trained: true},
		{Parent: 0, PromptIDs: []int{3}, SampledIDs: []int{4, 5}, Trained: true},
	}}
	group := grpo.Group{
		Episodes:       []rollout.Episode{episode},
		Advantages:     []float64{0},
		TurnAdvantages: [][]float64{{0.25, -0.5}},
	}
	batches, err := grpo.Algorithm{Updates: 1, Filters: true}.Batches([]grpo.Group{group})
	if want := []float64{0, 0.25, 0, -0.5, -0.5}; err != nil || !slices.Equal(batches[0].Rows[0].Advantages, want) {
		t.Errorf("got %v and %v, want %v", batches, err, want)
	}
}
