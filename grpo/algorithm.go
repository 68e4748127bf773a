package grpo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rltool/rltool/rollout"
)

// An Algorithm turns scored groups into batches for a loss. It knows no server, file or option.
type Algorithm struct {
	Loss Loss
	// Compare returns the advantages of one group's rewards.
	Compare func(rewards []float64) []float64
	// Filters leaves the episodes without an advantage out of the loss's divisor too.
	Filters bool
	// Updates is the number of optimizer steps that share one step's groups.
	Updates int
	// Discount, if above 0, gives each turn its own advantage: see [TurnAdvantages].
	Discount float64
}

// A Group is one problem's episodes, with the advantage of each.
type Group struct {
	ProblemID  string
	Episodes   []rollout.Episode
	Advantages []float64
	// TurnAdvantages, if an episode has them, take the place of its one advantage.
	TurnAdvantages [][]float64
	// TeacherLogprobs, if an episode has them, add an advantage for each token: see [TeacherAdvantages].
	TeacherLogprobs []TokenValues
}

// TokenValues has a list for each turn of an episode, with a number for each sampled token.
type TokenValues = [][]float64

// byTurn returns the advantage of each turn of an episode.
func (g Group) byTurn(episode int) []float64 {
	if episode < len(g.TurnAdvantages) && g.TurnAdvantages[episode] != nil {
		return g.TurnAdvantages[episode]
	}
	return slices.Repeat([]float64{g.Advantages[episode]}, len(g.Episodes[episode].Turns))
}

// byToken returns the advantage of each token of an episode: its turn's, and on top of that any teacher's.
func (g Group) byToken(episode int) TokenValues {
	turns := g.Episodes[episode].Turns
	advantages := spread(turns, g.byTurn(episode))
	if episode < len(g.TeacherLogprobs) {
		for t, logprobs := range g.TeacherLogprobs[episode] {
			for i, advantage := range TeacherAdvantages(logprobs, turns[t].Logprobs) {
				advantages[t][i] += advantage
			}
		}
	}
	return advantages
}

// Teaches reports whether any episode has an advantage, or has been scored by a teacher.
func (g Group) Teaches() bool {
	isTaught := func(logprobs TokenValues) bool { return logprobs != nil }
	return hasAdvantage(g.Advantages) || slices.ContainsFunc(g.TurnAdvantages, hasAdvantage) ||
		slices.ContainsFunc(g.TeacherLogprobs, isTaught)
}

func hasAdvantage(advantages []float64) bool {
	return slices.ContainsFunc(advantages, func(advantage float64) bool { return advantage != 0 })
}

// Batches deals the groups into a batch for each update, so that each gets its share of those that teach.
// A batch with nothing to learn from is left out: it has no gradient, and momentum alone would still move the weights.
func (a Algorithm) Batches(groups []Group) ([]Batch, error) {
	var teaching, tied []Group
	for _, group := range groups {
		if group.Teaches() {
			teaching = append(teaching, group)
		} else {
			tied = append(tied, group)
		}
	}
	batches := make([]Batch, a.Updates)
	for i, group := range append(teaching, tied...) {
		if err := a.addGroup(&batches[i%len(batches)], group); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(batches, func(b Batch) bool { return len(b.Rows) == 0 }), nil
}

func (a Algorithm) addGroup(batch *Batch, group Group) error {
	pairs := a.Loss.TakesPairs()
	batch.KeepAll = a.Loss.Beta > 0 && !pairs
	order := make([]int, len(group.Episodes))
	for i := range order {
		order[i] = i
	}
	if pairs { // the loss takes the chosen row, and then the rejected one
		byFallingAdvantage := func(i, j int) int { return cmp.Compare(group.Advantages[j], group.Advantages[i]) }
		slices.SortStableFunc(order, byFallingAdvantage)
	}
	firstOfGroup := len(batch.Rows)
	for _, i := range order {
		firstOfEpisode := len(batch.Rows)
		if hasAdvantage(group.byTurn(i)) || !a.Filters || batch.KeepAll {
			batch.addByToken(group.Episodes[i], group.byToken(i))
		}
		if a.Loss.Level == "sequence" { // one ratio for all of an episode's conversations
			join(batch.Rows[firstOfEpisode:])
		}
		if pairs && len(batch.Rows) != batch.Episodes {
			return fmt.Errorf("a pair is two conversations, but an episode of %s is not exactly one",
				group.ProblemID)
		}
	}
	if pairs {
		join(batch.Rows[firstOfGroup:])
	}
	return nil
}

func join(rows []Row) {
	for i := range rows {
		rows[i].Joined = i > 0
	}
}
