// Package eval scores an agent on problems, and compares two scores problem by problem.
package eval

import (
	"context"
	"errors"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// An Outcome is one graded episode of a problem.
type Outcome struct {
	Problem dataset.Problem `json:"problem"`
	reward.Attempt
}

// Run runs and grades gen episodes of each problem, which stand together.
// With a [*rollout.FailureError] it also returns the outcomes of the episodes that ran.
func Run(ctx context.Context, runner rollout.Runner, grader *reward.Grader, problems []dataset.Problem, gen int, seed uint64) (outcomes []Outcome, err error) {
	groups, failure := runner.Groups(ctx, problems, gen, seed)
	if failure != nil && !errors.As(failure, new(*rollout.FailureError)) {
		return nil, failure
	}
	for _, group := range groups {
		for _, episode := range group.Episodes {
			verdict, err := grader.Grade(ctx, episode.Output, group.Problem.Gold)
			if err != nil {
				return nil, err
			}
			outcomes = append(outcomes, Outcome{group.Problem, reward.Attempt{Episode: episode, Verdict: verdict}})
		}
	}
	return outcomes, failure
}

// A Summary is a score. Its shares run from 0 to 1, over the N episodes that did not fail.
type Summary struct {
	N       int `json:"n"`
	Correct int `json:"correct"`
	// Errors counts the failed episodes, which are left out of everything else.
	Errors   int     `json:"errors"`
	Accuracy float64 `json:"accuracy"`
	// CI95 is the Wilson interval of Accuracy.
	CI95           [2]float64 `json:"ci95"`
	StrictAccuracy float64    `json:"strict_accuracy"`
	CutOff         float64    `json:"cut_off"`
	ToolUse        float64    `json:"tool_use"`
	MeanTokens     float64    `json:"mean_tokens"`
}

// Summarize scores outcomes.
func Summarize(outcomes []Outcome) Summary {
	var s Summary
	var strict, cutOff, toolUse, tokens int
	for _, o := range outcomes {
		if o.Stop == rollout.StopFailed {
			s.Errors++
			continue
		}
		s.N++
		s.Correct += count(o.Correct)
		strict += count(o.Strict)
		cutOff += count(o.Stop == rollout.StopCutOff)
		toolUse += count(len(o.ToolCalls()) > 0)
		tokens += o.Tokens()
	}
	mean := func(total int) float64 { return float64(total) / float64(max(1, s.N)) }
	s.Accuracy, s.CI95, s.StrictAccuracy = mean(s.Correct), wilson(s.Correct, s.N), mean(strict)
	s.CutOff, s.ToolUse, s.MeanTokens = mean(cutOff), mean(toolUse), mean(tokens)
	return s
}

// A Comparison is B minus A, on the N problems that both ran without failing.
type Comparison struct {
	N          int        `json:"n"`
	Difference float64    `json:"difference"`
	CI95       [2]float64 `json:"ci95"`
	// PValue is from McNemar's exact test.
	PValue float64 `json:"p_value"`
	// Fixed counts the problems that only B got right, and Broken those that only A did.
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
	// FixedUnanswered counts the fixed problems on which A gave no answer that could be read,
	// and BrokenUnanswered the reverse. They are the part of the change that may be only format.
	FixedUnanswered  int     `json:"fixed_unanswered"`
	BrokenUnanswered int     `json:"broken_unanswered"`
	A                Summary `json:"-"`
	B                Summary `json:"-"`
}

// Compare pairs outcomes by their problems' IDs and questions.
func Compare(a, b []Outcome) Comparison {
	earlier := map[[2]string]Outcome{}
	for _, o := range a {
		if o.Stop != rollout.StopFailed {
			earlier[[2]string{o.Problem.ID, o.Problem.Question}] = o
		}
	}
	var c Comparison
	var pairedA, pairedB []Outcome
	for _, after := range b {
		before, found := earlier[[2]string{after.Problem.ID, after.Problem.Question}]
		if !found || after.Stop == rollout.StopFailed {
			continue
		}
		pairedA, pairedB = append(pairedA, before), append(pairedB, after)
		c.Fixed += count(after.Correct && !before.Correct)
		c.Broken += count(before.Correct && !after.Correct)
		c.FixedUnanswered += count(after.Correct && before.Answer == "")
		c.BrokenUnanswered += count(before.Correct && after.Answer == "")
	}
	c.N, c.A, c.B = len(pairedA), Summarize(pairedA), Summarize(pairedB)
	c.Difference = float64(c.Fixed-c.Broken) / float64(max(1, c.N))
	c.CI95, c.PValue = pairedInterval(c.Fixed, c.Broken, c.N), mcNemar(c.Fixed, c.Broken)
	return c
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
