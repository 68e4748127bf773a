package trainer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/progress"
	"github.com/rltool/rltool/rollout"
)

// Under --time, the first score starts no more problems after this share of it.
const scoringShare = 0.2

// scoreHeldOut scores the policy, and stores the episodes under a name. A resumed run reads those that it has.
func (s *stages) scoreHeldOut(ctx context.Context, name string) ([]run.Group, error) {
	job := s.job
	if len(job.HeldOut) == 0 {
		return nil, nil
	}
	groups, err := run.ReadGroups(s.journal.dir.Episodes(name))
	if errors.Is(err, fs.ErrNotExist) {
		groups, err = s.scoreAnew(ctx, name)
	}
	if err != nil {
		return nil, fmt.Errorf("scoring held-out problems: %w", err)
	}
	if groups == nil {
		s.console.noticeInVerdict("no held-out row could be scored; they are too long, or have no reply")
		job.HeldOut = nil
		return nil, nil
	}
	scored := groups[len(groups)-1][0].Group + 1
	if scored < len(job.HeldOut) && job.options.Time > 0 {
		s.console.noticeInVerdict(
			fmt.Sprintf("--time left room to score only %d of the %d held-out problems", scored, len(job.HeldOut)))
		job.HeldOut = job.HeldOut[:scored]
	}
	wasPaid := func(r run.Record) bool { return r.Score != nil && r.Reward > 0 }
	s.policy.hasEarnedReward = slices.ContainsFunc(run.Records(groups), wasPaid)
	return groups, nil
}

func (s *stages) scoreAnew(ctx context.Context, name string) ([]run.Group, error) {
	start := time.Now()
	scoring := rollout.Job{Progress: s.console.Counter("Scoring held-out problems")}
	if limit := s.job.options.Time; limit > 0 && name == run.Before {
		scoring.Until = start.Add(time.Duration(scoringShare * float64(limit)))
	}
	groups, took, err := s.assessTimed(ctx, s.stateOfScore(name), s.job.HeldOut, scoring)
	if err != nil || groups == nil {
		return nil, errors.Join(err, s.journal.saveEpisodes("failed-"+name, groups))
	}
	s.journal.clock.scoring = took
	s.console.Printf("%s", progress.Score(name, groups, time.Since(start)))
	if name == run.Before {
		s.noticeMissingMetric(groups)
	}
	s.console.noticeFailures(eval.Summarize(run.Outcomes(groups)).Errors, s.journal.dir)
	return groups, s.journal.saveEpisodes(name, groups)
}

// stateOfScore returns the policy that a score's name stands for.
// That is an earlier one than the run's if a stored score has been deleted or set aside.
func (s *stages) stateOfScore(name string) run.State {
	state := s.journal.state
	switch {
	case name == run.AfterSFT && state.Stage > 0:
		return run.State{Checkpoint: run.SFTDir}
	case name != run.Before || state.Step == 0:
		return state
	case s.job.init.Folder != "":
		return run.State{Checkpoint: run.InitDir}
	}
	return run.State{}
}

// An assessFunc scores a state's policy on some problems. Of the job it takes the deadline and the progress.
type assessFunc func(context.Context, run.State, []dataset.Problem, rollout.Job) ([]run.Group, error)

// assess has the policy solve the problems greedily.
// Where too few have a gold for that to show anything, it takes the logprobs of their own replies.
// A reward model rates those.
func (s *stages) assess(
	ctx context.Context, state run.State, problems []dataset.Problem, scoring rollout.Job,
) ([]run.Group, error) {
	groups, _, err := s.assessTimed(ctx, state, problems, scoring)
	return groups, err
}

// assessTimed also says how long the next such score will take, which is longer where this one has been reused.
func (s *stages) assessTimed(
	ctx context.Context, state run.State, problems []dataset.Problem, scoring rollout.Job,
) ([]run.Group, time.Duration, error) {
	job := s.job
	if !job.goesByLikelihood() {
		return s.solve(ctx, state, problems, scoring)
	}
	start := time.Now()
	groups, err := job.transcriber(job.lastStage()).scoreReplies(ctx, problems, s.journal.adapterOf(state), scoring)
	return groups, time.Since(start), err
}

func (j *Job) goesByLikelihood() bool {
	fewGolds := 2*countGolds(j.HeldOut) <= len(j.HeldOut)
	return j.lastStage().FromData && j.Reward.NeedsGold() && fewGolds || j.options.TrainsRewardModel()
}
