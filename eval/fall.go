package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A fall of this many standard errors is sharp. A run is tested after each step, so the usual two would be too few.
const sharpFall = 3

// FellSharply reports whether later values lie far below earlier ones, which are of other problems.
//
// It goes by z = (mean(earlier) - mean(later)) / (std(all) · sqrt(1/m + 1/n)), the normal approximation of the
// permutation test. As z is at most sqrt(m + n - 1), a few values never make a sharp fall, however alike they are.
func FellSharply(earlier, later []float64) bool {
	if len(earlier) == 0 || len(later) == 0 {
		return false
	}
	fall := stat.Mean(earlier, nil) - stat.Mean(later, nil)
	std := stat.StdDev(slices.Concat(earlier, later), nil)
	standardError := std * math.Sqrt(1/float64(len(earlier))+1/float64(len(later)))
	return fall > rounding && fall > sharpFall*standardError
}
