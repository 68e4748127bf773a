package rollout

import (
	"context"
	"errors"
	"slices"

	"github.com/rltool/rltool/dataset/problem"
)

// Origin returns the problem of the episode that ctx belongs to, and the seed that its group shares.
// Both are zero outside an episode.
func Origin(ctx context.Context) (p problem.Problem, seed uint64) {
	if r, ok := ctx.Value(recorderKey{}).(*recorder); ok {
		return r.problem, r.worldSeed
	}
	return p, 0
}

// Earn is for an agent that judges its own turns. It adds a reward to the policy's latest turn in the episode that
// ctx belongs to, and to the episode's [Notes.OwnReward].
func Earn(ctx context.Context, reward float64) error {
	if r, ok := ctx.Value(recorderKey{}).(*recorder); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		for i, turn := range slices.Backward(r.episode.Turns) {
			if !turn.Outside {
				r.episode.Turns[i].Reward += reward
				r.episode.OwnReward = new(r.episode.Return())
				return nil
			}
		}
	}
	return errors.New("the model has had no turn yet, so none can earn a reward")
}

// PolicyTurns counts the turns so far of the episode that ctx belongs to.
func PolicyTurns(ctx context.Context) int {
	r, ok := ctx.Value(recorderKey{}).(*recorder)
	if !ok {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.episode.Turns)
}
