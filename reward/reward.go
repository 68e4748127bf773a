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
	Reward float64 `json:"reward"`
	// Parts also has those that a user's program names, as "PROGRAM/NAME".
	Parts map[string]float64 `json:"rewards"`
	// Logged has what functions gave to log_metric. That is about a whole group, so only its first score has it.
	Logged map[string][]float64 `json:"logged,omitempty"`
}

// A tally is what one reward has to say of a group.
type tally struct {
	// values has a number for each attempt, and named is nil or has each one's named parts.
	values []float64
	named  []map[string]float64
	logged map[string][]float64
}

// A tallier is a user's program or function, which may say more than a [Reward] can.
type tallier interface {
	tally(ctx context.Context, problem dataset.Problem, attempts []Attempt) (tally, error)
}

// Score scores one group. A part that fails, miscounts or gives a number that is not finite is an error, never a 0.
func (m Mix) Score(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]Score, error) {
	if len(attempts) == 0 {
		return nil, nil
	}
	tallies, err := m.scoreParts(ctx, asMet(problem, attempts), attempts)
	if err != nil {
		return nil, err
	}
	scores := make([]Score, len(attempts))
	for i := range scores {
		scores[i].Parts = map[string]float64{}
	}
	for p, part := range m {
		part.addTo(scores, tallies[p])
	}
	return scores, nil
}

func (p Part) addTo(scores []Score, t tally) {
	for i, value := range t.values {
		scores[i].Reward += p.Weight * value
		scores[i].Parts[p.Name] = value
	}
	for i, named := range t.named {
		for name, value := range named {
			scores[i].Parts[p.Name+"/"+name] = value
		}
	}
	first := &scores[0]
	for name, values := range t.logged {
		if first.Logged == nil {
			first.Logged = map[string][]float64{}
		}
		first.Logged[name] = append(first.Logged[name], values...)
	}
}

// scoreParts asks the users' programs last, since they take their groups in turn and a judge need not wait for that.
func (m Mix) scoreParts(ctx context.Context, problem dataset.Problem, attempts []Attempt) ([]tally, error) {
	tallies := make([]tally, len(m))
	for _, programs := range []bool{false, true} {
		for p, part := range m {
			if part.IsProgram() != programs {
				continue
			}
			if programs {
				rollout.AwaitTurn(ctx)
			}
			score := part.score
			if _, isFunction := part.Reward.(*Function); isFunction {
				score = part.scoreAroundStuck
			}
			var err error
			if tallies[p], err = score(ctx, problem, attempts); err != nil {
				return nil, fmt.Errorf("reward %s, on problem %s: %w", part.Name, problem.ID, err)
			}
		}
	}
	return tallies, nil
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

// Close closes each reward that is an [io.Closer].
func (m Mix) Close() (err error) {
	for _, part := range m {
		if closer, ok := part.Reward.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func (p Part) score(ctx context.Context, problem dataset.Problem, attempts []Attempt) (t tally, err error) {
	// A type of the library's user may embed a Function and replace its Score, so having the method is not enough.
	if p.IsProgram() {
		t, err = p.Reward.(tallier).tally(ctx, problem, attempts)
	} else {
		t.values, err = p.Reward.Score(ctx, problem, attempts)
	}
	if err != nil {
		return tally{}, err
	}
	if len(t.values) != len(attempts) {
		return tally{}, fmt.Errorf("it gave %d scores for %d replies, and must give one for each",
			len(t.values), len(attempts))
	}
	for i, value := range t.values {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return tally{}, fmt.Errorf("it gave %v for reply %d, and must give a finite number", value, i+1)
		}
	}
	return t, nil
}
