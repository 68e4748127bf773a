package trainer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/worker"
)

// A loop is a job under way.
type loop struct {
	*Job
	worker *worker.Worker
	dir    run.Dir
	state  run.State
	show   *display.Display
	clock  clock
	// checkpointing is whether the user has been told of activation checkpointing.
	checkpointing bool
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
	result = Result{Run: string(l.dir), Data: l.Source.Name, Steps: l.state.Step, Updates: l.state.PolicyVersion, Notices: l.Notices}
	result.HeldOut, result.Reward = compare(before, after)
	return result, l.dir.WriteJSON(run.ResultFile, result)
}

// step samples groups, compares the episodes within each, and moves the policy towards the better ones.
func (l *loop) step(ctx context.Context, step int) error {
	start := time.Now()
	records, err := l.sample(ctx, step)
	if err != nil {
		return err
	}
	var batch grpo.Batch
	for _, record := range records {
		batch.Add(record.Episode, record.Advantage)
	}
	m := measure(step, records)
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

func (l *loop) sample(ctx context.Context, step int) ([]record, error) {
	runner := l.Runner
	runner.Sampling.Temperature = 1 // where the sampler's logprobs are those of the distribution that it drew from
	runner.Progress = l.show.Counter(l.label(step, "sampling"))
	problems := problemsAt(l.Train, l.options.Seed, step, l.options.Batch)
	groups, failure := runner.Groups(ctx, problems, l.options.Gen, l.options.Seed<<20+uint64(step))
	return l.scoreAndStore(ctx, run.StepName(step), recordsOf(step, groups), failure)
}

// scoreAndStore stores the episodes even if sampling or a reward failed, since they show why.
func (l *loop) scoreAndStore(ctx context.Context, name string, records []record, failure error) ([]record, error) {
	if records == nil {
		return nil, failure
	}
	for _, group := range groupsOf(records) {
		if err := l.score(ctx, group); err != nil {
			failure = errors.Join(failure, err)
			break
		}
	}
	return records, errors.Join(failure, run.WriteLines(l.dir.Path(run.EpisodesDir, name+".jsonl"), records))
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
