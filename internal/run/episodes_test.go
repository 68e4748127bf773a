package run_test

import (
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// record is correct if it ends with an answer, and then earns 2 from a part of 1.
func record(stop rollout.Stop, advantage float64, ids ...int) (r run.Record) {
	r.Problem.Gold = "7"
	r.Stop = stop
	r.Advantage = advantage
	if stop == rollout.StopFailed {
		return r
	}
	r.Turns = []rollout.Turn{{Parent: -1, SampledIDs: ids, Tokens: len(ids), Trained: true}}
	r.Score = &reward.Score{Parts: map[string]float64{"accuracy": 0}}
	if stop == rollout.StopAnswer {
		r.Correct = true
		r.Score = &reward.Score{Reward: 2, Parts: map[string]float64{"accuracy": 1}}
	}
	return r
}

func twoGroups() []run.Group {
	groups := []run.Group{
		{
			record(rollout.StopAnswer, 1, 1, 2),
			record(rollout.StopCutOff, -1, 3, 4, 5, 6),
			record(rollout.StopFailed, 0),
		},
		{record(rollout.StopAnswer, 0, 1, 2), record(rollout.StopAnswer, 0, 1, 2)},
	}
	for place, group := range groups {
		group.SetPlace(1, place)
	}
	return groups
}

func TestGroupsAreReadAsTheyWereWritten(t *testing.T) {
	dir := run.Dir(t.TempDir())
	check(t, dir.WriteGroups(run.StepName(1), twoGroups()))
	equal(t, "groups", testkit.Must(run.ReadGroups(dir.StepFiles()[0])), twoGroups())
}

func TestMeasureLeavesAFailedEpisodeOutOfItsMeans(t *testing.T) {
	equal(t, "metrics", run.Measure(twoGroups()), run.Metrics{
		Reward:       new(6.0 / 4),
		Accuracy:     new(3.0 / 4),
		Rewards:      map[string]float64{"accuracy": 3.0 / 4},
		Groups:       2,
		UsefulGroups: 1,
		AllCorrect:   new(1.0 / 2),
		AllWrong:     new(0.0),
		Distinct:     4.0 / 5,
		Errors:       1,
		CutOff:       1.0 / 4,
		Tokens:       10,
		MeanTokens:   10.0 / 4,
	})
}
