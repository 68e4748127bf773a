package trainer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/worker"
	"github.com/rltool/rltool/rollout"
)

// A loop is a job under way.
type loop struct {
	*Job
	worker *worker.Worker
	dir    run.Dir
	state  run.State
	show   *display.Display
	clock  clock
}

func (l *loop) train(ctx context.Context) (result Result, err error) {
	l.Runner.Concurrency = l.worker.Concurrency()
	if l.Runner.Policy, err = l.worker.Serve(ctx, "", 0); err != nil {
		return Result{}, err
	}
	if err := l.startLearner(ctx); err != nil {
		return Result{}, err
	}
	before, err := l.scoreHeldOut(ctx, "before")
	if err != nil {
		return Result{}, err
	}
	for step := 1; step <= l.options.Steps; step++ {
		if err := l.step(ctx, step); err != nil {
			return Result{}, fmt.Errorf("step %d: %w", step, err)
		}
	}
	after, err := l.scoreHeldOut(ctx, "after")
	if err != nil {
		return Result{}, err
	}
	result = Result{Run: string(l.dir), Data: l.Source.Name, Steps: l.state.Step, Updates: l.state.PolicyVersion, Notices: l.Source.Notices}
	if len(l.HeldOut) > 0 {
		c := eval.Compare(before, after)
		result.HeldOut = &HeldOut{Before: c.A.Accuracy, After: c.B.Accuracy, ToolUse: c.B.ToolUse, Comparison: c}
	}
	return result, l.dir.WriteJSON(run.ResultFile, result)
}

// step samples groups, compares the episodes within each, and moves the policy towards the better ones.
func (l *loop) step(ctx context.Context, step int) error {
	start := time.Now()
	groups, failure := l.sample(ctx, step)
	if failure != nil && !errors.As(failure, new(*rollout.FailureError)) {
		return failure
	}
	records, err := l.scoreGroups(ctx, step, groups)
	if err := errors.Join(failure, err, l.saveEpisodes(run.StepName(step), records)); err != nil {
		return err
	}
	var batch grpo.Batch
	for _, record := range records {
		batch.Add(record.Episode, record.Advantage)
	}
	m := measure(step, records, batch)
	m.SampleSeconds = time.Since(start).Seconds()

	next := l.state
	// With every group tied there is no gradient, and momentum alone would still move the weights.
	if len(batch.Rows) > 0 {
		next.PolicyVersion, next.Checkpoint = next.PolicyVersion+1, run.Checkpoint(step)
		l.show.Status(l.label(step, "learning"))
		if m.updateStats, err = l.update(ctx, batch, l.dir.Path(next.Checkpoint)); err != nil {
			return err
		}
		if l.Runner.Policy, err = l.worker.Serve(ctx, l.dir.Path(next.Checkpoint), next.PolicyVersion); err != nil {
			return err
		}
	}
	m.Seconds = time.Since(start).Seconds()
	next.Step, m.UpdateSeconds = step, m.Seconds-m.SampleSeconds
	return l.commit(next, m)
}

func (l *loop) sample(ctx context.Context, step int) ([]rollout.Group, error) {
	runner := l.Runner
	runner.Sampling.Temperature = 1 // where the sampler's logprobs are those of the distribution that it drew from
	runner.Progress = l.show.Counter(l.label(step, "sampling"))
	return runner.Groups(ctx, problemsAt(l.Train, l.options.Seed, step, l.options.Batch), l.options.Gen, l.options.Seed<<20+uint64(step))
}

func (l *loop) commit(next run.State, m metrics) error {
	if err := run.AppendLine(l.dir.Path(run.MetricsFile), m); err != nil {
		return err
	}
	if err := l.dir.Commit(next); err != nil {
		return err
	}
	l.state = next
	l.showStep(m)
	return nil
}

func (l *loop) scoreHeldOut(ctx context.Context, when string) ([]eval.Outcome, error) {
	if len(l.HeldOut) == 0 {
		return nil, nil
	}
	start, runner := time.Now(), l.Runner
	runner.Progress = l.show.Counter("Scoring held-out problems")
	outcomes, err := eval.Run(ctx, runner, l.HeldOut, l.options.Seed)
	if outcomes != nil {
		err = errors.Join(err, run.WriteLines(l.dir.Path(run.EpisodesDir, when+".jsonl"), outcomes))
	}
	if err != nil {
		return nil, fmt.Errorf("scoring %s training: %w", when, err)
	}
	l.clock.scoring = time.Since(start)
	l.showScore(when, eval.Summarize(outcomes))
	return outcomes, nil
}

func (l *loop) saveEpisodes(name string, records []record) error {
	return run.WriteLines(l.dir.Path(run.EpisodesDir, name+".jsonl"), records)
}
