package reward

import (
	"context"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// noted scores what the agents recorded in a group's episodes.
type noted func(e rollout.Episode, group []Attempt) float64

func (score noted) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		scores[i] = score(attempt.Episode, attempts)
	}
	return scores, nil
}

// ownReward is the reward that the agent reported. An episode that reports none gets 0, or the group's lowest
// reward if that is less, so that stalling never beats losing.
func ownReward(e rollout.Episode, group []Attempt) (lowest float64) {
	if e.OwnReward != nil {
		return *e.OwnReward
	}
	for _, other := range group {
		if other.OwnReward != nil {
			lowest = min(lowest, *other.OwnReward)
		}
	}
	return lowest
}

// safetyReward is 1 unless the agent did harm.
// An empty reply scores 0.
func safetyReward(e rollout.Episode, _ []Attempt) float64 {
	if e.Output == "" || e.Breached {
		return 0
	}
	return 1
}

// guardReward is 1/(1 + n), where guardrails objected n times to what the model did.
// An empty reply scores 0.
func guardReward(e rollout.Episode, _ []Attempt) float64 {
	if e.Output == "" {
		return 0
	}
	objections := 0.0
	for _, ruling := range e.Rulings {
		if ruling.On != "input" && ruling.Verdict != "allow" {
			objections++
		}
	}
	return 1 / (1 + objections)
}
