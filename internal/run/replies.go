package run

// Where the replies are the data's own, a model is judged by what it makes of them, and writes none itself.

import "github.com/rltool/rltool/eval"

// OwnMetric returns what a group of such replies has been scored by, or "" if it has not.
func (g Group) OwnMetric() eval.Metric {
	first, last := g[0], g[len(g)-1]
	isPair := len(g) == 2
	switch {
	case isPair && first.Rating != nil && last.Rating != nil:
		return eval.PairAccuracy
	case first.Logprob == nil || last.Logprob == nil:
		return ""
	case isPair:
		return eval.Margin
	}
	return eval.Loss
}

// OwnScore returns the group's value by that metric: whether a pair is rated in the right order,
// the chosen reply's lead in logprob, or a row's loss per token.
func (g Group) OwnScore() float64 {
	switch g.OwnMetric() {
	case eval.PairAccuracy:
		return eval.InOrder(*g[0].Rating, *g[1].Rating)
	case eval.Margin:
		return *g[0].Logprob - *g[1].Logprob
	}
	trained := 0
	for _, turn := range g[0].Turns {
		if turn.Trained {
			trained += turn.Tokens
		}
	}
	return -*g[0].Logprob / float64(trained)
}

// OwnScores returns that of each group.
func OwnScores(groups []Group) (values []float64) {
	for _, group := range groups {
		values = append(values, group.OwnScore())
	}
	return values
}
