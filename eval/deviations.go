package eval

import (
	"math/big"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// Deviations says how far the answers to a numeric task are from their golds, in the golds' units.
type Deviations struct {
	// N counts the replies that gave one number, and NoNumber the others. Failed episodes are in neither.
	N        int `json:"n"`
	NoNumber int `json:"no_number"`
	// These are of |answer - gold| over the N replies, and nil if there are none.
	MedianAbsolute *float64 `json:"median_absolute_error"`
	MeanAbsolute   *float64 `json:"mean_absolute_error"`
	// MedianRelative is of |answer - gold| / |gold|, over those whose gold is not 0.
	MedianRelative *float64 `json:"median_relative_error"`
}

// NewDeviations measures each outcome against its nearest right answer. It is nil unless all golds are numbers.
func NewDeviations(outcomes []Outcome) *Deviations {
	isNoNumber := func(o Outcome) bool { return o.Problem.Benchmark != "" || !reward.HasNumericGold(o.Problem) }
	if len(outcomes) == 0 || slices.ContainsFunc(outcomes, isNoNumber) {
		return nil
	}
	d := &Deviations{}
	var absolute, relative []float64
	for _, o := range outcomes {
		if o.Stop == rollout.StopFailed {
			continue
		}
		found := reward.Deviations(o.Output, o.Problem)
		if found == nil {
			d.NoNumber++
			continue
		}
		nearest := found[0]
		absolute = append(absolute, magnitude(nearest.Size))
		if nearest.Gold.Sign() != 0 {
			relative = append(relative, magnitude(new(big.Rat).Quo(nearest.Size, nearest.Gold)))
		}
	}
	d.N = len(absolute)
	if absolute != nil {
		d.MedianAbsolute = new(median(absolute))
		d.MeanAbsolute = new(stat.Mean(absolute, nil))
	}
	if relative != nil {
		d.MedianRelative = new(median(relative))
	}
	return d
}

// A model may write a number of any length, and JSON cannot hold an infinite mean.
const largestDeviation = 1e100

func magnitude(x *big.Rat) float64 {
	size, _ := new(big.Rat).Abs(x).Float64()
	return min(size, largestDeviation)
}

// median is the middle value, or the mean of the middle two.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
