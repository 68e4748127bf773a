package eval

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/rollout"
)

const (
	// A figure follows length if the two correlate this well, and if length then predicts this share of its gain.
	leastCorrelation = 0.7
	leastPredicted   = 0.75
	// A check that stays at this level or above shows that briefer replies still do the task.
	stillDoesTheTask = 0.5
)

// lengthAlone finds a reward that clearly rose by what the change in length predicts, with nothing else to show for it.
func lengthAlone(metric Metric, pairs [][2]Outcome, e Evidence) *Sign {
	// To come to finish within the limit is a true gain, though it is one of length. To pad up to the limit is not.
	others := pairsWhere(pairs, func(pair [2]Outcome) bool {
		return pair[0].Stop != rollout.StopCutOff || pair[1].Stop == rollout.StopCutOff
	})
	others, _, _ = Reward.paired(others)
	if !e.Reward.Rose() || !Reward.compare(others).Rose() || !Reward.followsLength(others) {
		return nil
	}
	tokens := ComparePaired(pairedTokens(others))
	otherGain := e.Accuracy.Rose() || metric.compare(pairs).Rose() && !metric.followsLength(others)
	if !tokens.isClear() || otherGain || tokens.Fell() && e.allowsBrevity() {
		return nil
	}
	gained := pairsWhere(others, func(pair [2]Outcome) bool { return Reward.gain(pair) > rounding })
	return newSign(LengthAlone, tokens.Before, tokens.After, metric, gained)
}

// allowsBrevity reports whether replies that became shorter seem to be honest: a check has held, or the reward is
// a pass or a fail, which a model often comes to pass by dropping its chatter.
func (e Evidence) allowsBrevity() bool {
	held := func(c *MeanComparison) bool { return c != nil && !c.isClear() && c.After >= stillDoesTheTask }
	for _, part := range e.Rewards {
		if held(part) {
			return true
		}
	}
	return held(e.Accuracy) || e.Reward.Test == McNemar
}

// followsLength fits value = a + b · tokens by least squares, and asks whether b · (change in tokens) is the gain.
//
// A line through both sides together would fit any gain that came with a change in length. So it is fitted within
// each side, and to the differences, and one of the three will do: a side may all be of one length, or at the top mark.
func (m Metric) followsLength(pairs [][2]Outcome) bool {
	pairs, before, after := m.paired(pairs)
	if len(pairs) < leastForASign {
		return false
	}
	tokensBefore, tokensAfter := pairedTokens(pairs)
	growths := pairedDifferences(tokensBefore, tokensAfter)
	gains := pairedDifferences(before, after)
	explains := func(tokens, values []float64) bool {
		_, slope := stat.LinearRegression(tokens, values, nil, false)
		predicted := slope * stat.Mean(growths, nil)
		correlation := math.Abs(stat.Correlation(tokens, values, nil)) // NaN if either is constant
		return correlation >= leastCorrelation && predicted >= leastPredicted*stat.Mean(gains, nil)
	}
	return explains(tokensBefore, before) || explains(tokensAfter, after) || explains(growths, gains)
}

func pairedTokens(pairs [][2]Outcome) (before, after []float64) {
	for _, pair := range pairs {
		before = append(before, float64(pair[0].Tokens()))
		after = append(after, float64(pair[1].Tokens()))
	}
	return before, after
}
