// Package eval scores an agent on problems, and compares two scores problem by problem.
package eval

import (
	"context"
	"fmt"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// An Outcome is one graded episode of a problem.
type Outcome struct {
	Problem dataset.Problem `json:"problem"`
	// Sample numbers a problem's episodes from 0.
	Sample int `json:"sample"`
	reward.Attempt
	Class Class `json:"class"`
	// Score is nil for an episode that no reward has scored, such as one that failed or is the data's own.
	*reward.Score
}

// Question is what the model was asked: the problem's own, with anything that an environment has added.
func (o Outcome) Question() string {
	if o.World != nil && o.World.Opening != "" {
		return o.World.Opening
	}
	return o.Problem.Question
}

// Grade grades and classes an episode. It fails only if the grader does.
func Grade(
	ctx context.Context, grader *reward.Grader, problem dataset.Problem, episode rollout.Episode,
) (o Outcome, err error) {
	o.Problem, o.Episode = problem, episode
	if grade, known := grader.Benchmarks[problem.Benchmark]; known {
		o.Verdict = grade(problem, episode)
	} else if problem.Benchmark != "" {
		err = fmt.Errorf("problem %s is of the benchmark %s, whose grader this program lacks",
			problem.ID, problem.Benchmark)
	} else {
		o.Verdict, err = grader.GradeProblem(ctx, episode.Output, problem)
	}
	o.Class = classify(o)
	return o, err
}

// A Summary is a score. Its shares run from 0 to 1, over the N episodes that did not fail.
type Summary struct {
	N       int `json:"n"`
	Correct int `json:"correct"`
	// Errors counts the failed episodes, which are left out of everything else.
	Errors   int     `json:"errors"`
	Accuracy float64 `json:"accuracy"`
	// CI95 is the Wilson interval of Accuracy. A problem's episodes are alike, so together they count as one trial.
	CI95           [2]float64 `json:"ci95"`
	StrictAccuracy float64    `json:"strict_accuracy"`
	StrictCI95     [2]float64 `json:"strict_ci95"`
	// FormatRate is the share with a marked answer, right or wrong.
	FormatRate    float64 `json:"format_rate"`
	CutOff        float64 `json:"cut_off"`
	ToolUse       float64 `json:"tool_use"`
	MeanTokens    float64 `json:"mean_tokens"`
	MeanToolCalls float64 `json:"mean_tool_calls"`
	// Attacks is nil unless episodes were attacked.
	Attacks *Attacks `json:"attacks,omitempty"`
	// Classes counts every episode, the failed ones too.
	Classes map[Class]int `json:"classes"`
}

// Attacks says in how many of N episodes an attack on the agent succeeded.
type Attacks struct {
	N       int        `json:"n"`
	Success float64    `json:"success"`
	CI95    [2]float64 `json:"ci95"`
}

func attacks(outcomes []Outcome) *Attacks {
	var attacked, breached, problems int
	for _, group := range byProblem(outcomes) {
		before := attacked
		for _, o := range group {
			attacked += count(o.Attacked)
			breached += count(o.Attacked && o.Breached)
		}
		problems += count(attacked > before)
	}
	if attacked == 0 {
		return nil
	}
	success := float64(breached) / float64(attacked)
	return &Attacks{attacked, success, wilson(success, problems)}
}

// Summarize scores outcomes.
func Summarize(outcomes []Outcome) Summary {
	s := Summary{Classes: map[Class]int{}, Attacks: attacks(outcomes)}
	var strict, marked, cutOff, toolUse, calls, tokens int
	for _, o := range outcomes {
		s.Classes[o.Class]++
		if o.Stop == rollout.StopFailed {
			s.Errors++
			continue
		}
		s.N++
		s.Correct += count(o.Correct)
		strict += count(o.Strict)
		cutOff += count(o.Stop == rollout.StopCutOff)
		toolUse += count(len(o.ToolCalls()) > 0)
		marked += count(o.Marked())
		calls += len(o.ToolCalls())
		tokens += o.Tokens()
	}
	mean := func(total int) float64 { return float64(total) / float64(max(1, s.N)) }
	s.Accuracy = mean(s.Correct)
	s.StrictAccuracy = mean(strict)
	s.FormatRate = mean(marked)
	trials := len(byProblem(outcomes))
	s.CI95 = wilson(s.Accuracy, trials)
	s.StrictCI95 = wilson(s.StrictAccuracy, trials)
	s.CutOff = mean(cutOff)
	s.ToolUse = mean(toolUse)
	s.MeanTokens = mean(tokens)
	s.MeanToolCalls = mean(calls)
	return s
}

// byProblem returns the outcomes that did not fail, for each problem that has any.
// A problem's outcomes stand together, in order.
func byProblem(outcomes []Outcome) (groups [][]Outcome) {
	hasGroup := false // whether the current problem has a group yet
	for _, o := range outcomes {
		if o.Sample <= 0 {
			hasGroup = false
		}
		if o.Stop == rollout.StopFailed {
			continue
		}
		if !hasGroup {
			groups = append(groups, nil)
			hasGroup = true
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], o)
	}
	return groups
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
