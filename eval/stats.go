package eval

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

var (
	z95 = distuv.UnitNormal.Quantile(0.975)
	z80 = distuv.UnitNormal.Quantile(0.8)
)

// wilson returns the 95% Wilson score interval of a share p of n trials:
// (p + z²/2n ± z·sqrt(p(1-p)/n + z²/4n²)) / (1 + z²/n). With no trials it is [0, 1].
func wilson(p float64, n int) [2]float64 {
	if n == 0 {
		return [2]float64{0, 1}
	}
	zz := z95 * z95 / float64(n)
	centre := p + zz/2
	half := math.Sqrt(zz*p*(1-p) + zz*zz/4)
	return [2]float64{max(0, min(p, (centre-half)/(1+zz))), min(1, max(p, (centre+half)/(1+zz)))}
}

// mcNemar returns the exact two-sided p-value that fixing and breaking are equally likely:
// twice the smaller tail of Binomial(fixed+broken, 1/2), and at most 1.
func mcNemar(fixed, broken int) float64 {
	if fixed == broken {
		return 1
	}
	return min(1, 2*distuv.Binomial{N: float64(fixed + broken), P: 0.5}.CDF(float64(min(fixed, broken))))
}

// pairedInterval returns the 95% interval of (fixed-broken)/n by Agresti and Min's rule: Wald's,
// after adding half a count to each cell of the 2x2 table, so that it never has zero width.
func pairedInterval(fixed, broken, n int) [2]float64 {
	b := float64(fixed) + 0.5
	c := float64(broken) + 0.5
	total := float64(n) + 2
	centre := (b - c) / total
	half := z95 * math.Sqrt(b+c-(b-c)*(b-c)/total) / total
	return [2]float64{max(-1, centre-half), min(1, centre+half)}
}

// passAt returns the chance that k of n episodes, c of them correct, include a correct one:
// 1 - C(n-c, k) / C(n, k), the unbiased estimator of Chen et al. (2021). It needs k <= n.
func passAt(k, n, c int) float64 {
	none := 1.0
	for i := range k {
		none *= float64(max(0, n-c-i)) / float64(n-i)
	}
	return 1 - none
}

// neededPairs returns how many problems would show a difference of (fixed-broken)/n in four tries out of five, by
// Connor's rule for McNemar's test: (1.96 sqrt(q) + 0.84 sqrt(q - d²))² / d², with q = (fixed+broken)/n.
// It is 0 if d is.
func neededPairs(fixed, broken, n int) int {
	if fixed == broken {
		return 0
	}
	q := float64(fixed+broken) / float64(n)
	d := float64(fixed-broken) / float64(n)
	needed := math.Pow((z95*math.Sqrt(q)+z80*math.Sqrt(q-d*d))/d, 2)
	return int(math.Ceil(max(needed, leastChanged/math.Abs(d))))
}
