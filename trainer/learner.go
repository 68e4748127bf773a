package trainer

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/run"
)

const (
	// The mean gap between the sampler's and the learner's logprobs is near 0.015 in bf16.
	// At this one they are different models.
	mostLogprobGap  = 0.5
	mostSkipsInARow = 3
)

// A learner has the worker update the adapter. It stops a run whose updates would only draw a believable curve.
type learner struct {
	worker   *worker.Worker
	schedule *schedule
	dir      run.Dir
	show     *display.Display
	// skips counts the latest updates in a row whose gradient was not finite.
	skips int
}

// update takes an optimizer step for each batch, but skips one whose gradient is not finite. If it took any,
// it saves a checkpoint and names it in next. The figures that it adds to metrics are those of the first step taken,
// which alone is on-policy, apart from the share clipped and the memory.
func (l *learner) update(ctx context.Context, batches []grpo.Batch, next *run.State, metrics *run.Metrics) error {
	metrics.Algo = l.schedule.stage.Name
	metrics.LR = l.schedule.learningRate()
	l.show.Status(l.schedule.label("learning"))
	if err := l.addOldLogprobs(ctx, batches); err != nil {
		return err
	}
	for _, batch := range batches {
		moved := metrics.UpdateStats != nil
		stats, err := l.worker.Update(ctx, worker.Update{Batch: batch, LearningRate: metrics.LR})
		if err != nil {
			return err
		}
		onPolicy := !moved && metrics.Staleness == 0
		if err := l.check(stats, onPolicy); err != nil {
			return err
		}
		if stats.Skipped {
			metrics.Skipped++
			l.show.Notice("An update was skipped, because its gradient is not finite.")
			continue
		}
		metrics.UpdateStats = cmp.Or(metrics.UpdateStats, &stats)
		metrics.Clipped, metrics.MemoryGB = stats.Clipped, stats.MemoryGB
		metrics.ActivationCheckpointing = metrics.ActivationCheckpointing || stats.ActivationCheckpointing
	}
	if metrics.UpdateStats == nil {
		return nil
	}
	next.PolicyVersion++
	next.Checkpoint = run.Checkpoint(next.Step)
	return l.worker.Save(ctx, l.dir.Path(next.Checkpoint))
}

// addOldLogprobs scores the later batches before the first update moves the policy, as TRL does. The sampler's
// logprobs would not do: in bf16 their rounding is far wider than the range at which GSPO clips.
func (l *learner) addOldLogprobs(ctx context.Context, batches []grpo.Batch) error {
	stage := l.schedule.stage
	if len(batches) < 2 || !stage.Loss.HasRatio() {
		return nil
	}
	for _, batch := range batches[1:] {
		logprobs, err := l.worker.ScoreNow(ctx, stage.Distribution, batch.Rows)
		if err != nil {
			return err
		}
		for i := range batch.Rows {
			batch.Rows[i].OldLogprobs = logprobs[i]
		}
	}
	return nil
}

// check fails if the run should not go on from an update.
func (l *learner) check(stats grpo.UpdateStats, onPolicy bool) error {
	if stats.Skipped {
		l.skips++
	} else {
		l.skips = 0
	}
	if l.skips == mostSkipsInARow {
		return fmt.Errorf("%d updates in a row had a gradient that is not finite; "+
			"use --precision fp32, or start again with a lower --lr", l.skips)
	}
	if gap := stats.LogprobGap; onPolicy && gap != nil && *gap > mostLogprobGap {
		return fmt.Errorf("the sampler's and the learner's logprobs differ by %.2f a token, "+
			"so they are not running the same model; try --precision fp32", *gap)
	}
	return nil
}
