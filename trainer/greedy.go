package trainer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session/digest"
	"github.com/rltool/rltool/rollout"
)

// solveGreedily runs and scores one episode of each problem, but for those that an interrupted score has kept.
// It says how long all have taken. After a failure it returns those that ran.
func (s *stages) solveGreedily(
	ctx context.Context, state run.State, problems []dataset.Problem, job rollout.Job,
) (groups []run.Group, took time.Duration, err error) {
	if err := s.policy.serve(ctx, state); err != nil {
		return nil, 0, err
	}
	identity := s.withWeights(digest.New(ctx, s.setup.stored, problems), state).String()
	if ctx.Err() != nil { // the digest is not whole, and would drop what has been kept
		return nil, 0, context.Cause(ctx)
	}
	partial, err := s.journal.dir.OpenPartialScore(identity)
	if err != nil {
		return nil, 0, err
	}
	byPlace := maps.Clone(partial.Earlier)
	if job.Earlier = len(byPlace); job.Earlier > 0 {
		s.console.Notice(fmt.Sprintf("This score goes on from the %d of %d episodes that it had when it was stopped.",
			job.Earlier, len(problems)))
	}
	if !job.Until.IsZero() { // --time counts what the kept episodes took
		job.Until = job.Until.Add(-partial.Spent)
		s.journal.clock.started = s.journal.clock.started.Add(-partial.Spent)
	}
	var places []int
	for place, task := range rollout.Tasks(problems, 1, scoringSeed) {
		if byPlace[place] == nil {
			job.Tasks = append(job.Tasks, task)
			places = append(places, place)
		}
	}
	// A CPU takes long over a full batch, and the user is waiting for something to look at.
	// Under a deadline, one slow episode could be all that is scored.
	job.FirstAlone = !s.console.hasShownEpisode() && !s.validator.onGPU && job.Until.IsZero()
	measure := func(ctx context.Context, sampled rollout.Group) (run.Group, error) {
		s.policy.yardstick.Watch(sampled)
		return s.policy.measure(ctx, sampled)
	}
	err = rollout.NewPool(ctx, s.policy.runner, measure).Run(job, func(result rollout.Result[run.Group]) error {
		result.Scored.SetPlace(0, places[result.ID])
		byPlace[places[result.ID]] = result.Scored
		if result.Err != nil {
			return result.Err
		}
		s.console.showFirstEpisode(result.Scored[0])
		if !s.isComplete(result.Scored[0].Episode) { // it deserves another try
			return nil
		}
		return partial.Add(result.Scored[0])
	})
	err = errors.Join(err, partial.Close(err == nil))
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		groups = append(groups, byPlace[place])
	}
	return groups, partial.Took(), err
}

// withWeights adds a state's adapter to a digest.
func (s *stages) withWeights(d *digest.Digest, state run.State) *digest.Digest {
	if adapter := s.journal.adapterOf(state); adapter != "" {
		for _, path := range run.Dir(adapter).WeightFiles() {
			d.Path(path)
		}
	}
	return d
}
