package trainer

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

// yardstick returns what judges the held-out and validation episodes.
func (j *Job) yardstick() session.Yardstick {
	j.session.Reward = j.Reward // which a program may have replaced
	return j.session.Yardstick()
}

// measure scores episodes that are not trained on. Only these meet a metric that is no part of the reward.
func (p *policy) measure(ctx context.Context, sampled rollout.Group) (run.Group, error) {
	return run.ScoreGroup(ctx, p.grader, p.yardstick.Reward, sampled)
}

// noticeMissingMetric is for a named part that a program has not given. It may yet, for replies that are better.
func (s *stages) noticeMissingMetric(before []run.Group) {
	metric := s.policy.yardstick.Metric
	if s.job.options.MetricIsAReward() && !before[0][0].FromData && metric.Mean(run.Outcomes(before)) == nil {
		s.console.Notice(fmt.Sprintf("No episode has the metric %s, so validation has nothing to go by. "+
			"If its name is wrong, stop the run, and give --metric one of those above.", metric))
	}
}

// checkGoldsForMetric refuses a metric that the user has named and that the problems to be scored cannot give.
func (j *Job) checkGoldsForMetric() error {
	scored := slices.Concat(j.HeldOut, j.Validation)
	lacking := len(scored) - countGolds(scored)
	if j.options.Metric == "" || lacking == 0 || !j.yardstick().MetricNeedsGold() {
		return nil
	}
	return usage.Errorf("--metric %s goes by the gold, which %d of the %d problems to be scored lack; "+
		"name its column with --map answer=COLUMN, or use a metric that needs none",
		j.options.Metric, lacking, len(scored))
}

// suitRewardToRows is for a run that has a reward only to be judged by.
// Where the default one would lack its golds, the metric takes its place. In distillation that may be the teacher.
func (j *Job) suitRewardToRows(ctx context.Context) error {
	o := j.options
	rewarded := j.HeldOut
	if o.Distills() {
		rewarded = slices.Concat(j.Train, j.HeldOut)
	}
	if j.trainsOnReward() || !j.Reward.NeedsGold() || countGolds(rewarded) == len(rewarded) {
		return nil
	}
	if o.Distills() && o.Metric == "" {
		o.Metric = "teacher"
	}
	if !o.MetricIsAReward() {
		return nil
	}
	trained := o.Reward
	if added, isDefault := config.CutDefaultReward(trained); !isDefault || added != "" {
		return usage.Errorf("--reward %s needs golds, which some held-out problems lack; "+
			"leave it out, and the run is judged by --metric alone", o.Reward)
	}
	o.Reward = o.Metric
	err := j.session.OpenRewards(ctx)
	o.Reward = trained // or a run that goes on from this one would train on the metric
	j.Reward = j.session.Reward
	return err
}
