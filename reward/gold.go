package reward

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
)

// A matcher compares a reply with the gold in a way of its own, and not by the grader's verdict.
type matcher interface {
	// match returns a score from 0 to 1.
	match(output string, problem dataset.Problem) float64
	// checkGold says what is wrong with a gold that no reply could match.
	checkGold(problem dataset.Problem) error
}

// byMatch is a matcher as a reward.
type byMatch struct{ matcher }

func (m byMatch) Score(_ context.Context, problem dataset.Problem, attempts []Attempt) ([]float64, error) {
	if err := m.check(problem); err != nil {
		return nil, err
	}
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		scores[i] = m.match(attempt.Output, problem)
	}
	return scores, nil
}

// check passes a problem without a gold, which SFT may have. As under the grader, its replies earn nothing.
func (m byMatch) check(problem dataset.Problem) error {
	if problem.Gold == "" {
		return nil
	}
	return m.checkGold(problem)
}

// rightAnswers returns the gold, and the answers that are as right.
func rightAnswers(problem dataset.Problem) []string {
	return append([]string{problem.Gold}, problem.Accepted...)
}

// NeedsGold reports whether a part pays by the gold.
func (m Mix) NeedsGold() bool { return slices.ContainsFunc(m, Part.NeedsGold) }

// NeedsGold reports whether the part pays by the gold, with the grader or without.
func (p Part) NeedsGold() bool {
	_, matches := p.Reward.(byMatch)
	return matches || p.IsGraded()
}

// IsGraded reports whether the part pays by the grader's verdict.
func (p Part) IsGraded() bool {
	_, graded := p.Reward.(ifCorrect)
	return graded
}

// Prepare shows the rewards all the problems that they will score, and comes before any is scored.
// The label reward takes its classes from them. A problem that a reward could never pay for is an error.
func (m Mix) Prepare(problems []dataset.Problem) error {
	for _, part := range m {
		if classes := part.classes(); classes != nil {
			classes.learn(problems)
		}
		if tests, isTests := part.Reward.(byTests); isTests {
			if err := tests.prepare(); err != nil {
				return err
			}
		}
		checker, checks := part.Reward.(interface{ check(dataset.Problem) error })
		if !checks {
			continue
		}
		var unfit []dataset.Problem
		for _, problem := range problems {
			if checker.check(problem) != nil {
				unfit = append(unfit, problem)
			}
		}
		if unfit != nil {
			return usage.Errorf("the reward %s cannot score %d of the %d problems, such as %s: %w",
				part.Name, len(unfit), len(problems), unfit[0].ID, checker.check(unfit[0]))
		}
	}
	return nil
}

// unfitGold is the error for a gold that is not of the kind that a reward compares.
func unfitGold(problem dataset.Problem, fault, mapping string) error {
	return fmt.Errorf("the gold %.100q %s; mend the row, or name another column with --map %s=COLUMN",
		problem.Gold, fault, mapping)
}
