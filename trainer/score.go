package trainer

import (
	"context"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A record is one line of a file of episodes.
type record struct {
	// Step is 0 for a held-out episode, and Group is the problem's place in its step.
	Step  int `json:"step"`
	Group int `json:"group"`
	eval.Outcome
	// Score is nil for an episode that failed, or was given.
	*reward.Score
	Advantage float64 `json:"advantage"`
	// Given is true for the data's own replies, and Logprob is their sum where they were held out.
	Given   bool     `json:"given,omitempty"`
	Logprob *float64 `json:"logprob,omitempty"`
}

func recordsOf(step, firstGroup int, groups []rollout.Group) (records []record) {
	for i, group := range groups {
		for _, episode := range group.Episodes {
			records = append(records, record{Step: step, Group: firstGroup + i, Outcome: eval.Outcome{Problem: group.Problem, Attempt: reward.Attempt{Episode: episode}}})
		}
	}
	return records
}

// groupsOf cuts one step's records into their groups, without copying.
func groupsOf(records []record) (groups [][]record) {
	for from, to := 0, 1; to <= len(records); to++ {
		if to == len(records) || records[to].Group != records[from].Group {
			groups, from = append(groups, records[from:to]), to
		}
	}
	return groups
}

func (j *Job) scoreAll(ctx context.Context, records []record) error {
	for _, group := range groupsOf(records) {
		if err := j.score(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// score fills in one group's verdicts, rewards and advantages. A failed episode gets none, and
// does not move the others' mean: an outage is not a wrong answer.
func (j *Job) score(ctx context.Context, group []record) (err error) {
	var ran []*record
	var attempts []reward.Attempt
	for i := range group {
		r := &group[i]
		if r.Outcome, err = eval.Grade(ctx, j.grader, r.Problem, r.Episode); err != nil {
			return err
		}
		if r.Sample = i; r.Stop != rollout.StopFailed {
			ran, attempts = append(ran, r), append(attempts, r.Attempt)
		}
	}
	scores, err := j.Reward.Score(ctx, group[0].Problem, attempts)
	if err != nil {
		return err
	}
	algorithm, merits := j.lastStage(), make([]float64, len(scores))
	for i, score := range scores {
		if !algorithm.byVerdict {
			merits[i] = score.Reward
		} else if ran[i].Correct {
			merits[i] = 1
		}
	}
	for i, advantage := range algorithm.advantages(merits) {
		ran[i].Score, ran[i].Advantage = &scores[i], advantage
	}
	return nil
}

// parseRewards sets the job's grader and rewards. It starts no process.
func (j *Job) parseRewards(ctx context.Context) (err error) {
	o := &j.options
	if o.RewardTimeout <= 0 {
		return usage.Errorf("--reward-timeout %v leaves a reward no time; use a duration such as 60s", o.RewardTimeout)
	}
	if err := o.checkPassEnv(); err != nil {
		return err
	}
	options := reward.Options{
		MaxTokens: o.MaxTokens, Python: o.Python, Progress: j.progress, Timeout: o.RewardTimeout, Rubric: o.Rubric,
		Benchmarks: catalog.Standard().Graders(), PassEnv: o.PassEnv, KeyEnvs: o.Secrets().Keys,
	}
	if o.Models.Has(o.JudgeServer, o.JudgeModel) && len(reward.Items(o.Reward, "judge")) > 0 {
		// No fallback: another judge is another reward.
		if j.judgeModel, err = models.Open(ctx, o.Models, o.Judge(), models.Patience{RetryFor: 30 * time.Second, Timeout: o.RewardTimeout}, false); err != nil {
			return err
		}
		options.Judge, o.JudgeModel = j.judgeModel, j.judgeModel.Name
	}
	j.grader = reward.NewGrader(options)
	j.Reward, err = reward.Parse(o.Reward, options)
	return err
}

func (j *Job) close() {
	_, _ = j.grader.Close(), j.Reward.Close() // they only stop processes
	if j.judgeModel.Close(); j.agent != nil {
		_ = j.agent.Close()
	}
}
