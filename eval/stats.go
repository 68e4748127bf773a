package eval

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

var z95 = distuv.UnitNormal.Quantile(0.975)

// wilson returns the 95% Wilson score interval of k successes in n trials:
// (p + z²/2n ± z·sqrt(p(1-p)/n + z²/4n²)) / (1 + z²/n). With no trials it is [0, 1].
func wilson(k, n int) [2]float64 {
	if n == 0 {
		return [2]float64{0, 1}
	}
	p, zz := float64(k)/float64(n), z95*z95/float64(n)
	centre, half := p+zz/2, math.Sqrt(zz*p*(1-p)+zz*zz/4)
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
	b, c, total := float64(fixed)+0.5, float64(broken)+0.5, float64(n)+2
	centre, half := (b-c)/total, z95*math.Sqrt(b+c-(b-c)*(b-c)/total)/total
	return [2]float64{max(-1, centre-half), min(1, centre+half)}
}
