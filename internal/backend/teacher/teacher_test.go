package teacher

import (
	"context"
	"fmt"
	"testing"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout"
)

// byID gives each token minus its id as its logprob.
type byID struct{ model }

func (byID) score(_ context.Context, rows []grpo.Row) ([][]float64, error) {
	scores := make([][]float64, len(rows))
	for r, row := range rows {
		for i, id := range row.Tokens {
			if row.Trained[i] {
				scores[r] = append(scores[r], float64(-id))
			}
		}
	}
	return scores, nil
}

func TestEachTurnOfATreeGetsTheLogprobsOfItsOwnTokens(t *testing.T) {
	turn := func(parent int, sampled ...int) rollout.Turn {
		return rollout.Turn{Parent: parent, PromptIDs: []int{99}, SampledIDs: sampled, Trained: true}
	}
	outside := rollout.Turn{Parent: -1, Outside: true}
	episodes := []rollout.Episode{
		{Turns: []rollout.Turn{turn(-1, 1, 2), turn(0, 3), outside, turn(0, 4, 5), turn(-1, 6)}},
		{Turns: []rollout.Turn{turn(-1, 7)}, Stop: rollout.StopFailed},
		{Turns: []rollout.Turn{turn(-1, 8)}},
	}
	logprobs, err := (&Teacher{model: byID{}}).Logprobs(t.Context(), episodes)
	if got, want := fmt.Sprint(logprobs), "[[[-1 -2] [-3] [] [-4 -5] [-6]] [] [[-8]]]"; err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}
