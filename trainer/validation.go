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

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// A stage stops after this many validations in a row that are clearly below its best.
const sustainedDrop = 2

// validationInterval is longer where the replies are given, since those steps are several times quicker.
func (l *loop) validationInterval() int {
	if l.stage.given {
		return cmp.Or(l.options.ValidateEvery, 50)
	}
	return cmp.Or(l.options.ValidateEvery, 10)
}

func (l *loop) validated() bool {
	return l.state.Best != nil && l.state.Best.Merits != nil && l.state.Validations[len(l.state.Validations)-1].Step == l.state.Step
}

// validationDue leaves out one that would fall just before the last.
func (l *loop) validationDue() bool {
	every := l.validationInterval()
	return l.Validation != nil && l.taken() > 0 && l.taken()%every == 0 && !l.validated() && 2*l.stepsLeft() >= float64(every)
}

// validate scores the policy, and the first time also the stage's start, which a short run is thus spared.
// After a change of setup it scores the best checkpoint again.
func (l *loop) validate(ctx context.Context) error {
	if best := cmp.Or(l.state.Best, &run.Best{Step: l.state.StageFrom, Checkpoint: l.state.Start}); best.Merits == nil {
		if err := l.validateAsOf(ctx, run.State{Step: best.Step, Checkpoint: best.Checkpoint}); err != nil || best.Step == l.state.Step {
			return err
		}
	}
	return l.validateAsOf(ctx, run.State{Step: l.state.Step, Checkpoint: l.state.Checkpoint, PolicyVersion: l.state.PolicyVersion})
}

func (l *loop) validateAsOf(ctx context.Context, served run.State) error {
	start, name := time.Now(), run.ValidationName(served.Step)
	records, err := l.assess(ctx, served, l.Validation, "Validating", time.Time{})
	if err := errors.Join(err, l.store(name, records)); err != nil {
		return fmt.Errorf("validating: %w", err)
	}
	if l.pipeline != nil {
		l.pipeline.takeIdle() // the servers were not idle
	}
	figure, merits := meritsOf(records)
	if len(merits) == 0 {
		l.Validation = nil
		return nil
	}
	next, score := l.state, stat.Mean(slices.Collect(maps.Values(merits)), nil)
	next.Validations = append(slices.Clip(next.Validations), run.Validation{Step: served.Step, Figure: figure, Score: score})
	switch c := compareMerits(next.Best, merits); {
	case next.Best == nil || next.Best.Merits == nil || c.After >= c.Before:
		next.Best, next.Drops = &run.Best{Step: served.Step, Checkpoint: served.Checkpoint, Merits: merits}, 0
	case c.PValue < 0.05:
		next.Drops++
	default:
		next.Drops = 0
	}
	l.clock.validating = time.Since(start)
	l.show.Printf("%d validation problems at step %d: %s %.3f (the best is step %d)", len(merits), served.Step, figure, score, next.Best.Step)
	l.reporter.Log(served.Step, map[string]float64{"validation": score})
	return l.commit(next)
}

// meritsOf returns a figure for each problem, by its place. More is better.
func meritsOf(records []record) (figure string, merits map[int]float64) {
	merits = map[int]float64{}
	byReward := slices.ContainsFunc(records, func(r record) bool { return lacksGold(r.Problem) })
	for _, group := range groupsOf(records) {
		switch r := group[0]; {
		case r.Given && len(group) == 2:
			figure, merits[r.Group] = "margin", likelihood(group)
		case r.Given:
			figure, merits[r.Group] = "logprob", -likelihood(group)
		case r.Score != nil && byReward:
			figure, merits[r.Group] = "reward", r.Reward
		case r.Score != nil:
			figure, merits[r.Group] = "accuracy", passRate(group)
		}
	}
	return figure, merits
}

func compareMerits(best *run.Best, merits map[int]float64) eval.MeanComparison {
	var a, b []float64
	for _, i := range slices.Sorted(maps.Keys(merits)) {
		if best == nil {
			break
		}
		if earlier, both := best.Merits[i]; both {
			a, b = append(a, earlier), append(b, merits[i])
		}
	}
	return eval.CompareMeans(a, b)
}

// chooseResult keeps the last checkpoint as the stage's result, unless validation clearly prefers another.
func (l *loop) chooseResult(ctx context.Context) error {
	if l.stopSampling(); l.state.Best != nil && l.Validation != nil && !l.validated() {
		if err := l.validate(ctx); err != nil {
			return err
		}
	}
	if l.state.Drops == 0 {
		return nil
	}
	best := l.state.Best
	if l.state.Drops >= sustainedDrop {
		l.notice(fmt.Sprintf("training stopped at step %d, after validation had clearly dropped twice in a row; try a lower --lr, or --kl 0.01", l.state.Step))
	}
	if best.Checkpoint == "" {
		l.notice("validation clearly prefers the untrained model to this adapter")
		return nil
	}
	l.notice(fmt.Sprintf("validation clearly prefers step %d to the last, so the result is %s", best.Step, best.Checkpoint))
	l.state.Chosen = best.Checkpoint
	return nil
}
