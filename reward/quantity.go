package reward

import (
	"math"
	"math/big"
	"strings"
)

// A quantity is a number with its scale and unit.
type quantity struct {
	// face is the number as written, and scaled its value once a percent sign or a word such as
	// "million" is applied. Either may be what a question wants.
	face, scaled *big.Rat
	// scale is that sign or word, or "".
	scale string
	unit  unit
}

var scales = []struct {
	name   string
	factor *big.Rat
}{
	{"%", big.NewRat(1, 100)}, {"％", big.NewRat(1, 100)}, {"percent", big.NewRat(1, 100)},
	{"per cent", big.NewRat(1, 100)}, {"prozent", big.NewRat(1, 100)}, {"por ciento", big.NewRat(1, 100)},
	{"dozen", big.NewRat(12, 1)}, {"hundred", big.NewRat(100, 1)}, {"thousand", big.NewRat(1e3, 1)},
	{"million", big.NewRat(1e6, 1)}, {"billion", big.NewRat(1e9, 1)}, {"trillion", big.NewRat(1e12, 1)},
	{"milliard", big.NewRat(1e9, 1)}, {"万", big.NewRat(1e4, 1)}, {"亿", big.NewRat(1e8, 1)},
}

// readQuantity reads the scale and the unit that open the text after a number, and returns what follows them.
func readQuantity(face *big.Rat, after string) (q quantity, rest string) {
	q = quantity{face: face, scaled: face}
	rest = after
	next := afterMarkup(after)
	for _, scale := range scales {
		if hasAnyPrefix(next, scale.name) {
			q.scale = scale.name
			q.scaled = new(big.Rat).Mul(face, scale.factor)
			rest = strings.TrimLeft(next[len(scale.name):], "abcdefghijklmnopqrstuvwxyz") // "millions", "Millionen"
			next = afterMarkup(rest)
			break
		}
	}
	if u, afterUnit := readUnit(next); u.kind != "" {
		q.unit, rest = u, afterUnit
	}
	return q, rest
}

func (q quantity) isPercentage() bool {
	return q.scale != "" && (q.scale[0] == 'p' || q.scale == "%" || q.scale == "％")
}

// equals converts between units where both have one, and takes a scale as understood where only one has it.
func (q quantity) equals(other quantity) bool {
	switch factor := q.unit.factorTo(other.unit); {
	case factor == 0:
		return false
	case factor != 1:
		a, _ := q.scaled.Float64()
		b, _ := other.scaled.Float64()
		return !math.IsInf(b, 0) && math.Abs(a*factor-b) <= 1e-9*math.Abs(b)
	}
	return same(q.scaled, other.scaled) || (q.scale == "") != (other.scale == "") && same(q.face, other.face)
}

// same is exact, except that a fraction equals its decimal written out to seven digits.
func same(a, b *big.Rat) bool {
	if a.IsInt() || b.IsInt() {
		return a.Cmp(b) == 0
	}
	_, aEnds := a.FloatPrec()
	_, bEnds := b.FloatPrec()
	ratio, _ := new(big.Rat).Quo(a, b).Float64()
	return a.Cmp(b) == 0 || aEnds != bEnds && ratio > 1-2e-6 && ratio < 1+2e-6
}

// plus adds a part in a smaller unit, as the minutes in "1 hour and 30 minutes". It is false for any other pair.
func (q quantity) plus(part quantity) (quantity, bool) {
	if q.unit.kind == "" || q.unit.kind != part.unit.kind || q.unit.size <= part.unit.size || !q.face.IsInt() {
		return q, false
	}
	parts := new(big.Rat).SetFloat64(math.Round(q.unit.size / part.unit.size))
	if part.face.Cmp(parts) >= 0 || q.face.Sign() < 0 || part.face.Sign() < 0 {
		return q, false
	}
	sum := parts.Add(q.face, parts.Quo(part.face, parts))
	return quantity{face: sum, scaled: sum, unit: q.unit}, true
}
