// Package teacher asks another model how likely it finds the tokens that the policy has sampled.
package teacher

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A Teacher is a model in a worker of its own, or on a server. It must be closed.
type Teacher struct {
	Name string
	model
}

type model interface {
	// score returns the logprobs of each row's trained tokens.
	score(ctx context.Context, rows []grpo.Row) ([][]float64, error)
	// spells reports whether the model reads some ids as the student does, to whom they are this text.
	spells(ctx context.Context, ids []int, text string) (bool, error)
	Close()
}

// Logprobs returns those of each episode's trained turns. An episode that has none, or that failed, gets nil.
// The teacher reads the student's very ids, with the results of its tools.
func (t *Teacher) Logprobs(ctx context.Context, episodes []rollout.Episode) ([]grpo.TokenValues, error) {
	var batch grpo.Batch
	var episodeOfRow []int
	for i, episode := range episodes {
		batch.Add(episode, 1)
		added := len(batch.Rows) - len(episodeOfRow)
		episodeOfRow = append(episodeOfRow, slices.Repeat([]int{i}, added)...)
	}
	logprobs := make([]grpo.TokenValues, len(episodes))
	if batch.Rows == nil {
		return logprobs, nil
	}
	byRow, err := t.score(ctx, batch.Rows)
	if err != nil {
		return nil, fmt.Errorf("asking the teacher %s: %w", t.Name, err)
	}
	for r, row := range batch.Rows {
		e, rest := episodeOfRow[r], byRow[r]
		if logprobs[e] == nil {
			logprobs[e] = make(grpo.TokenValues, len(episodes[e].Turns))
		}
		for _, turn := range row.Turns {
			count := len(episodes[e].Turns[turn].SampledIDs)
			logprobs[e][turn], rest = rest[:count], rest[count:]
		}
	}
	return logprobs, nil
}

// Probe is a question whose ids come from all over a vocabulary.
const Probe = "Photosynthesis needs 1,284 kilojoules: def f(x): return x**2. Où est la bibliothèque? 你好，世界"

// CheckTokenizer refuses a teacher to whom the student's ids mean something else.
// It takes the student's prompt for Probe, as ids and as text.
func (t *Teacher) CheckTokenizer(ctx context.Context, ids []int, text string) error {
	alike, err := t.spells(ctx, ids, text)
	if err != nil {
		return fmt.Errorf("trying the teacher %s: %w", t.Name, err)
	}
	if !alike {
		return usage.Errorf("the teacher %s has another tokenizer than the student, so it cannot score the "+
			"student's tokens; use a larger model of the student's family, or have this one write replies with "+
			"rltool data build, and learn from those with --algo sft", t.Name)
	}
	return nil
}
