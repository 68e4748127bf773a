package reward_test

import (
	"slices"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

func TestCausingAnExceptionNeverBeatsLosing(t *testing.T) {
	earning := func(unjudged string, rewards ...float64) (a reward.Attempt) {
		a.World = &rollout.Visit{Unjudged: unjudged}
		for _, r := range rewards {
			a.Turns = append(a.Turns, rollout.Turn{Reward: r})
		}
		return a
	}
	group := []reward.Attempt{earning("", 0.5, 1), earning("", 0.5, -1), earning("KeyError", 0.5, 0)}
	got := testkit.Must(reward.Env().Score(t.Context(), dataset.Problem{}, group))
	if want := []float64{1.5, -0.5, -0.5}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if _, err := reward.Env().Score(t.Context(), dataset.Problem{}, []reward.Attempt{{}}); err == nil {
		t.Error("an episode without a world was paid")
	}
}
