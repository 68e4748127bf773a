package trainer

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// flow describes how sampling and learning kept pace with each other in a step.
type flow struct {
	// Staleness is the mean number of versions by which a group's oldest turn lagged the learner.
	Staleness     float64 `json:"staleness"`
	DroppedGroups int     `json:"dropped_groups"`
	// The learner is idle until it has its scored groups, and the sampler while it has no episode.
	LearnerIdleSeconds float64 `json:"learner_idle_seconds"`
	SamplerIdleSeconds float64 `json:"sampler_idle_seconds"`
}

// So many refused problems in a row are taken to stand for the whole set.
const mostRefused = 64

// sample takes and scores the first groups to end, and moves next on past the problems that it starts.
// Under --staleness it starts more than it takes. Where the algorithm allows more rounds, it takes more for those that were tied.
func (l *loop) sample(ctx context.Context, next *run.State) (records []record, f flow, err error) {
	seeds, known := rand.New(rand.NewPCG(l.options.Seed, uint64(next.Step))), curriculum{}
	maps.Copy(known, next.PassRates)
	var indexes []int
	if l.pipeline == nil {
		runner := l.Runner
		runner.Sampling.Temperature = 1 // where the sampler's logprobs are those of the distribution that it drew from
		l.pipeline, indexes = newPipeline(runner), slices.Clone(next.Pending)
	}
	l.pipeline.advance(next.PolicyVersion)
	for round, wanted := 0, l.stage.batch; round < l.stage.rounds && wanted > 0; round++ {
		lacking := max(0, wanted+l.options.Staleness*l.stage.batch-len(l.pipeline.pending())-len(indexes))
		again := known.revisit(seeds, lacking/2)
		fresh := shuffled(len(l.Train), l.options.Seed, next.Drawn, lacking-len(again))
		l.startGroups(ctx, slices.Concat(indexes, again, fresh), seeds.Uint64())
		indexes, next.Drawn = nil, next.Drawn+len(fresh)

		taken, err := l.pipeline.take(ctx, wanted, l.show.Counter(l.label("sampling")))
		if err != nil {
			return records, f, err
		}
		var groups []rollout.Group
		for _, flight := range taken {
			groups, f.Staleness = append(groups, flight.Group), f.Staleness+float64(lag(flight.Group, next.PolicyVersion))
		}
		sampled := recordsOf(next.Step, len(groupsOf(records)), groups)
		err = errors.Join(tooManyFailed(sampled), l.scoreAll(ctx, sampled))
		if records = append(records, sampled...); err != nil {
			return records, f, err
		}
		for i, group := range groupsOf(sampled) {
			if l.options.Curriculum {
				known.observe(taken[i].index, group)
			}
		}
		if !slices.ContainsFunc(records, func(r record) bool { return r.Stop != rollout.StopFailed }) {
			// The server has refused every problem so far, so the step takes others in their place.
			if len(groupsOf(records)) >= min(mostRefused, 2*len(l.Train)) { // twice over, which spans a whole epoch
				return records, f, &rollout.FailureError{Failed: len(records), Ran: len(records), Last: records[0].Error}
			}
			round--
			continue
		}
		// About half of the groups tie, so twice as many as are lacking are sampled.
		wanted = min(l.stage.batch, 2*(l.stage.batch-len(slices.DeleteFunc(groupsOf(records), isTied))))
	}
	next.PassRates, next.Pending = known, l.pipeline.pending()
	f.Staleness /= float64(len(groupsOf(records)))
	return records, f, nil
}

func (l *loop) startGroups(ctx context.Context, indexes []int, seed uint64) {
	var problems []dataset.Problem
	for _, i := range indexes {
		problems = append(problems, l.Train[i])
	}
	for i, tasks := range slices.Collect(slices.Chunk(rollout.Tasks(problems, l.options.Gen, seed), l.options.Gen)) {
		l.pipeline.start(ctx, indexes[i], tasks)
	}
}

// stopSampling gives up the groups in flight. The state keeps their problems.
func (l *loop) stopSampling() {
	l.pipeline.clear()
	l.pipeline = nil
}

func lag(group rollout.Group, version int) (most int) {
	for _, episode := range group.Episodes {
		for _, turn := range episode.Turns {
			if turn.Trained {
				most = max(most, version-turn.PolicyVersion)
			}
		}
	}
	return most
}

// tooManyFailed stops the run in an outage. A refused problem is none: it would stop every resumed run at the same step.
func tooManyFailed(records []record) error {
	failure := rollout.FailureError{Ran: len(records)}
	for _, r := range records {
		if r.Stop == rollout.StopFailed && !r.Refused {
			failure.Failed, failure.Last = failure.Failed+1, r.Error
		}
	}
	if failure.Failed*10 > failure.Ran {
		return &failure
	}
	return nil
}

func isTied(group []record) bool {
	return !slices.ContainsFunc(group, func(r record) bool { return r.Advantage != 0 })
}
