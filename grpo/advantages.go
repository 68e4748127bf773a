// Package grpo is the mathematics of group-relative policy optimization, as pure functions.
package grpo

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Rewards closer than this differ only by rounding, which dividing by their deviation would blow up.
const tieTolerance = 1e-9

// Advantages returns r[i] - mean(r) for one group's rewards.
// Tied rewards, or a group of one, give exactly 0.
func Advantages(r []float64) []float64 {
	advantages := make([]float64, len(r))
	if !Tied(r) {
		copy(advantages, r)
		floats.AddConst(-stat.Mean(r, nil), advantages)
	}
	return advantages
}

// StandardizedAdvantages returns (r[i] - mean(r)) / (std(r) + 1e-4). As in TRL, std divides by n-1.
// Tied rewards, or a group of one, give exactly 0.
func StandardizedAdvantages(r []float64) []float64 {
	advantages := Advantages(r)
	if !Tied(r) {
		floats.Scale(1/(stat.StdDev(r, nil)+1e-4), advantages)
	}
	return advantages
}

// LeaveOneOutAdvantages returns r[i] minus the mean of the other rewards, as RLOO does.
// Tied rewards, or a group of one, give exactly 0.
func LeaveOneOutAdvantages(r []float64) []float64 {
	advantages := Advantages(r)
	if n := float64(len(r)); n > 1 {
		floats.Scale(n/(n-1), advantages)
	}
	return advantages
}

// BestAgainstWorst returns 1 for the highest reward, -1 for the lowest, and 0 for the others: DPO's pair.
// Among equals it takes the first. Tied rewards give no pair.
func BestAgainstWorst(r []float64) []float64 {
	advantages := make([]float64, len(r))
	if !Tied(r) {
		advantages[floats.MaxIdx(r)], advantages[floats.MinIdx(r)] = 1, -1
	}
	return advantages
}

// A reward of fullMark is taken for a success, and up to mostBonus on top of it for an extra, such as for brevity.
const (
	fullMark  = 1
	mostBonus = 0.2
)

// Passes returns 1 for each reward in the upper half of the group's range, and 0 for the others.
// A group whose rewards are all successes, and differ only by a bonus, passes whole. Any other tie fails whole.
// So with a reward of 0 or 1, or the default one, exactly the correct episodes pass.
func Passes(r []float64) []float64 {
	passes := make([]float64, len(r))
	if len(r) == 0 {
		return passes
	}
	low, high := floats.Min(r), floats.Max(r)
	allSucceed := low >= fullMark && high-low <= mostBonus+tieTolerance
	for i := range r {
		if allSucceed || r[i] > (low+high)/2+tieTolerance/2 {
			passes[i] = 1
		}
	}
	return passes
}

// Tied reports whether the rewards give nothing to compare.
func Tied(r []float64) bool {
	return len(r) < 2 || floats.Max(r)-floats.Min(r) <= tieTolerance
}

// Weighted returns a comparison whose advantages are multiplied by a weight.
func Weighted(compare func([]float64) []float64, weight float64) func([]float64) []float64 {
	return func(r []float64) []float64 {
		advantages := make([]float64, len(r))
		floats.AddScaled(advantages, weight, compare(r))
		return advantages
	}
}
