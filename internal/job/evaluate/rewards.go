package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/rollout"
)

// Choose takes the named run as [session.Session.ChooseRun] does, with its reward and its metric.
func (e *Evaluation) Choose(name string) error {
	if err := e.ChooseRun(name); err != nil || e.Run == nil {
		return err
	}
	e.Options.InheritReward(e.Run.Options, e.Given)
	return nil
}

// openRewards comes before the data is read, since the rewards say whether that needs golds.
func (e *Evaluation) openRewards(ctx context.Context) error {
	o := &e.Options
	if e.Sources != nil {
		o.Data = e.Sources[0] // a benchmark is scored alone
	}
	if e.Run != nil && e.Sources != nil {
		e.SuitAgentToData(e.Run.Options)
	}
	if e.Run != nil {
		if err := e.Run.CheckTrust(*o, e.Given); err != nil {
			return err
		}
	}
	// The data may yet change the default agent, so that is only tried here, for the length that rewards go by.
	trial := *o
	err := cmp.Or(session.ResolveAgent(&trial), session.CheckGuardReward(&trial), session.UseBenchmarkReward(o))
	if err = cmp.Or(err, session.CheckEnvReward(o)); err != nil {
		return err
	}
	o.MaxTokens = trial.MaxTokens
	err = e.OpenRewards(ctx)
	if err != nil && e.Run != nil && !e.Given("reward") && !e.Given("metric") {
		return fmt.Errorf("%s is scored by its own reward and metric, unless --reward and --metric name others: %w",
			e.Run.Dir, err)
	}
	return err
}

// rewardIsUnchosen reports whether the reward is only the default, which gives way where there are no golds.
func (e *Evaluation) rewardIsUnchosen() bool {
	return session.HasDefaultReward(&e.Options) && !e.Given("reward")
}

// goldRule requires golds only if something that the user has asked for goes by them.
func (e *Evaluation) goldRule() session.GoldRule {
	o, y := &e.Options, e.Yardstick()
	hasOtherMeasure := y.Check != nil || config.IsProgram(o.Agent) || e.wasJudgedByLikelihood()
	rewardGivesWay := e.rewardIsUnchosen() && hasOtherMeasure
	switch {
	case e.NoGold:
	case o.Metric != "" && y.MetricNeedsGold(), e.Reward.NeedsGold() && !rewardGivesWay:
		return session.GoldRequired
	}
	return session.GoldOptional
}

// wasJudgedByLikelihood reports whether the problems are those of a run that learned from rows without golds.
func (e *Evaluation) wasJudgedByLikelihood() bool {
	if e.Run == nil || e.Sources != nil {
		return false
	}
	result, _ := e.Run.Result() // an unfinished run has none
	return result.Metric == eval.Loss || result.Metric == eval.Margin
}

// suitRewards adapts a reward that the user has not chosen to the problems, and tries the rewards on them.
func (e *Evaluation) suitRewards(ctx context.Context, problems []dataset.Problem) error {
	o := &e.Options
	hasGolds := slices.ContainsFunc(problems, func(p dataset.Problem) bool { return p.Gold != "" })
	if !hasGolds && o.Metric != "" && e.Yardstick().MetricNeedsGold() {
		return usage.Errorf("--metric %s goes by the gold, and %s has none; use a metric that needs none",
			o.Metric, o.Data)
	}
	opened := o.Reward
	switch {
	case !e.rewardIsUnchosen():
	case config.IsProgram(o.Agent):
		session.AddProgramReward(o, hasGolds)
	case hasGolds:
	case e.Yardstick().Check != nil:
		o.Reward = o.Metric
	default: // the replies are only stored
		e.Reward = nil
	}
	if o.Reward != opened {
		if err := e.OpenRewards(ctx); err != nil {
			return err
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if err := session.CheckSafetyReward(o, problems[0]); err != nil {
		return err
	}
	rewards, known := e.Yardstick().Reward, problems
	if rewards.Classes() != nil { // as in the run, which knew also the classes that it held none of out
		known = slices.Concat(e.unscored, problems)
	}
	if err := rewards.Prepare(known); err != nil {
		return err
	}
	return e.TryPrograms(ctx, rewards, problems)
}

// scorer returns what grades an episode, and gives it the rewards if there are any.
func (e *Evaluation) scorer() func(context.Context, rollout.Group) (eval.Outcome, error) {
	grader, rewards := e.OpenGrader(), e.Yardstick().Reward
	return func(ctx context.Context, sampled rollout.Group) (eval.Outcome, error) {
		e.Watch(sampled)
		if len(rewards) == 0 {
			return eval.Grade(ctx, grader, sampled.Problem, sampled.Episodes[0])
		}
		group, err := run.ScoreGroup(ctx, grader, rewards, sampled)
		return group[0].Outcome, err
	}
}
