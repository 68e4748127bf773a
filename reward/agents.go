package reward

import (
	"context"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// noted pays by what the agent noted in the episode.
type noted func(rollout.Episode) float64

func (pay noted) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		scores[i] = pay(attempt.Episode)
	}
	return scores, nil
}

func ownReward(e rollout.Episode) float64 {
	if e.OwnReward == nil {
		return 0
	}
	return *e.OwnReward
}

// guardReward is 1/(1 + n), where guardrails objected n times to what the model did. Saying nothing earns nothing.
func guardReward(e rollout.Episode) float64 {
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
