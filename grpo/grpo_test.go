package grpo_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout"
)

func ExampleAdvantages() {
	fmt.Println(grpo.Advantages([]float64{1, 0, 0, 0}))
	// Output: [0.75 -0.25 -0.25 -0.25]
}

func ExampleStandardizedAdvantages() {
	// By hand: mean 0.25 and std 0.5, so the one correct answer gets 0.75/0.5001.
	fmt.Printf("%.4f\n", grpo.StandardizedAdvantages([]float64{1, 0, 0, 0}))
	// Output: [1.4997 -0.4999 -0.4999 -0.4999]
}

func ExampleLeaveOneOutAdvantages() {
	// By hand: 4 - (1+1)/2, and 1 - (4+1)/2.
	fmt.Println(grpo.LeaveOneOutAdvantages([]float64{4, 1, 1}))
	// Output: [3 -1.5 -1.5]
}

func ExampleBestAgainstWorst() {
	fmt.Println(grpo.BestAgainstWorst([]float64{1.1, 0, 1.2, 0}))
	// Output: [0 -1 1 0]
}

func TestTiedGroupsGetExactlyZero(t *testing.T) {
	tenth := 0.1
	for _, rewards := range [][]float64{{}, {3}, {0.1, 0.1, 0.1}, {tenth + 0.2, 0.3}} {
		estimators := []func([]float64) []float64{
			grpo.Advantages, grpo.StandardizedAdvantages, grpo.LeaveOneOutAdvantages, grpo.BestAgainstWorst,
		}
		for _, advantages := range estimators {
			if !slices.Equal(advantages(rewards), make([]float64, len(rewards))) {
				t.Errorf("%v has an advantage", rewards)
			}
		}
	}
}

func TestOnlySampledTokensAreTrained(t *testing.T) {
	episode := rollout.Episode{Turns: []rollout.Turn{
		{Parent: -1, PromptIDs: []int{1, 2}, SampledIDs: []int{3}, Logprobs: []float64{-0.5}, Trained: true},
		{Parent: 0, PromptIDs: []int{4}, SampledIDs: []int{5, 6}, Trained: true},
	}}
	var batch grpo.Batch
	batch.Add(episode, 2)
	batch.Add(episode, 0)
	episode.Stop = rollout.StopFailed
	batch.Add(episode, 2)
	want := grpo.Batch{SampledTokens: 6, Episodes: 2, Rows: []grpo.Row{{
		Tokens: []int{1, 2, 3, 4, 5, 6}, Trained: []bool{false, false, true, false, true, true},
		Advantages: []float64{0, 0, 2, 0, 2, 2}, Logprobs: []*float64{nil, nil, new(-0.5), nil, nil, nil},
		Turns: []int{0, 1},
	}}}
	if !reflect.DeepEqual(batch, want) {
		t.Errorf("got %+v, want %+v", batch, want)
	}
}

func TestEachSampledTokenOfATreeIsTrainedOnceAfterItsOwnPath(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var episode rollout.Episode
		want := map[int][]int{}
		for i := range 1 + rng.IntN(8) {
			turn := rollout.Turn{
				Parent: rng.IntN(i+1) - 1, PromptIDs: []int{100 + i}, SampledIDs: []int{i}, Trained: rng.IntN(4) > 0,
			}
			if episode.Turns = append(episode.Turns, turn); turn.Trained {
				for _, j := range episode.Path(i) {
					want[i] = append(want[i], 100+j, j)
				}
			}
		}
		var batch grpo.Batch
		batch.Add(episode, 1)
		got, count := map[int][]int{}, 0
		for _, row := range batch.Rows {
			for i, trained := range row.Trained {
				if trained {
					got[row.Tokens[i]], count = row.Tokens[:i+1], count+1
				}
			}
		}
		if !reflect.DeepEqual(got, want) || count != len(want) || batch.SampledTokens != count {
			t.Fatalf("trained %v (%d), want %v", got, count, want)
		}
	}
}
