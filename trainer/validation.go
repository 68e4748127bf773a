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

// A validator scores a stage's checkpoints now and then, and picks the one that is its result.
type validator struct {
	// problems are the job's. They are set to nil if none of them can be scored.
	problems *[]dataset.Problem
	// standIns are training problems, on which a job that has no others can still confirm a collapse.
	standIns []dataset.Problem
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

// hasValidated reports whether the stage has validated this step or a later one, under the present setup.
func (v *validator) hasValidated(step int) bool {
	state := v.journal.state
	return state.Best != nil && state.Best.Scores != nil && state.Validations[len(state.Validations)-1].Step >= step
}

func (v *validator) validateIfDue(ctx context.Context) error {
	taken := v.schedule.taken()
	justBeforeLast := 2*v.schedule.stepsLeft() < float64(v.interval())
	if taken == 0 || taken%v.interval() != 0 || justBeforeLast || *v.problems == nil {
		return nil
	}
	return v.validate(ctx, latestOf(v.journal.state))
}

// latestOf returns the policy after a state's last step, whichever checkpoint is its result.
func latestOf(state run.State) run.State {
	return run.State{Step: state.Step, Checkpoint: state.Checkpoint, PolicyVersion: state.PolicyVersion}
}

// validate scores those of some policies that are later than its last. The first time it also scores the stage's
// start, which a short run is thus spared. After a change of setup it scores the best checkpoint again.
func (v *validator) validate(ctx context.Context, policies ...run.State) error {
	state := v.journal.state
	best := cmp.Or(state.Best, &run.Best{Step: state.StageFrom, Checkpoint: state.Start})
	for _, policy := range slices.Insert(policies, 0, run.State{Step: best.Step, Checkpoint: best.Checkpoint}) {
		if v.hasValidated(policy.Step) {
			continue
		}
		if scored, err := v.scoreCheckpoint(ctx, policy); err != nil || !scored {
			return err
		}
	}
	return nil
}

func (v *validator) scoreCheckpoint(ctx context.Context, served run.State) (scored bool, err error) {
	start := time.Now()
	problems, side := *v.problems, "validation"
	if problems == nil {
		problems, side = v.standIns, "training"
	}
	groups, err := v.assess(ctx, served, problems, rollout.Job{Progress: v.console.Counter("Validating")})
	if err := errors.Join(err, v.journal.saveEpisodes(run.ValidationName(served.Step), groups)); err != nil {
		return false, fmt.Errorf("validating: %w", err)
	}
	v.policy.takeIdleTime() // the servers were not idle
	figure, scores := validationScores(v.policy.yardstick.Metric, groups)
	if len(scores) == 0 {
		*v.problems = nil
		return false, nil
	}
	mean := stat.Mean(slices.Collect(maps.Values(scores)), nil)
	next := v.journal.state
	latest := run.Validation{Step: served.Step, Figure: figure, Score: mean}
	latest.Reward = eval.Reward.Mean(run.Outcomes(groups))
	next.Validations = append(slices.Clip(next.Validations), latest)
	rankCheckpoint(&next, &run.Best{Step: served.Step, Checkpoint: served.Checkpoint, Scores: scores})

	v.journal.clock.validating = time.Since(start)
	v.console.Printf("%d %s problems at step %d: %s %.3f (the best is step %d)",
		len(scores), side, served.Step, figure, mean, next.Best.Step)
	v.reporter.Log(served.Step, map[string]float64{"validation": mean})
	return true, v.journal.commit(next)
}

// validationScores returns a figure for each problem, by its place. More is better.
func validationScores(metric eval.Metric, groups []run.Group) (figure string, scores map[int]float64) {
	scores = map[int]float64{}
	for _, group := range groups {
		score, scored := group.ScoreBy(metric)
		if !scored {
			continue
		}
		scores[group[0].Group] = score
		figure = string(cmp.Or(group.OwnMetric(), metric))
		if group.OwnMetric() == eval.Loss { // which has been turned round
			figure = "logprob"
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
	validatesLast := v.schedule.options.ValidateLast && *v.problems != nil
	if v.journal.state.Best != nil || validatesLast {
		if err := v.validate(ctx, latestOf(v.journal.state)); err != nil {
			return err
		}
	}
	state := &v.journal.state
	if state.Drops == 0 {
		return nil
	}
	const remedy = "try a lower --lr, or --kl 0.01"
	if state.Collapsed {
		v.console.noticeInVerdict(fmt.Sprintf("training had collapsed by step %d; %s", state.Step, remedy))
	} else if state.StopsEarly() {
		v.console.noticeInVerdict(fmt.Sprintf("training stopped at step %d, "+
			"after validation had clearly dropped twice in a row; %s", state.Step, remedy))
	}
	switch {
	case state.Best.Checkpoint != "":
		v.console.noticeInVerdict(fmt.Sprintf("validation clearly prefers step %d to the last, so the result is %s",
			state.Best.Step, state.Best.Checkpoint))
		state.Chosen = state.Best.Checkpoint
	case !v.schedule.stage.FromData && earnsLessThanBest(*state):
		v.console.noticeInVerdict(fmt.Sprintf("validation clearly prefers the untrained model, "+
			"so that is the result, and the run has no adapter; the last one is %s@%d", v.journal.dir, state.Step))
		state.Withdrawn = true
	default: // it has learned what it was asked to, and the verdict needs it to show why that did not help
		v.console.noticeInVerdict("validation clearly prefers the untrained model to this adapter")
	}
	return nil
}

// earnsLessThanBest reports whether the latest validation has a lower reward than that of the best checkpoint.
func earnsLessThanBest(state run.State) bool {
	latest := state.Validations[len(state.Validations)-1]
	for _, earlier := range slices.Backward(state.Validations) {
		if earlier.Step == state.Best.Step {
			return latest.Reward != nil && earlier.Reward != nil && *latest.Reward < *earlier.Reward
		}
	}
	return false
}
