package trainer

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/run"
)

// shuffled returns count indexes below n, from a position in an endless series of shuffles.
// The seed alone fixes that series.
func shuffled(n int, seed uint64, position, count int) []int {
	chosen := make([]int, 0, count)
	for len(chosen) < count {
		epoch := position / n
		offset := position % n
		order := rand.New(rand.NewPCG(seed, uint64(epoch))).Perm(n)
		more := order[offset:min(n, offset+count-len(chosen))]
		chosen = append(chosen, more...)
		position += len(more)
	}
	return chosen
}

// A curriculum holds the pass rate of each problem whose last group had episodes that passed and others that did not,
// by the problem's index. Such a problem is likely to teach again.
type curriculum map[int]float64

// revisit draws up to most problems, without repeats, each with a weight of p(1-p). It takes at most
// half of those that it knows, so that a few early ones are not drilled.
func (c curriculum) revisit(rng *rand.Rand, most int) []int {
	// Sorting by exponential times, each divided by its weight, is a weighted draw.
	problems := slices.Sorted(maps.Keys(c))
	times := map[int]float64{}
	for _, i := range problems {
		times[i] = rng.ExpFloat64() / (c[i] * (1 - c[i]))
	}
	slices.SortFunc(problems, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return problems[:min(most, len(problems)/2)]
}

func (c curriculum) observe(problem int, group run.Group) {
	var rewards []float64
	for _, record := range group {
		if record.Score != nil {
			rewards = append(rewards, record.Reward)
		}
	}
	if rate := stat.Mean(grpo.Passes(rewards), nil); rate > 0 && rate < 1 {
		c[problem] = rate
	} else {
		delete(c, problem)
	}
}
