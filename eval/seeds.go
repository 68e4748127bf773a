package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// SeedScores holds the scores of runs that differ in their seed: a row for each run, and a column for each problem.
// It has at least one of each.
type SeedScores [][]float64

// A Spread is the mean score of some runs, and how far they lie apart.
type Spread struct {
	Mean float64 `json:"mean"`
	// SD is the standard deviation of the runs' scores, divided by n-1. One run has none.
	SD *float64 `json:"sd"`
	// Runs has each run's score.
	Runs []float64 `json:"runs"`
}

// Spread summarizes the runs.
func (s SeedScores) Spread() (spread Spread) {
	for _, row := range s {
		spread.Runs = append(spread.Runs, stat.Mean(row, nil))
	}
	spread.Mean = stat.Mean(spread.Runs, nil)
	if len(s) > 1 {
		spread.SD = new(stat.StdDev(spread.Runs, nil))
	}
	return spread
}

// byProblem returns each problem's mean over the runs.
func (s SeedScores) byProblem() []float64 {
	means := make([]float64, len(s[0]))
	for _, row := range s {
		floats.AddScaled(means, 1/float64(len(s)), row)
	}
	return means
}

// A Finding says whether a difference between two sets of runs is more than chance.
type Finding string

// The findings.
const (
	// Real is a difference that other seeds and other problems would be expected to show too.
	Real Finding = "real"
	// TooFewSeeds is one that more seeds might show to be real.
	TooFewSeeds Finding = "too_few_seeds"
	// Unclear is one that these problems cannot show, with any number of seeds.
	Unclear Finding = "unclear"
)

// A SeedComparison is B minus A, for two sets of runs on the same problems.
type SeedComparison struct {
	Difference float64 `json:"difference"`
	// CI95 and PValue allow for all the comparisons that are made. They are nil if a side has only one run.
	CI95    *[2]float64 `json:"ci95"`
	PValue  *float64    `json:"p_value"`
	Finding Finding     `json:"finding"`
}

// Under this many runs, a side's spread is too uncertain to say that more would not help.
const enoughSeeds = 3

// CompareSeeds tests whether two ways of training differ, with both seeds and problems taken as samples.
// For n runs on a side and m problems, the variance of the difference is estimated as
//
//	V = var(A's run means)/nA + var(B's run means)/nB + var(the problems' differences)/m
//
// and t = difference/sqrt(V) has Satterthwaite's degrees of freedom, V² / sum(term²/(count-1)). That is the statistic
// known as min F′, with Welch's allowance for unequal spreads. It counts the noise of single episodes in both kinds of
// term, and so errs towards no finding. The degrees are capped at nA+nB-2, since a few seeds that happen to agree
// would otherwise borrow the problems' many. By Bonferroni's rule, p is multiplied by the number of comparisons, and
// the interval is widened to match.
func CompareSeeds(a, b SeedScores, comparisons int) SeedComparison {
	spreadA := a.Spread()
	spreadB := b.Spread()
	c := SeedComparison{Difference: spreadB.Mean - spreadA.Mean, Finding: TooFewSeeds}
	if len(a) < 2 || len(b) < 2 {
		return c
	}
	differences := pairedDifferences(a.byProblem(), b.byProblem())
	p, half := testDifference(differences, comparisons, spreadA.Runs, spreadB.Runs)
	c.PValue = &p
	c.CI95 = &[2]float64{c.Difference - half, c.Difference + half}
	byProblemsAlone, _ := testDifference(differences, comparisons)
	switch {
	case p < SignificanceLevel:
		c.Finding = Real
	case byProblemsAlone >= SignificanceLevel && min(len(a), len(b)) >= enoughSeeds:
		c.Finding = Unclear
	}
	return c
}

// testDifference returns the p-value of the mean of the problems' differences, and half the width of its interval.
// The variance is that of the problems, and of any sides' runs. If nothing varies, p is the sign test's.
func testDifference(differences []float64, comparisons int, sides ...[]float64) (p, half float64) {
	var variance, uncertainty float64
	for _, sample := range append(sides, differences) {
		if n := float64(len(sample)); n > 1 {
			term := stat.Variance(sample, nil) / n
			variance += term
			uncertainty += term * term / (n - 1)
		}
	}
	mean := math.Abs(stat.Mean(differences, nil))
	stderr := math.Sqrt(variance)
	p = 1
	if stderr > rounding {
		t := distuv.StudentsT{Sigma: 1, Nu: variance * variance / uncertainty}
		if sides != nil {
			t.Nu = min(t.Nu, float64(len(slices.Concat(sides...))-len(sides)))
		}
		p = 2 * t.Survival(mean/stderr)
		half = t.Quantile(1-0.025/float64(comparisons)) * stderr
	} else if mean > rounding {
		p = mcNemar(len(differences), 0)
	}
	return min(1, p*float64(comparisons)), half
}
