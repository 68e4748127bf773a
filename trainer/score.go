package trainer

import (
	"context"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

var advantageByScale = map[string]func([]float64) []float64{"none": grpo.Advantages, "std": grpo.StandardizedAdvantages}

// A record is one line of a step's file of episodes.
type record struct {
	Step int `json:"step"`
	// Group is the problem's place in its step.
	Group int `json:"group"`
	eval.Outcome
	// Score is nil for an episode that failed.
	*reward.Score
	Advantage float64 `json:"advantage"`
}

// scoreGroups returns a record of every episode, even with an error, so that none is lost.
func (l *loop) scoreGroups(ctx context.Context, step int, groups []rollout.Group) (records []record, err error) {
	for i, group := range groups {
		first := len(records)
		for _, episode := range group.Episodes {
			records = append(records, record{Step: step, Group: i, Outcome: eval.Outcome{Problem: group.Problem, Attempt: reward.Attempt{Episode: episode}}})
		}
		if err == nil {
			err = l.score(ctx, records[first:])
		}
	}
	return records, err
}

// score fills in one group's verdicts, rewards and advantages. A failed episode gets none, and
// does not move the others' mean: an outage is not a wrong answer.
func (j *Job) score(ctx context.Context, group []record) error {
	var ran []*record
	var attempts []reward.Attempt
	for i := range group {
		if r := &group[i]; r.Stop != rollout.StopFailed {
			r.Verdict = reward.Grade(r.Output, r.Problem.Gold)
			ran, attempts = append(ran, r), append(attempts, r.Attempt)
		}
	}
	scores, err := j.Reward.Score(ctx, group[0].Problem, attempts)
	if err != nil {
		return err
	}
	rewards := make([]float64, len(scores))
	for i, score := range scores {
		rewards[i] = score.Reward
	}
	for i, advantage := range advantageByScale[j.options.Scale](rewards) {
		ran[i].Score, ran[i].Advantage = &scores[i], advantage
	}
	return nil
}
