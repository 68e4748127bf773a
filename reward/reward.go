package reward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// An Attempt is an episode and the grader's verdict on it.
type Attempt struct {
	rollout.Episode
	Verdict
}

// A Reward scores the attempts at one problem. It must be safe for concurrent use.
type Reward interface {
	// Score returns a number for each attempt. It never sees an episode that failed.
	Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error)
}

// A Part is a reward with its weight, and its name in metrics and curves.
type Part struct {
	Name   string
	Weight float64
	Reward Reward
}

// A Mix is a weighted sum of rewards.
type Mix []Part

// A Score is one attempt's reward, and its parts before weighting.
type Score struct {
	Reward float64            `json:"reward"`
	Parts  map[string]float64 `json:"rewards"`
}

// Score scores one group. A part that fails, miscounts or gives a number that is not finite is an error, never a 0.
func (m Mix) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]Score, error) {
	if len(attempts) == 0 {
		return nil, nil
	}
	values, err := m.scoreParts(ctx, problem, attempts)
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(attempts))
	for i := range scores {
		scores[i].Parts = map[string]float64{}
		for p, part := range m {
			scores[i].Reward += part.Weight * values[p][i]
			scores[i].Parts[part.Name] = values[p][i]
		}
	}
	return scores, nil
}

// scoreParts asks the users' programs last, since they take their groups in turn and a judge need not wait for that.
func (m Mix) scoreParts(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([][]float64, error) {
	values := make([][]float64, len(m))
	for _, programs := range []bool{false, true} {
		for p, part := range m {
			if part.IsProgram() != programs {
				continue
			}
			if programs {
				rollout.AwaitTurn(ctx)
			}
			var err error
			if values[p], err = part.score(ctx, problem, attempts); err != nil {
				return nil, fmt.Errorf("reward %s, on problem %s: %w", part.Name, problem.ID, err)
			}
		}
	}
	return values, nil
}

// IsProgram reports whether the part is a user's command or Python function.
func (p Part) IsProgram() bool {
	switch p.Reward.(type) {
	case program, *Function:
		return true
	}
	return false
}

// Has reports whether a part has that name.
func (m Mix) Has(name string) bool {
	return slices.ContainsFunc(m, func(p Part) bool { return p.Name == name })
}

// NeedsGold reports whether a part pays by the grader's verdict.
func (m Mix) NeedsGold() bool { return slices.ContainsFunc(m, Part.needsGold) }

func (p Part) needsGold() bool {
	_, graded := p.Reward.(ifCorrect)
	return graded
}

// Close closes each reward that is an [io.Closer].
func (m Mix) Close() (err error) {
	for _, part := range m {
		if closer, ok := part.Reward.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func (p Part) score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	values, err := p.Reward.Score(ctx, problem, attempts)
	if err != nil {
		return nil, err
	}
	if len(values) != len(attempts) {
		return nil, fmt.Errorf("it gave %d scores for %d replies, and must give one for each",
			len(values), len(attempts))
	}
	for i, value := range values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, fmt.Errorf("it gave %v for reply %d, and must give a finite number", value, i+1)
		}
	}
	return values, nil
}
