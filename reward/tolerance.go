package reward

import (
	"math/big"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/internal/base/usage"
)

// A tolerance scores 1 if |answer - gold| <= margin, or if it is relative, <= margin * |gold|.
type tolerance struct {
	margin   *big.Rat
	relative bool
}

func tolerancePart(argument string, _ Options) (Part, error) {
	amount, relative := strings.CutSuffix(strings.TrimSpace(argument), "%")
	margin, ok := number.Parse(amount, number.Point)
	if !ok || margin.Sign() < 0 {
		return Part{}, usage.Errorf("the reward tolerance needs to know how far from the gold an answer may be, " +
			"as in tolerance:0.5 or tolerance:2%%")
	}
	if relative {
		margin.Quo(margin, big.NewRat(100, 1))
	}
	if relative && margin.Cmp(big.NewRat(1, 1)) >= 0 {
		return Part{}, usage.Errorf("tolerance:%s would pay the answer 0 on every problem; use less than 100%%",
			argument)
	}
	return Part{Name: "tolerance", Reward: byMatch{tolerance{margin, relative}}}, nil
}

func (t tolerance) match(output string, problem dataset.Problem) float64 {
	if slices.ContainsFunc(Deviations(output, problem), t.allows) {
		return 1
	}
	return 0
}

func (t tolerance) allows(d Deviation) bool {
	limit := new(big.Rat).Set(t.margin)
	if t.relative {
		limit.Abs(limit.Mul(limit, d.Gold))
	}
	return d.Size.Cmp(limit) <= 0
}

func (tolerance) checkGold(problem dataset.Problem) error {
	if !HasNumericGold(problem) {
		return unfitGold(problem, "is no number", "answer")
	}
	return nil
}

// HasNumericGold reports whether a right answer is one number, with at most a unit.
func HasNumericGold(problem dataset.Problem) bool { return numericGolds(problem) != nil }

func numericGolds(problem dataset.Problem) (golds []quantity) {
	for _, answer := range rightAnswers(problem) {
		if gold, ok := goldNumber(strings.TrimSpace(answer)); ok {
			golds = append(golds, gold)
		}
	}
	return golds
}

// A Deviation is how far an answer is from a gold. Both are in the gold's own unit and scale.
type Deviation struct {
	// Size is |answer - gold|.
	Size, Gold *big.Rat
}

// Deviations sets the number that the grader reads in a reply against each right answer, the nearest first.
// There are none if the reply has no one number, or gives it in a unit of another kind.
func Deviations(output string, problem dataset.Problem) (deviations []Deviation) {
	_, answer := readReply(output, problem.Question).readNumber()
	if answer == nil {
		return nil
	}
	for _, gold := range numericGolds(problem) {
		for _, value := range answer.inTermsOf(gold) {
			size := new(big.Rat).Sub(value, gold.face)
			deviations = append(deviations, Deviation{size.Abs(size), gold.face})
		}
	}
	slices.SortStableFunc(deviations, func(a, b Deviation) int { return a.Size.Cmp(b.Size) })
	return deviations
}

// inTermsOf returns what q may come to in another's unit and scale. As in equals, 45% may be 0.45 or 45.
func (q quantity) inTermsOf(other quantity) []*big.Rat {
	if q.equals(other) {
		return []*big.Rat{other.face}
	}
	factor := q.unit.factorTo(other.unit)
	if factor == 0 {
		return nil
	}
	// A unit's size is a float. Its first 12 digits make a gram exactly a thousandth of a kilogram.
	value, _ := new(big.Rat).SetString(big.NewFloat(factor).Text('e', 11))
	value.Mul(value, q.scaled)
	for _, scale := range scales {
		if scale.name == other.scale {
			value.Quo(value, scale.factor)
		}
	}
	if factor == 1 && (q.scale == "") != (other.scale == "") {
		return []*big.Rat{value, q.face}
	}
	return []*big.Rat{value}
}
