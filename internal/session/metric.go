package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/internal/session/probe"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// A Yardstick is what judges the episodes that are not trained on: held-out ones, validation and evaluations.
type Yardstick struct {
	Metric eval.Metric
	// Reward is the session's, and then Check.
	Reward reward.Mix
	// Check is the metric if that is no part of the reward, and else nil. Its weight is 0, so the total is the same.
	Check reward.Mix
	// Watch is [Session.Watch].
	Watch func(rollout.Group)
}

// openedMetric is what --metric names, once the rewards are open.
type openedMetric struct {
	// name is empty for the default, which follows the reward as it is when it is used.
	name  eval.Metric
	check reward.Mix
	// spellings has each part as the options write it, without its weight.
	spellings map[string]string
}

// names reports whether the metric is a part by its name, or a figure of that part's program, as in "PROGRAM/NAME".
func (m openedMetric) names(part reward.Part) bool {
	name, _, isFigure := strings.Cut(m.name.Part(), "/")
	return name == part.Name && (!isFigure || part.IsProgram())
}

// Yardstick returns that of the opened rewards.
func (s *Session) Yardstick() Yardstick {
	y := Yardstick{Metric: s.metric.name, Reward: slices.Concat(s.Reward, s.metric.check), Check: s.metric.check}
	y.Watch = s.Watch
	isAccuracy := func(p reward.Part) bool { return p.Name == "accuracy" && !p.IsProgram() }
	switch {
	case y.Metric != "":
	case s.Reward == nil, slices.ContainsFunc(s.Reward, isAccuracy):
		y.Metric = eval.Accuracy
	default:
		y.Metric = eval.Reward
	}
	return y
}

// MetricNeedsGold reports whether the metric itself goes by the gold, whatever the other rewards do.
func (y Yardstick) MetricNeedsGold() bool {
	others := func(p reward.Part) bool { return y.Metric != eval.Reward && p.Name != y.Metric.Part() }
	return y.Metric == eval.Accuracy || slices.DeleteFunc(slices.Clone(y.Reward), others).NeedsGold()
}

// openMetric finds --metric among the rewards, by its spelling or its name, or else opens it as a check.
func (s *Session) openMetric(options reward.Options) error {
	o := &s.Options
	s.metric = openedMetric{name: eval.Metric(o.Metric), spellings: map[string]string{}}
	spellings := config.Spellings(o.Reward)
	for i, part := range s.Reward {
		s.metric.spellings[part.Name] = spellings[i]
	}
	if !o.MetricIsAReward() {
		return nil
	}
	if i := slices.Index(spellings, o.Metric); i >= 0 && i < len(s.Reward) {
		s.metric.name = eval.PartMetric(s.Reward[i].Name)
		return nil
	}
	if config.Spellings(o.Metric) == nil && slices.ContainsFunc(s.Reward, s.metric.names) {
		return nil
	}
	if config.Spellings(o.Metric) == nil && s.Given("reward") && !s.Given("metric") {
		s.Show.Notice(fmt.Sprintf("The run's metric %s is no part of this --reward, so it is left out.", o.Metric))
		o.Metric, s.metric.name = "", ""
		return nil
	}
	check, err := parseCheck(o.Metric, options)
	if err != nil {
		return err
	}
	for name, n := check.Name, 2; s.Reward.Has(check.Name); n++ {
		check.Name = fmt.Sprint(name, n)
	}
	s.metric.name = eval.PartMetric(check.Name)
	s.metric.check = reward.Mix{check}
	s.metric.spellings[check.Name] = o.Metric
	return nil
}

func parseCheck(metric string, options reward.Options) (reward.Part, error) {
	spellings := config.Spellings(metric)
	if len(spellings) == 0 {
		return reward.Part{}, usage.Unknown("metric", metric, append([]string{"reward"}, reward.Forms()...)...)
	}
	mix, err := reward.Parse(metric, options)
	if err != nil {
		return reward.Part{}, fmt.Errorf("--metric: %w", err)
	}
	if len(mix) > 1 || spellings[0] != metric {
		return reward.Part{}, usage.Errorf("--metric takes one reward, without a weight; " +
			"to judge by a weighted sum, give it as --reward, with --metric reward")
	}
	mix[0].Weight = 0
	return mix[0], nil
}

// TryPrograms has the user's programs among some rewards score made-up replies, so that a broken one fails before a
// model loads, and a function gets its gold as it does in training.
func (s *Session) TryPrograms(ctx context.Context, mix reward.Mix, problems []dataset.Problem) error {
	programs := slices.DeleteFunc(slices.Clone(mix), func(p reward.Part) bool { return !p.IsProgram() })
	if len(programs) == 0 {
		return nil
	}
	warnings, forms, err := probe.Functions(ctx, programs, problems)
	// Which cheats would pay is no matter where nothing is trained. TryEnv does this for an environment.
	if err == nil && s.Options.Env == "" {
		_, err = probe.Cheats(ctx, s.Grader, programs, problems, forms)
	}
	if err != nil {
		return usage.Errorf("%w", err)
	}
	for _, warning := range warnings {
		s.Show.Printf("Warning: %s", warning)
	}
	return nil
}

// Scoring describes the yardstick, for storing beside the episodes that it scores.
func (s *Session) Scoring(ctx context.Context) run.Scoring {
	y := s.Yardstick()
	scoring := run.Scoring{Metric: y.Metric, Parts: map[string]run.ScoringPart{}}
	for _, part := range y.Reward {
		scoring.Parts[part.Name] = run.ScoringPart{Weight: part.Weight, SHA256: s.partDigest(ctx, part)}
	}
	return scoring
}

// partDigest covers what decides a part's pay. A file counts by its content, wherever it is.
func (s *Session) partDigest(ctx context.Context, part reward.Part) string {
	o, alone := &s.Options, reward.Mix{part}
	spelling := s.metric.spellings[part.Name]
	switch {
	case part.IsProgram() && len(reward.Items(spelling, "py")) > 0:
		function := spelling[strings.LastIndexByte(spelling, ':')+1:]
		return digest.New(ctx, function).Program(alone.Programs()[0]).String()
	case part.IsProgram():
		return digest.New(ctx).Program(alone.Programs()[0]).String()
	case len(reward.Items(spelling, "env")) > 0 && s.Env != nil: // two environments' rewards are two measures
		return s.envDigest(ctx)
	case part.IsModel():
		return RaterDigest(ctx, strings.TrimPrefix(spelling, "model:"))
	case part.IsTeacher():
		return modelDigest(ctx, o.Teacher, o.Models.Answering(o.Teacher))
	case alone.Schemas() != nil:
		return digest.New(ctx, alone.Schemas()).String()
	case len(reward.Items(spelling, "judge")) > 0:
		return digest.New(ctx, spelling, o.JudgeModel, o.Models[o.JudgeModel].Model, o.Rubric).String()
	}
	return digest.New(ctx, spelling).String()
}

// StoredScoring returns what a run's held-out episodes were scored by.
// The first release stored none, and then each part is known only by the whole of --reward.
func (r *Run) StoredScoring() run.Scoring {
	if r.Scoring.Metric != "" {
		return r.Scoring
	}
	whole := run.ScoringPart{Weight: 1, SHA256: digest.New(context.Background(), r.Options.Reward).String()}
	scoring := run.Scoring{Metric: eval.Reward, Parts: map[string]run.ScoringPart{"--reward": whole}}
	if r.Options.JudgedByAccuracy() {
		scoring.Metric = eval.Accuracy
	}
	return scoring
}
