package session

import (
	"cmp"
	"context"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// UseBenchmarkReward replaces the default reward, which suits arithmetic, with a benchmark's or an environment's.
func UseBenchmarkReward(o *config.Options) error {
	benchmark := catalog.Standard().Benchmark(o.Data)
	if o.EvalData != "" && catalog.Standard().Benchmark(o.EvalData).Name != benchmark.Name {
		return usage.Errorf("a benchmark brings its own agent, so --data and --eval-data must be of one kind; " +
			"score the other afterwards, with rltool eval")
	}
	if added, isDefault := config.CutDefaultReward(o.Reward); benchmark.Name != "" && isDefault && added == "" {
		o.Reward = cmp.Or(benchmark.Reward, "accuracy=1")
	}
	if o.Env != "" && o.Reward == config.DefaultReward {
		o.Reward = "env=1"
	}
	return nil
}

// HasDefaultReward reports whether the reward is the default one, with anything that an algorithm has added.
func HasDefaultReward(o *config.Options) bool {
	_, isDefault := config.CutDefaultReward(o.Reward)
	return isDefault && len(reward.Items(o.Reward, "agent")) == 0
}

// AddProgramReward adds the reward that an agent's program reports to the default ones,
// or with no golds puts it in their place.
func AddProgramReward(o *config.Options, hasGolds bool) {
	o.Reward += ",agent=1"
	if !hasGolds {
		o.Reward, _ = config.CutDefaultReward(o.Reward)
	}
}

// OpenGrader sets the grader, unless there is one. It starts no process.
func (s *Session) OpenGrader() *reward.Grader {
	if s.Grader == nil {
		s.Grader = reward.NewGrader(s.rewardOptions())
	}
	return s.Grader
}

// OpenRewards sets the grader, the rewards and the metric, and reaches the judge. It starts no process.
func (s *Session) OpenRewards(ctx context.Context) (err error) {
	o := &s.Options
	if o.RewardTimeout <= 0 {
		return usage.Errorf("--reward-timeout %v leaves a reward no time; use a duration such as 60s", o.RewardTimeout)
	}
	if err := checkPassEnv(o); err != nil {
		return err
	}
	options := s.rewardOptions()
	if o.Models.Has(o.JudgeServer, o.JudgeModel) && o.Uses("judge") {
		// A server that answers one request at a time makes each group wait for the others that it is sent with.
		patience := models.Patience{RetryFor: 30 * time.Second, Timeout: rollout.GroupsScoredAtOnce * o.RewardTimeout}
		if err := s.OpenJudge(ctx, patience); err != nil {
			return err
		}
		options.Judge = s.Judge
		o.JudgeModel = s.Judge.Name
	}
	s.OpenGrader()
	if s.Reward, err = reward.Parse(o.Reward, options); err != nil {
		return err
	}
	return s.openMetric(options)
}

// CheckGuardReward refuses that reward, or metric, where nothing could object to an episode.
func CheckGuardReward(o *config.Options) error {
	if o.Uses("guard") && o.Guards == nil && o.Tools == "" {
		return usage.Errorf("the guard reward needs guards in --config, or a high-risk tool")
	}
	return nil
}

// CheckSafetyReward refuses that reward, or metric, for problems like this one if they have no attacks.
func CheckSafetyReward(o *config.Options, problem dataset.Problem) error {
	if o.Uses("safety") && catalog.Standard().Benchmarks[problem.Benchmark].Guards == nil {
		return usage.Errorf("the safety reward needs problems with attacks; use --data safety")
	}
	return nil
}

// OpenJudge reaches the model that judges. It has no fallback, since another judge is another measure.
func (s *Session) OpenJudge(ctx context.Context, patience models.Patience) (err error) {
	o := &s.Options
	choice := models.Choice{
		Server:  o.JudgeServer,
		Model:   o.JudgeModel,
		KeyEnv:  o.JudgeKeyEnv,
		KeyFlag: "--judge-key-env",
	}
	s.Judge.Close()
	s.Judge, err = models.Open(ctx, o.Models, choice, patience, false)
	return err
}

func (s *Session) rewardOptions() reward.Options {
	o := &s.Options
	options := reward.Options{
		OpenRater:  s.OpenRater,
		MaxTokens:  o.MaxTokens,
		Python:     o.Python,
		Progress:   s.Show.Out(),
		Timeout:    o.RewardTimeout,
		Rubric:     o.Rubric,
		Benchmarks: catalog.Standard().Graders(),
		PassEnv:    o.PassEnv,
		KeyEnvs:    secrets(o).Keys,
	}
	if o.Teacher != "" {
		options.Teacher = s.AskTeacher
	}
	return options
}
