package trainer

import (
	"cmp"
	"context"
	"slices"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/internal/base/usage"
)

func (l *loop) learnerSettings() worker.LearnerSettings {
	o := l.options
	settings := worker.LearnerSettings{
		Loss: l.stage.loss, LoRARank: o.LoRARank, LoRAAlpha: cmp.Or(l.init.Alpha, o.LoRAAlpha, float64(2*o.LoRARank)), MaxGradNorm: 1, Seed: o.Seed,
	}
	if l.state.Start != "" {
		settings.Init = l.dir.Path(l.state.Start)
	}
	return settings
}

// batches deals a step's groups into a batch for each update, so that each gets its share of those that teach.
// A batch with nothing to learn from is left out: it has no gradient, and momentum alone would still move the weights.
func (s stage) batches(records []record) ([]grpo.Batch, error) {
	groups := groupsOf(records)
	groups = slices.Concat(slices.DeleteFunc(slices.Clone(groups), isTied), slices.DeleteFunc(groups, func(g []record) bool { return !isTied(g) }))
	batches, pairs := make([]grpo.Batch, s.updates), s.loss.Type == "dpo"
	for i, group := range groups {
		batch := &batches[i%len(batches)]
		batch.KeepAll = s.loss.Beta > 0 && !pairs
		if pairs { // the chosen row, then the rejected one
			group = slices.SortedStableFunc(slices.Values(group), func(a, b record) int { return cmp.Compare(b.Advantage, a.Advantage) })
		}
		for _, r := range group {
			if r.Advantage != 0 || !s.filters || batch.KeepAll {
				batch.Add(r.Episode, r.Advantage)
			}
			if pairs && len(batch.Rows) != batch.Episodes {
				return nil, usage.Errorf("dpo compares two conversations, but an episode of %s is not exactly one; use another --algo", r.Problem.ID)
			}
		}
	}
	return slices.DeleteFunc(batches, func(b grpo.Batch) bool { return len(b.Rows) == 0 }), nil
}

// update takes an optimizer step for each batch, but skips one whose gradient is not finite. Its figures are those of
// the first taken, which alone is on-policy, apart from the share clipped. They are nil if none was taken.
// Lagging says that an earlier version sampled some rows.
func (l *loop) update(ctx context.Context, batches []grpo.Batch, rate float64, lagging bool) (first *worker.UpdateStats, skipped int, err error) {
	l.show.Status(l.label("learning"))
	for _, batch := range batches {
		stale := first != nil
		stats, err := l.worker.Update(ctx, worker.Update{Batch: batch, LearningRate: rate, Stale: stale})
		if err == nil {
			err = l.sentry.admit(stats, stale || lagging)
		}
		if err != nil {
			return nil, 0, err
		}
		if stats.Skipped {
			skipped++
			l.show.Notice("An update was skipped, because its gradient is not finite.")
			continue
		}
		first = cmp.Or(first, &stats)
		first.Clipped, first.MemoryGB = stats.Clipped, stats.MemoryGB
		first.ActivationCheckpointing = first.ActivationCheckpointing || stats.ActivationCheckpointing
	}
	return first, skipped, nil
}
