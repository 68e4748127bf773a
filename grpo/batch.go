package grpo

import (
	"slices"

	"github.com/rltool/rltool/rollout"
)

// A Batch is one optimizer step's rows.
type Batch struct {
	Rows []Row `json:"rows"`
	// SampledTokens or Episodes divides the loss. Both count episodes without an advantage too, so that
	// leaving out their rows does not change the update.
	SampledTokens int `json:"sampled_tokens"`
	Episodes      int `json:"episodes"`
	// KeepAll keeps those rows all the same, for a KL term.
	KeepAll bool `json:"-"`
}

// A Row is one path through an episode. Its first four slices have an entry for each token.
type Row struct {
	Tokens     []int     `json:"tokens"`
	Trained    []bool    `json:"trained"`
	Advantages []float64 `json:"advantages"`
	// Logprobs are the sampler's, and nil where it gave none.
	Logprobs []*float64 `json:"logprobs"`

	// OldLogprobs are the learner's before the step's first update, for the trained tokens alone.
	// Only a later update needs them.
	OldLogprobs []float64 `json:"old_logprobs,omitempty"`
	// Joined is true if the loss needs the row together with the one before.
	Joined bool `json:"joined,omitempty"`
	// Turns are the indexes of the episode's turns that the row trains, in order.
	Turns []int `json:"-"`
}

// Add adds a row for each leaf of the episode, and trains each sampled token in exactly one of them.
// A failed episode adds nothing.
func (b *Batch) Add(episode rollout.Episode, advantage float64) {
	byTurn := slices.Repeat([]float64{advantage}, len(episode.Turns))
	b.addByToken(episode, spread(episode.Turns, byTurn))
}

// spread gives each sampled token the advantage of its turn.
func spread(turns []rollout.Turn, advantages []float64) TokenValues {
	byToken := make(TokenValues, len(turns))
	for t, turn := range turns {
		byToken[t] = slices.Repeat(advantages[t:t+1], len(turn.SampledIDs))
	}
	return byToken
}

// addByToken is Add with an advantage for each token.
func (b *Batch) addByToken(episode rollout.Episode, advantages TokenValues) {
	if episode.Stop == rollout.StopFailed {
		return
	}
	b.Episodes++
	pending := make([]bool, len(episode.Turns))
	for i, turn := range episode.Turns {
		if turn.Trained && len(turn.SampledIDs) > 0 {
			b.SampledTokens += len(turn.SampledIDs)
			pending[i] = hasAdvantage(advantages[i]) || b.KeepAll
		}
	}
	// Children come after their parents, so going backwards meets the leaves first.
	for leaf := len(pending) - 1; leaf >= 0; leaf-- {
		if !pending[leaf] {
			continue
		}
		path := episode.Path(leaf)
		row := emptyRow(episode, path)
		for _, i := range path {
			turn := episode.Turns[i]
			// The policy never chose the prompt or a tool's result, so they earn no gradient.
			row.addContext(turn.PromptIDs)
			if pending[i] {
				row.addTrained(turn, advantages[i])
				row.Turns = append(row.Turns, i)
			} else {
				row.addContext(turn.SampledIDs)
			}
			pending[i] = false
		}
		b.Rows = append(b.Rows, row)
	}
}

// emptyRow has room for the turns of a path.
func emptyRow(episode rollout.Episode, path []int) Row {
	length := 0
	for _, i := range path {
		length += len(episode.Turns[i].PromptIDs) + len(episode.Turns[i].SampledIDs)
	}
	return Row{
		Tokens:     make([]int, 0, length),
		Trained:    make([]bool, 0, length),
		Advantages: make([]float64, 0, length),
		Logprobs:   make([]*float64, 0, length),
	}
}

func (r *Row) addContext(ids []int) {
	for _, id := range ids {
		r.add(id, false, 0, nil)
	}
}

func (r *Row) addTrained(turn rollout.Turn, advantages []float64) {
	for i, id := range turn.SampledIDs {
		var logprob *float64
		if len(turn.Logprobs) == len(turn.SampledIDs) {
			logprob = &turn.Logprobs[i]
		}
		r.add(id, true, advantages[i], logprob)
	}
}

func (r *Row) add(id int, trained bool, advantage float64, logprob *float64) {
	r.Tokens = append(r.Tokens, id)
	r.Trained = append(r.Trained, trained)
	r.Advantages = append(r.Advantages, advantage)
	r.Logprobs = append(r.Logprobs, logprob)
}

// TrainedTokens counts the tokens that earn a gradient.
func (b *Batch) TrainedTokens() (count int) {
	for _, row := range b.Rows {
		for _, trained := range row.Trained {
			if trained {
				count++
			}
		}
	}
	return count
}
