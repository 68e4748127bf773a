package trainer

import (
	"context"
	"fmt"
	"time"

	"github.com/rltool/rltool/eval"
)

// HeldOut compares the greedy scores before and after training, on the same problems.
type HeldOut struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// ToolUse is the share of the final episodes with a tool call.
	ToolUse float64 `json:"tool_use"`
	eval.Comparison
}

func (l *loop) scoreHeldOut(ctx context.Context, when string) ([]record, error) {
	if len(l.HeldOut) == 0 {
		return nil, nil
	}
	start, runner := time.Now(), l.Runner
	runner.Progress = l.show.Counter("Scoring held-out problems")
	groups, failure := runner.Groups(ctx, l.HeldOut, 1, l.options.Seed)
	records, err := l.scoreAndStore(ctx, when, recordsOf(0, groups), failure)
	if err != nil {
		return nil, fmt.Errorf("scoring %s training: %w", when, err)
	}
	l.clock.scoring = time.Since(start)
	l.showScore(when, measure(0, records))
	return records, nil
}

// compare pairs the accuracy of the problems that have a gold, and the reward of all.
func compare(before, after []record) (accuracy *HeldOut, reward *eval.MeanComparison) {
	var a, b []float64
	for i := range before {
		if before[i].Score != nil && after[i].Score != nil {
			a, b = append(a, before[i].Reward), append(b, after[i].Reward)
		}
	}
	if a != nil {
		reward = new(eval.CompareMeans(a, b))
	}
	if c := eval.Compare(graded(before), graded(after)); c.N > 0 {
		accuracy = &HeldOut{Before: c.A.Accuracy, After: c.B.Accuracy, ToolUse: c.B.ToolUse, Comparison: c}
	}
	return accuracy, reward
}

// graded returns the outcomes of the problems that have a gold.
func graded(records []record) (outcomes []eval.Outcome) {
	for _, r := range records {
		if r.Problem.Gold != "" {
			outcomes = append(outcomes, r.Outcome)
		}
	}
	return outcomes
}
