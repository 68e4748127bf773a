package trainer

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/rollout"
)

// Every run's greedy episodes have this seed, and not the run's own. So runs that differ in their seed are measured
// alike, and share the untrained model's episodes. It is also the default of rltool eval.
const scoringSeed = 0

// solve runs and scores a greedy episode of each problem, and says how long such a score takes.
// The untrained model's episodes come from an earlier run where they can, and are scored by this run's rewards.
func (s *stages) solve(
	ctx context.Context, state run.State, problems []dataset.Problem, scoring rollout.Job,
) (groups []run.Group, took time.Duration, err error) {
	kept, identity := s.baselinesOf(ctx, state, problems)
	if identity != "" {
		baseline, found := kept.Find(identity)
		// The score after training is of as many problems, so --time must have room for them all.
		inTime := scoring.Until.IsZero() || baseline.Took < time.Until(scoring.Until)
		if found && inTime && s.areComplete(baseline.Episodes, problems) {
			groups, err = s.reuse(ctx, baseline, problems, scoring)
			return groups, baseline.Took, err
		}
	}
	groups, took, err = s.solveGreedily(ctx, state, problems, scoring)
	baseline := run.Baseline{Identity: identity, Took: took}
	for _, record := range run.Records(groups) {
		baseline.Episodes = append(baseline.Episodes, record.Episode)
	}
	if err == nil && identity != "" && s.areComplete(baseline.Episodes, problems) {
		kept.Keep(baseline)
	}
	return groups, baseline.Took, err
}

// baselinesOf returns where a state's episodes are kept, and their identity. That is "" if they are not to be shared.
func (s *stages) baselinesOf(
	ctx context.Context, state run.State, problems []dataset.Problem,
) (kept run.Baselines, identity string) {
	runner := s.job.Runner
	untrained := state.Step == 0 && (state.Result() == "" || state.Result() == run.InitDir)
	if !untrained || runner.Agent != rollout.Agent(s.job.session.Agent) { // nothing identifies a program's own agent
		return kept, ""
	}
	// A world may depend on what no digest can see, which only the runs of one sweep take to stand still.
	// A function may want to look into it, and a stored episode has none.
	sweep := ""
	if runner.Env != nil {
		sweep = os.Getenv(session.SweepVariable)
		if sweep == "" || s.job.options.Uses("py") {
			return kept, ""
		}
	}
	kept, found := run.OpenBaselines()
	if !found {
		return kept, ""
	}
	ofSession, known := s.job.session.BaselineIdentity(ctx, s.setup.model)
	if !known {
		return kept, ""
	}
	whole := s.withWeights(digest.New(ctx, ofSession, sweep, problems, runner.System, runner.Sampling), state)
	if ctx.Err() != nil {
		return kept, ""
	}
	return kept, whole.String()
}

// areComplete reports whether each problem has a complete episode.
func (s *stages) areComplete(episodes []rollout.Episode, problems []dataset.Problem) bool {
	isIncomplete := func(episode rollout.Episode) bool { return !s.isComplete(episode) }
	return len(episodes) == len(problems) && !slices.ContainsFunc(episodes, isIncomplete)
}

// isComplete reports whether an episode did not fail, and was not cut short by the worker's longest conversation.
// That length goes by the free memory, so it cannot be a part of a score's identity.
func (s *stages) isComplete(episode rollout.Episode) bool {
	longest := s.job.session.Worker.MaxLength
	tokens := s.job.options.MaxTokens
	for _, turn := range episode.Turns {
		tokens += len(turn.PromptIDs) + len(turn.SampledIDs)
	}
	return episode.Stop != rollout.StopFailed && (longest == 0 || tokens <= longest)
}

// reuse grades and rewards a baseline's episodes.
func (s *stages) reuse(
	ctx context.Context, baseline run.Baseline, problems []dataset.Problem, scoring rollout.Job,
) ([]run.Group, error) {
	s.console.Notice(fmt.Sprintf("The untrained model's replies to %d problems are reused from an earlier run, "+
		"and scored by this run's rewards. %s=off takes them anew.", len(problems), run.BaselinesVariable))
	if s.job.options.Time > 0 { // or else a later run would train for longer than the first, and seem better
		s.journal.clock.started = s.journal.clock.started.Add(-baseline.Took)
	}
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(rollout.GroupsScoredAtOnce)
	if len(s.policy.yardstick.Reward.Programs()) > 0 { // which may have a state, and so gets them in order
		work.SetLimit(1)
	}
	groups := make([]run.Group, len(problems))
	for i, problem := range problems {
		scoring.Progress(i, len(problems))
		work.Go(func() (err error) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			sampled := rollout.Group{Problem: problem, Episodes: baseline.Episodes[i : i+1]}
			groups[i], err = s.policy.measure(ctx, sampled)
			groups[i].SetPlace(0, i)
			return err
		})
	}
	err := work.Wait()
	if err == nil {
		s.console.showFirstEpisode(groups[0][0])
	}
	return slices.DeleteFunc(groups, func(g run.Group) bool { return g == nil }), err
}
