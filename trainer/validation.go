package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/view/report"
	"github.com/rltool/rltool/rollout"
)

// A stage stops early after this many validations in a row that are clearly below its best.
const dropsToStop = 2

// A validator scores a stage's checkpoints now and then, and picks the one that is its result.
type validator struct {
	// problems are the job's. They are set to nil if none of them can be scored.
	problems *[]dataset.Problem
	assess   assessFunc
	policy   *policy
	schedule *schedule
	journal  *journal
	console  *console
	reporter *report.Reporter
	onGPU    bool
}

// interval is longer where steps are several times quicker than a validation: where the replies are the data's own,
// and on a GPU, where validation waits for its longest reply and a step need not.
func (v *validator) interval() int {
	usual := 10
	switch {
	case v.schedule.stage.FromData:
		usual = 50
	case v.onGPU:
		usual = 25
	}
	return cmp.Or(v.schedule.options.ValidateEvery, usual)
}

// pending reports whether the latest step could be validated, and has not been.
func (v *validator) pending() bool {
	state := v.journal.state
	done := state.Best != nil && state.Best.Scores != nil &&
		state.Validations[len(state.Validations)-1].Step == state.Step
	return *v.problems != nil && !done
}

func (v *validator) validateIfDue(ctx context.Context) error {
	taken := v.schedule.taken()
	justBeforeLast := 2*v.schedule.stepsLeft() < float64(v.interval())
	if taken == 0 || taken%v.interval() != 0 || justBeforeLast || !v.pending() {
		return nil
	}
	return v.validate(ctx)
}

// validate scores the policy, and the first time also the stage's start, which a short run is thus spared.
// After a change of setup it scores the best checkpoint again.
func (v *validator) validate(ctx context.Context) error {
	state := v.journal.state
	best := cmp.Or(state.Best, &run.Best{Step: state.StageFrom, Checkpoint: state.Start})
	if best.Scores == nil {
		err := v.scoreCheckpoint(ctx, run.State{Step: best.Step, Checkpoint: best.Checkpoint})
		if err != nil || best.Step == state.Step {
			return err
		}
	}
	latest := run.State{Step: state.Step, Checkpoint: state.Checkpoint, PolicyVersion: state.PolicyVersion}
	return v.scoreCheckpoint(ctx, latest)
}

func (v *validator) scoreCheckpoint(ctx context.Context, served run.State) error {
	start := time.Now()
	groups, err := v.assess(ctx, served, *v.problems, rollout.Job{Progress: v.console.Counter("Validating")})
	if err := errors.Join(err, v.journal.saveEpisodes(run.ValidationName(served.Step), groups)); err != nil {
		return fmt.Errorf("validating: %w", err)
	}
	v.policy.takeIdleTime() // the servers were not idle
	figure, scores := validationScores(v.policy.yardstick.Metric, groups)
	if len(scores) == 0 {
		*v.problems = nil
		return nil
	}
	mean := stat.Mean(slices.Collect(maps.Values(scores)), nil)
	next := v.journal.state
	latest := run.Validation{Step: served.Step, Figure: figure, Score: mean}
	next.Validations = append(slices.Clip(next.Validations), latest)
	rankCheckpoint(&next, &run.Best{Step: served.Step, Checkpoint: served.Checkpoint, Scores: scores})

	v.journal.clock.validating = time.Since(start)
	v.console.Printf("%d validation problems at step %d: %s %.3f (the best is step %d)",
		len(scores), served.Step, figure, mean, next.Best.Step)
	v.reporter.Log(served.Step, map[string]float64{"validation": mean})
	return v.journal.commit(next)
}

// validationScores returns a figure for each problem, by its place. More is better.
func validationScores(metric eval.Metric, groups []run.Group) (figure string, scores map[int]float64) {
	scores = map[int]float64{}
	for _, group := range groups {
		record := group[0]
		value, known := metric.Of(record.Outcome)
		switch {
		case record.FromData && group.IsPair():
			figure = "margin"
			scores[record.Group] = group.Likelihood()
		case record.FromData:
			figure = "logprob"
			scores[record.Group] = -group.Likelihood()
		case known:
			figure = string(metric)
			scores[record.Group] = value
		}
	}
	return figure, scores
}

// rankCheckpoint makes a candidate the best if it is at least as good, and counts a drop if it is clearly worse.
func rankCheckpoint(state *run.State, candidate *run.Best) {
	if state.Best == nil || state.Best.Scores == nil {
		state.Best, state.Drops = candidate, 0
		return
	}
	var ofBest, ofCandidate []float64
	for _, place := range slices.Sorted(maps.Keys(candidate.Scores)) {
		if score, both := state.Best.Scores[place]; both {
			ofBest = append(ofBest, score)
			ofCandidate = append(ofCandidate, candidate.Scores[place])
		}
	}
	switch c := eval.ComparePaired(ofBest, ofCandidate); {
	case c.After >= c.Before:
		state.Best, state.Drops = candidate, 0
	case c.Fell():
		state.Drops++
	default:
		state.Drops = 0
	}
}

// chooseResult keeps the last checkpoint as the stage's result, unless validation clearly prefers another.
func (v *validator) chooseResult(ctx context.Context) error {
	v.policy.stopPool()
	if (v.journal.state.Best != nil || v.schedule.options.ValidateLast) && v.pending() {
		if err := v.validate(ctx); err != nil {
			return err
		}
	}
	state := &v.journal.state
	if state.Drops == 0 {
		return nil
	}
	if state.Drops >= dropsToStop {
		v.console.noticeInVerdict(fmt.Sprintf("training stopped at step %d, "+
			"after validation had clearly dropped twice in a row; try a lower --lr, or --kl 0.01", state.Step))
	}
	if state.Best.Checkpoint == "" {
		v.console.noticeInVerdict("validation clearly prefers the untrained model to this adapter")
		return nil
	}
	v.console.noticeInVerdict(fmt.Sprintf("validation clearly prefers step %d to the last, so the result is %s",
		state.Best.Step, state.Best.Checkpoint))
	state.Chosen = state.Best.Checkpoint
	return nil
}
