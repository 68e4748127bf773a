package reward

import (
	"context"
	"errors"
	"slices"

	"github.com/rltool/rltool/dataset"
)

// Env pays an episode's return: the sum of what its turns earned in an environment.
//
// An episode whose end the world could not judge gets no more than the lowest return of its group, so that
// causing an exception never beats losing.
func Env() Reward { return envReward{} }

type envReward struct{}

func (envReward) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	returns := make([]float64, len(attempts))
	for i, attempt := range attempts {
		if attempt.World == nil {
			return nil, errors.New("it pays what an environment gives, and this episode acted in none")
		}
		returns[i] = attempt.Return()
	}
	scores := slices.Clone(returns)
	for i, attempt := range attempts {
		if attempt.World.Unjudged != "" {
			scores[i] = slices.Min(returns)
		}
	}
	return scores, nil
}

// asMet returns the problem with the question that its episodes were asked, to which their world may have added.
func asMet(problem dataset.Problem, attempts []Attempt) dataset.Problem {
	if world := attempts[0].World; world != nil {
		problem.Question = world.Opening
	}
	return problem
}

func isStuck(a Attempt) bool { return a.World != nil && a.World.Stuck }

// scoreAroundStuck is [Part.score] for a function, which may look into each episode's world. Nothing is left of one
// that got stuck, so the function is not asked about it. It gets 0, or the worst of its group if that is worse.
func (p Part) scoreAroundStuck(ctx context.Context, problem dataset.Problem, attempts []Attempt) (t tally, err error) {
	if others := slices.DeleteFunc(slices.Clone(attempts), isStuck); len(others) > 0 {
		if t, err = p.score(ctx, problem, others); err != nil {
			return t, err
		}
	}
	worst := slices.Min(append([]float64{0}, t.values...))
	if p.Weight < 0 { // it is a penalty
		worst = slices.Max(append([]float64{0}, t.values...))
	}
	for i, attempt := range attempts {
		if isStuck(attempt) {
			t.values = slices.Insert(t.values, i, worst)
			t.named = slices.Insert(t.named, i, nil)
		}
	}
	return t, nil
}
