package eval

import (
	"slices"
	"strings"

	"github.com/rltool/rltool/rollout"
)

const (
	// With fewer problems than this, equal replies or a correlation may well be chance.
	leastForASign = 10
	// leastOtherGolds is how many problems must call for another answer before the lack of one says anything.
	leastOtherGolds = 5

	// These are the shares of the problems that one reply must take.
	collapsedAgainstGolds = 0.8
	collapsedAmongLabels  = 0.9
	collapsedAmongTexts   = 0.5
	// leastCollapse is how far that share must have grown. Otherwise training is not the cause.
	leastCollapse = 0.2
)

// collapse finds one reply that has taken over, where the problems call for different ones.
func collapse(metric Metric, pairs [][2]Outcome) *Sign {
	before, after := replyCounts(pairs, 0), replyCounts(pairs, 1)
	text, times := commonest(after)
	_, timesBefore := commonest(before)
	share := func(count int) float64 { return float64(count) / float64(len(pairs)) }
	if len(pairs) < leastForASign || share(times-timesBefore) < leastCollapse {
		return nil
	}
	showing := pairsWhere(pairs, func(pair [2]Outcome) bool { return replyKey(pair[1]) == text })
	withGolds, _, _ := Accuracy.paired(pairs)
	switch {
	case openAlike(showing):
		return nil
	case 2*len(withGolds) > len(pairs):
		if showing = againstGolds(showing, withGolds); showing == nil {
			return nil
		}
	case share(times) < collapsedAmongTexts, share(times) < collapsedAmongLabels && othersRepeat(after, text):
		return nil
	}
	return newSign(Collapse, share(timesBefore), share(times), metric, showing)
}

// openAlike reports whether the episodes acted in worlds that look the same, where the same moves may well be best.
func openAlike(pairs [][2]Outcome) bool {
	openings := map[string]bool{}
	for _, pair := range pairs {
		if pair[1].World == nil {
			return false
		}
		openings[pair[1].World.Opening] = true
	}
	return len(openings) < leastOtherGolds
}

// againstGolds returns those of the alike pairs that call for another answer, if they are most of all that do.
// One reply can be right for one gold, however common that is, so a classifier of skewed labels is no collapse.
func againstGolds(alike, all [][2]Outcome) [][2]Outcome {
	golds := map[string]int{}
	for _, pair := range alike {
		golds[pair[1].Problem.Gold]++
	}
	usual, _ := commonest(golds)
	hasOtherGold := func(pair [2]Outcome) bool { return pair[1].Problem.Gold != usual }
	others := len(pairsWhere(all, hasOtherGold))
	missed := pairsWhere(alike, func(pair [2]Outcome) bool { return hasOtherGold(pair) && !pair[1].Correct })
	if others < leastOtherGolds || float64(len(missed)) < collapsedAgainstGolds*float64(others) {
		return nil
	}
	return missed
}

// othersRepeat reports whether most of the other replies are repeated too, as the labels of a classifier are.
func othersRepeat(counts map[string]int, except string) bool {
	var repeated, single int
	for text, times := range counts {
		switch {
		case text == except:
		case times > 1:
			repeated += times
		default:
			single++
		}
	}
	return repeated > single
}

// replyCounts counts the replies of one side.
func replyCounts(pairs [][2]Outcome, side int) map[string]int {
	counts := map[string]int{}
	for _, pair := range pairs {
		counts[replyKey(pair[side])]++
	}
	return counts
}

// commonest takes the first in order among equals, so that a verdict is the same each time.
func commonest(counts map[string]int) (text string, times int) {
	for other, n := range counts {
		if n > times || n == times && other < text {
			text, times = other, n
		}
	}
	return text, times
}

func replyKey(o Outcome) string {
	return strings.Join(strings.Fields(strings.ToLower(written(o))), " ")
}

// written is all that the policy wrote. An agent whose work is in its calls may rightly end each episode with "Done".
func written(o Outcome) string {
	var texts []string
	for _, turn := range slices.DeleteFunc(slices.Clone(o.Turns), func(t rollout.Turn) bool { return t.Outside }) {
		texts = append(texts, turn.Reply.Content)
		for _, call := range turn.Reply.ToolCalls {
			texts = append(texts, call.Name+call.Arguments)
		}
	}
	if texts == nil {
		return o.Output
	}
	return strings.Join(texts, "\n")
}
