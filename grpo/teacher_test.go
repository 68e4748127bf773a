package grpo

import (
	"slices"
	"testing"

	"github.com/rltool/rltool/rollout"
)

func TestATeachersAdvantageIsAddedToTheRewardsOnSampledTokensAlone(t *testing.T) {
	call := rollout.Turn{Parent: -1, PromptIDs: []int{1}, SampledIDs: []int{2, 3}, Logprobs: []float64{-1, -2}}
	answer := rollout.Turn{Parent: 0, PromptIDs: []int{4, 5}, SampledIDs: []int{6}, Logprobs: []float64{-0.5}}
	call.Trained, answer.Trained = true, true
	for advantage, want := range map[float64][]float64{0: {0, 0.75, -1, 0, 0, 0}, 2: {0, 2.75, 1, 0, 0, 2}} {
		group := Group{
			Episodes:        []rollout.Episode{{Turns: []rollout.Turn{call, answer}}},
			Advantages:      []float64{advantage},
			TeacherLogprobs: []TokenValues{{{-0.25, -3}, {-0.5}}},
		}
		batches, err := Algorithm{Updates: 1}.Batches([]Group{group})
		if err != nil || len(batches) != 1 {
			t.Fatalf("got %v, %v", batches, err)
		}
		got := batches[0].Rows[0].Advantages
		if advantage == 0 { // the last turn agrees with the teacher, and so has nothing to learn
			want = want[:3]
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a reward's advantage of %v, the tokens have %v, want %v", advantage, got, want)
		}
	}
}
