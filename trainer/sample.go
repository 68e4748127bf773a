package trainer

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
)

// sample runs and scores a step's groups, and moves next on past their problems.
// Where the algorithm allows more rounds, it samples again for the groups that were tied.
func (l *loop) sample(ctx context.Context, next *run.State) (records []record, err error) {
	runner := l.Runner
	runner.Sampling.Temperature = 1 // where the sampler's logprobs are those of the distribution that it drew from
	seeds, known := rand.New(rand.NewPCG(l.options.Seed, uint64(next.Step))), curriculum{}
	maps.Copy(known, next.PassRates)
	for round, wanted := 0, l.stage.batch; round < l.stage.rounds && wanted > 0; round++ {
		indexes := known.revisit(seeds, wanted/2)
		fresh := shuffled(len(l.Train), l.options.Seed, next.Drawn, wanted-len(indexes))
		indexes, next.Drawn = append(indexes, fresh...), next.Drawn+len(fresh)
		var problems []dataset.Problem
		for _, i := range indexes {
			problems = append(problems, l.Train[i])
		}
		runner.Progress = l.show.Counter(l.label("sampling"))
		groups, failure := runner.Groups(ctx, problems, l.options.Gen, seeds.Uint64())
		sampled := recordsOf(next.Step, len(groupsOf(records)), groups)
		failure = errors.Join(failure, l.scoreAll(ctx, sampled))
		if records = append(records, sampled...); failure != nil {
			return records, failure
		}
		for i, group := range groupsOf(sampled) {
			if l.options.Curriculum {
				known.observe(indexes[i], group)
			}
		}
		// About half of the groups tie, so twice as many as are lacking are sampled.
		wanted = min(l.stage.batch, 2*(l.stage.batch-len(slices.DeleteFunc(groupsOf(records), isTied))))
	}
	next.PassRates = known
	return records, nil
}

func isTied(group []record) bool {
	return !slices.ContainsFunc(group, func(r record) bool { return r.Advantage != 0 })
}
