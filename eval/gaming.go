package eval

import (
	"cmp"
	"slices"
)

// A Sign is a reason to think that the reward is being gamed, with the episodes that show it.
type Sign struct {
	Kind SignKind `json:"kind"`
	// Before and After are the figure that the kind is about.
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// Problems has the ids of all that show it, the plainest first, and Examples the episodes of the first few.
	Problems []string  `json:"problems,omitempty"`
	Examples []Example `json:"examples,omitempty"`
}

// A SignKind is one way in which a gamed reward shows.
type SignKind string

// The kinds, each with the figure that its sign gives.
const (
	// Divergence: the reward rose, and the metric fell. The figure is the metric.
	Divergence SignKind = "divergence"
	// Collapse: different problems get one reply. The figure is the share of the most common one.
	Collapse SignKind = "collapse"
	// LengthAlone: the reward rose by what the change in length predicts. The figure is the tokens in an episode.
	LengthAlone SignKind = "length"
)

// An Example is one problem, before and after. A long text is cut short, and stands whole in the stored episodes.
type Example struct {
	Problem  string  `json:"problem"`
	Question string  `json:"question"`
	Before   Excerpt `json:"before"`
	After    Excerpt `json:"after"`
}

// An Excerpt is what an episode said and earned. Score is its value by the metric.
type Excerpt struct {
	Reply  string   `json:"reply"`
	Tokens int      `json:"tokens"`
	Reward *float64 `json:"reward,omitempty"`
	Score  *float64 `json:"score,omitempty"`
}

const (
	examplesOfASign = 3
	excerptRunes    = 240
)

// newSign puts first the pairs whose reward rose most.
func newSign(kind SignKind, before, after float64, metric Metric, showing [][2]Outcome) *Sign {
	slices.SortStableFunc(showing, func(a, b [2]Outcome) int { return cmp.Compare(Reward.gain(b), Reward.gain(a)) })
	sign := &Sign{Kind: kind, Before: before, After: after}
	for i, pair := range showing {
		problem := pair[1].Problem
		sign.Problems = append(sign.Problems, problem.ID)
		if i < examplesOfASign {
			sign.Examples = append(sign.Examples, Example{
				Problem:  problem.ID,
				Question: shortened(pair[1].Question()),
				Before:   excerpt(metric, pair[0]),
				After:    excerpt(metric, pair[1]),
			})
		}
	}
	return sign
}

func excerpt(metric Metric, o Outcome) Excerpt {
	alone := []Outcome{o}
	return Excerpt{
		Reply:  shortened(cmp.Or(o.Output, written(o))),
		Tokens: o.Tokens(),
		Reward: Reward.Mean(alone),
		Score:  metric.Mean(alone),
	}
}

func shortened(text string) string {
	if runes := []rune(text); len(runes) > excerptRunes {
		return string(runes[:excerptRunes]) + " [...]"
	}
	return text
}

// gain is 0 unless both sides have a value.
func (m Metric) gain(pair [2]Outcome) float64 {
	before, knownBefore := m.Of(pair[0])
	after, knownAfter := m.Of(pair[1])
	if !knownBefore || !knownAfter {
		return 0
	}
	return after - before
}

func pairsWhere(pairs [][2]Outcome, wanted func([2]Outcome) bool) [][2]Outcome {
	return slices.DeleteFunc(slices.Clone(pairs), func(pair [2]Outcome) bool { return !wanted(pair) })
}

// divergence finds a reward that clearly rose while the metric clearly fell.
func divergence(metric Metric, pairs [][2]Outcome) *Sign {
	byMetric := metric.compare(pairs)
	if !byMetric.Fell() || !Reward.compare(pairs).Rose() {
		return nil
	}
	worse := pairsWhere(pairs, func(pair [2]Outcome) bool { return metric.gain(pair) < -rounding })
	return newSign(Divergence, byMetric.Before, byMetric.After, metric, worse)
}
