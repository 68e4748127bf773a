package reward

import (
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/rollout"
)

// ifCorrect scores correct attempts only, so that no wrong one can outrank them.
type ifCorrect func(Attempt) float64

func (score ifCorrect) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		if attempt.Correct {
			scores[i] = score(attempt)
		}
	}
	return scores, nil
}

// Accuracy scores 1 for a correct answer.
func Accuracy() Reward { return ifCorrect(func(Attempt) float64 { return 1 }) }

// Length gives a correct answer max(0, 1 - tokens/limit), counting the tokens sampled in all turns.
func Length(limit int) Reward {
	return ifCorrect(func(a Attempt) float64 { return max(0, 1-float64(a.Tokens())/float64(limit)) })
}

// overlong is DAPO's soft penalty on an episode's longest turn. It falls from 0 to -1 over the last fifth of the limit.
type overlong int

func (limit overlong) Score(_ context.Context, _ dataset.Problem, attempts []Attempt) ([]float64, error) {
	scores := make([]float64, len(attempts))
	for i, attempt := range attempts {
		for _, turn := range attempt.Turns {
			scores[i] = max(-1, min(scores[i], 4-5*float64(turn.Tokens)/float64(limit)))
		}
	}
	return scores, nil
}

const stepCap = 4

// Step gives a correct answer a quarter for each step that leads to it, up to 1.
//
// A step is a written calculation or a successful tool call. It counts if its result is the answer,
// or is used by a later step that counts, and a result counts once. So repeats and padding add nothing.
func Step() Reward {
	return ifCorrect(func(a Attempt) float64 { return float64(min(usefulSteps(a), stepCap)) / stepCap })
}

type step struct {
	inputs []string
	result string
	// opaque marks a tool's result that is not a number, whose use cannot be traced.
	opaque bool
}

func usefulSteps(attempt Attempt) int {
	needed := map[string]bool{attempt.Answer: true}
	counted := map[string]bool{}
	for _, s := range slices.Backward(stepsOf(attempt.Episode)) {
		if (needed[s.result] || s.opaque) && !slices.Contains(s.inputs, s.result) {
			counted[s.result] = true
			for _, input := range s.inputs {
				needed[input] = true
			}
		}
	}
	return len(counted)
}

// Steps counts an episode's written calculations and successful tool calls, useful or not.
func Steps(episode rollout.Episode) int { return len(stepsOf(episode)) }

func stepsOf(episode rollout.Episode) []step {
	var steps []step
	for _, action := range episode.Actions {
		if !action.Failed {
			steps = append(steps, toolStep(action.Arguments, action.Result))
		}
	}
	arguments := map[string]string{}
	for _, turn := range episode.Turns {
		for _, message := range turn.Input {
			if message.Role != rollout.RoleTool || message.ToolFailed {
				continue
			}
			// In a turn without a parent, the result of a call that was not sampled is part of the prompt.
			if callArguments, sampled := arguments[message.ToolCallID]; sampled || turn.Parent >= 0 {
				steps = append(steps, toolStep(callArguments, message.Content))
			}
		}
		for line := range strings.Lines(strings.ReplaceAll(turn.Reply.Content, ". ", "\n")) {
			steps = append(steps, calculations(line)...)
		}
		for _, call := range turn.Reply.ToolCalls {
			arguments[call.ID] = call.Arguments
		}
	}
	return steps
}

func toolStep(arguments, result string) step {
	if value, ok := number.Parse(strings.Split(result, " (")[0], number.Point); ok {
		return step{inputs: numbersIn(arguments), result: number.Format(value)}
	}
	return step{inputs: numbersIn(arguments), result: result, opaque: true}
}

// calculations reads "2 * 3 = 6 and 6 + 1 = 7". A side that starts another calculation is not a result.
func calculations(line string) []step {
	var steps []step
	var inputs []string
	for i, side := range strings.Split(line, "=") {
		values := numbersIn(side)
		if i > 0 && len(inputs) >= 2 && len(values) > 0 && !opensWithCalculation(side) {
			steps = append(steps, step{inputs: inputs, result: values[0]})
			inputs, values = nil, values[1:]
		}
		inputs = append(inputs, values...)
	}
	return steps
}

func opensWithCalculation(side string) bool {
	for m := range number.All(side) {
		rest := strings.TrimLeft(side[m.End:], " ")
		return slices.ContainsFunc([]string{"+", "-", "* ", "/", "x ", "×", "÷", `\times`, `\div`, `\cdot`},
			func(operator string) bool { return strings.HasPrefix(rest, operator) })
	}
	return false
}

// In a calculation a fraction is a division.
var splitFractions = strings.NewReplacer("/", " / ", `frac{`, " ")

func numbersIn(text string) []string {
	var values []string
	text = splitFractions.Replace(text)
	for m := range number.All(text) {
		if value, ok := m.Value(number.Point); ok {
			values = append(values, number.Format(value))
		}
	}
	return values
}
