package trainer

import (
	"context"
	"errors"
	"time"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
)

// A loop takes the steps of one stage. All that a resumed run needs is in the journal's state.
type loop struct {
	source    source
	algorithm grpo.Algorithm
	learner   *learner
	journal   *journal
	observers []observer
}

// A source gives each step its groups: the policy's episodes (a sampler), the same with a teacher's logprobs (taught),
// or the data's own replies (demonstrations).
type source interface {
	// groups returns them with their rewards and advantages, and moves next on past the problems that it has used.
	// With an error it may still return some, since they show the cause.
	groups(ctx context.Context, next *run.State) ([]run.Group, run.Flow, error)
	// takeIdleTime returns how long it has had nothing to do since it was last asked.
	takeIdleTime() time.Duration
}

// An observer hears of each finished step. Its error ends the run.
type observer func(run.Metrics) error

// step is one round of GRPO, or of its kin.
func (l *loop) step(ctx context.Context) error {
	start := time.Now()
	next := l.journal.nextState()

	// Sample a group of episodes for each problem, and reward them. An episode's advantage is how much better
	// it did than the others of its group: see policy.score.
	groups, flow, err := l.source.groups(ctx, &next)
	if err := errors.Join(err, l.journal.saveEpisodes(run.StepName(next.Step), groups)); err != nil {
		return err
	}
	// Turn them into rows of tokens, each with its episode's advantage.
	batches, err := l.algorithm.Batches(algorithmGroups(groups))
	if err != nil {
		return usage.Errorf("%w; use another --algo", err)
	}
	if err := l.journal.markTrained(next.Step, groups); err != nil {
		return err
	}
	next.Trend = next.Trend.With(l.journal.state, groups)
	metrics := measure(next.Step, groups, batches, flow)
	metrics.SampleSeconds = time.Since(start).Seconds()

	// Move the policy towards the better episodes. The new adapter is the next step's policy.
	if err := l.learner.update(ctx, batches, &next, &metrics); err != nil {
		return err
	}
	metrics.SamplerIdleSeconds = l.source.takeIdleTime().Seconds()
	metrics.Seconds = time.Since(start).Seconds()
	metrics.UpdateSeconds = metrics.Seconds - metrics.SampleSeconds

	if err := l.journal.commitStep(next, metrics); err != nil {
		return err
	}
	for _, observe := range l.observers {
		if err := observe(metrics); err != nil {
			return err
		}
	}
	return nil
}

// algorithmGroups returns what the algorithm needs to know of the groups.
func algorithmGroups(groups []run.Group) []grpo.Group {
	converted := make([]grpo.Group, len(groups))
	for i, group := range groups {
		for _, record := range group {
			converted[i].ProblemID = record.Problem.ID
			converted[i].Episodes = append(converted[i].Episodes, record.Episode)
			converted[i].Advantages = append(converted[i].Advantages, record.Advantage)
			converted[i].TurnAdvantages = append(converted[i].TurnAdvantages, record.TurnAdvantages)
			converted[i].TeacherLogprobs = append(converted[i].TeacherLogprobs, record.TeacherLogprobs)
		}
	}
	return converted
}

func measure(step int, groups []run.Group, batches []grpo.Batch, flow run.Flow) run.Metrics {
	metrics := run.Measure(groups)
	metrics.Step, metrics.Flow = step, flow
	for _, batch := range batches {
		metrics.TrainedTokens += batch.TrainedTokens()
	}
	return metrics
}
