package trainer

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
)

// A curriculum holds the pass rate of each problem whose last group had both right and wrong episodes,
// by the problem's index. Such a problem is likely to teach again.
type curriculum map[int]float64

// revisit draws up to most problems, without repeats, each with a weight of p(1-p). It takes at most
// half of those that it knows, so that a few early ones are not drilled.
func (c curriculum) revisit(rng *rand.Rand, most int) []int {
	// Sorting by exponential times, each divided by its weight, is a weighted draw.
	problems, times := slices.Sorted(maps.Keys(c)), map[int]float64{}
	for _, i := range problems {
		times[i] = rng.ExpFloat64() / (c[i] * (1 - c[i]))
	}
	slices.SortFunc(problems, func(a, b int) int { return cmp.Compare(times[a], times[b]) })
	return problems[:min(most, len(problems)/2)]
}

func (c curriculum) observe(problem int, group []record) {
	if rate := passRate(group); rate > 0 && rate < 1 {
		c[problem] = rate
	} else {
		delete(c, problem)
	}
}

// passRate is over the episodes that did not fail, and NaN if there are none.
func passRate(group []record) float64 {
	var passed, ran float64
	for _, r := range group {
		if r.Score != nil {
			if ran++; r.Correct {
				passed++
			}
		}
	}
	return passed / ran
}
