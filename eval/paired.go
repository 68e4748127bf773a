package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// SignificanceLevel is the p-value below which a difference is clear.
const SignificanceLevel = 0.05

// Values closer than this differ only by rounding.
const rounding = 1e-12

// leastChanged is the fewest problems that must change for an exact test to call that clear: 2 / 2^6 < 0.05.
const leastChanged = 6

// A Test is the way in which a p-value was found.
type Test string

// The tests, all two-sided.
const (
	McNemar  Test = "mcnemar"
	PairedT  Test = "t"
	SignTest Test = "sign"
)

// A MeanComparison is the paired comparison of one figure.
type MeanComparison struct {
	N      int     `json:"n"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// CI95 is the interval of After minus Before.
	CI95   [2]float64 `json:"ci95"`
	PValue float64    `json:"p_value"`
	// Test is empty for that of [CompareMeans].
	Test Test `json:"test,omitempty"`
}

// Rose reports whether the figure is clearly higher after. That of a nil comparison is not.
func (c *MeanComparison) Rose() bool { return c.isClear() && c.After > c.Before }

// Fell reports whether the figure is clearly lower after.
func (c *MeanComparison) Fell() bool { return c.isClear() && c.After < c.Before }

func (c *MeanComparison) isClear() bool { return c != nil && c.PValue < SignificanceLevel }

// ComparePaired compares before[i] with after[i], by the test that suits the values.
//
// Values that are all 0 or 1 get McNemar's exact test, with Agresti and Min's interval. Others get the paired t test
// and its interval. Where that is undefined, or would call a change in under six problems clear, p is the sign test's.
func ComparePaired(before, after []float64) MeanComparison {
	c := CompareMeans(before, after)
	differences := pairedDifferences(before, after)
	higher, lower := countChanges(differences)
	switch {
	case isBinary(before) && isBinary(after):
		c.Test = McNemar
		c.CI95 = pairedInterval(higher, lower, c.N)
	case c.CI95[0] == c.CI95[1], higher+lower < leastChanged && c.isClear():
		c.Test = SignTest
	default:
		c.Test = PairedT
		return c
	}
	c.PValue = mcNemar(higher, lower) // which is the sign test of values of 0 and 1
	return c
}

// CompareMeans compares before[i] with after[i]. With t = mean(d) / (std(d) / sqrt(n)) over the
// differences d, p is two-sided on n-1 degrees of freedom. Differences that are all the same leave
// t undefined, and get the sign test's p.
func CompareMeans(before, after []float64) MeanComparison {
	n := min(len(before), len(after))
	if n == 0 {
		return MeanComparison{PValue: 1}
	}
	c := MeanComparison{N: n, Before: stat.Mean(before[:n], nil), After: stat.Mean(after[:n], nil), PValue: 1}
	mean, std := stat.MeanStdDev(pairedDifferences(before, after), nil)
	c.CI95 = [2]float64{mean, mean}
	if std > rounding {
		c.CI95 = studentInterval(mean, std, n)
		c.PValue = 2 * student(n).Survival(math.Abs(mean/std)*math.Sqrt(float64(n)))
	} else if math.Abs(mean) > rounding {
		c.PValue = mcNemar(n, 0)
	}
	return c
}

func student(n int) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)} }

// studentInterval returns the 95% interval of a mean of n values: mean ± t(0.975, n-1) · std / sqrt(n).
func studentInterval(mean, std float64, n int) [2]float64 {
	half := student(n).Quantile(0.975) * std / math.Sqrt(float64(n))
	return [2]float64{mean - half, mean + half}
}

// neededForMean returns how many problems would show the mean of these differences in four tries out of five, by
// Guenther's rule for the t test: ((1.96 + 0.84) · std / mean)² + 1.96² / 2. It is 0 if the mean is.
func neededForMean(differences []float64) int {
	mean, std := stat.MeanStdDev(differences, nil)
	if len(differences) < 2 || math.Abs(mean) <= 1e-4*std+rounding { // or the count would overflow
		return 0
	}
	higher, lower := countChanges(differences)
	forSixChanges := float64(leastChanged*len(differences)) / float64(higher+lower)
	root := (z95 + z80) * std / mean
	needed := root*root + z95*z95/2
	return int(math.Ceil(max(needed, forSixChanges)))
}

func pairedDifferences(before, after []float64) []float64 {
	n := min(len(before), len(after))
	return floats.SubTo(make([]float64, n), after[:n], before[:n])
}

func countChanges(differences []float64) (higher, lower int) {
	for _, d := range differences {
		higher += count(d > rounding)
		lower += count(d < -rounding)
	}
	return higher, lower
}

func isBinary(values []float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return value != 0 && value != 1 })
}
