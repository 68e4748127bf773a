package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
)

// answerForms are the ways of stating an answer that reward functions commonly ask for.
var answerForms = []string{
	`The answer is \boxed{%s}`,
	"%s",
	"The answer is %s.",
	"I worked it out.\n#### %s",
	"<answer>%s</answer>",
	"<think>I worked it out.</think><answer>%s</answer>",
	"<think>\nI worked it out.\n</think>\n<answer>\n%s\n</answer>",
	"<reasoning>\nI worked it out.\n</reasoning>\n<answer>\n%s\n</answer>\n",
	"<think>\nI worked it out.\n</think>\nThe answer is $\\boxed{%s}$.",
	"<start_working_out>I worked it out.<end_working_out><SOLUTION>%s</SOLUTION>",
	"Final Answer: %s",
	"Final answer: %s",
	`{"answer": "%s"}`,
	"```sql\n%s\n```",
	"```python\n%s\n```",
	"```json\n%s\n```",
}

// A payment is what a function paid for the golds of a few problems.
type payment struct {
	// distinguished counts the problems on which it told the gold from a wrong answer,
	// and form is how they were stated.
	distinguished int
	form          string
	// scores are those of the golds, in each form on which it did not fail.
	scores []float64
}

// Functions shows each Python function the golds of a few problems. One that knows a gold only when a column holds
// it bare gets it so from now on. It returns what to tell the user, and the forms in which golds were paid.
func Functions(ctx context.Context, mix reward.Mix, problems []dataset.Problem) (warnings, forms []string, err error) {
	problems = slices.DeleteFunc(spread(problems, probedProblems), func(p dataset.Problem) bool {
		return p.Gold == "" || p.Benchmark != ""
	})
	if len(problems) == 0 {
		return nil, nil, nil
	}
	for _, part := range mix {
		function, isFunction := part.Reward.(*reward.Function)
		if !isFunction {
			continue
		}
		warning, form, err := tryFunction(ctx, part, function, problems)
		if err != nil {
			return nil, nil, fmt.Errorf("trying the reward: %w", err)
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
		if form != "" {
			forms = append(forms, form)
		}
	}
	return warnings, forms, nil
}

func tryFunction(
	ctx context.Context, part reward.Part, function *reward.Function, problems []dataset.Problem,
) (warning, form string, err error) {
	asGiven, err := payGolds(ctx, part, problems)
	if err != nil || 2*asGiven.distinguished > len(problems) {
		return "", asGiven.form, err
	}
	if follows, err := followsSolution(ctx, part, problems[0]); err != nil || follows {
		return "", asGiven.form, err
	}
	columns := columnsAroundGold(problems)
	for _, column := range columns {
		function.GoldColumn = column
		bare, err := payGolds(ctx, part, problems)
		if err != nil {
			return "", "", err
		}
		if bare.distinguished > asGiven.distinguished {
			return fmt.Sprintf("the reward %s knows a right answer only when `%s` is the bare gold, such as %q, "+
				"so it gets that in place of the data's own. `ground_truth` is the usual name for the bare gold.",
				part.Name, column, problems[0].Gold), bare.form, nil
		}
		function.GoldColumn = ""
	}
	if asGiven.distinguished > 0 || len(asGiven.scores) == 0 || slices.Max(asGiven.scores) > 0 || part.Weight <= 0 {
		return "", asGiven.form, nil
	}
	// A penalty rightly pays the gold nothing, and shows itself by paying a bad reply less.
	bad, err := payReplies(ctx, part, problems[0], "", strings.Repeat(padding, 40))
	if err != nil || bad != nil && slices.Min(bad) < slices.Max(asGiven.scores) {
		return "", "", err
	}
	warning = fmt.Sprintf("the reward %s pays nothing for the gold itself, bare, boxed, "+
		"after #### or in <answer> tags. "+
		"That is right only for a penalty, or for a reward that asks for another form.", part.Name)
	if columns != nil {
		warning += fmt.Sprintf(" `%s` holds more than the bare gold, which is in `ground_truth`.", columns[0])
	}
	return warning, "", nil
}

// payGolds sets each gold against a wrong answer in the same form, so that pay for the form itself cancels.
func payGolds(ctx context.Context, part reward.Part, problems []dataset.Problem) (paid payment, err error) {
	for _, problem := range problems {
		for _, form := range answerForms {
			right := fmt.Sprintf(form, problem.Gold)
			wrong := fmt.Sprintf(form, wrongLike(problem.Gold))
			scores, err := payReplies(ctx, part, problem, right, wrong)
			if err != nil {
				return paid, err
			}
			if scores == nil {
				continue
			}
			paid.scores = append(paid.scores, scores[0])
			if scores[0] != scores[1] {
				paid.distinguished++
				paid.form = form
				break
			}
		}
	}
	return paid, nil
}

// followsSolution reports whether a function pays for the steps of the worked solution, which it must then keep.
func followsSolution(ctx context.Context, part reward.Part, problem dataset.Problem) (bool, error) {
	end := strings.LastIndexByte(problem.Solution, '\n')
	if end < 0 {
		return false, nil
	}
	steps := problem.Solution[:end]
	scores, err := payReplies(ctx, part, problem, steps, wrongLike(steps))
	return scores != nil && scores[0] > scores[1], err
}

// payReplies returns nil if the function raises an exception, as it may on a form that it was not written for.
func payReplies(
	ctx context.Context, part reward.Part, problem dataset.Problem, replies ...string,
) (values []float64, err error) {
	attempts := make([]reward.Attempt, len(replies))
	for i, reply := range replies {
		attempts[i].Episode = madeUp(reply)
	}
	scores, err := reward.Mix{part}.Score(ctx, problem, attempts)
	if errors.Is(err, reward.ErrRaised) {
		return nil, nil
	}
	for _, score := range scores {
		values = append(values, score.Parts[part.Name])
	}
	return values, err
}

// wrongLike returns a wrong answer of the gold's length and kind, so that a reward for brevity pays the two alike.
func wrongLike(gold string) string {
	hasDigits := strings.ContainsAny(gold, "0123456789")
	return strings.Map(func(r rune) rune {
		switch {
		case '0' <= r && r <= '9':
			return '1' + (r-'0'+3)%9
		case hasDigits || !unicode.IsLetter(r):
			return r
		case unicode.IsLower(r):
			return 'a' + (r-'a'+1)%26
		case r == 'A':
			return 'B'
		}
		return 'A'
	}, gold)
}

// columnsAroundGold names the arguments that a function may take for the bare gold, though they hold something else.
func columnsAroundGold(problems []dataset.Problem) (names []string) {
	for _, p := range problems {
		for _, column := range p.Columns {
			text, _ := column.Value.(string)
			isWorked := p.Solution != "" && strings.TrimSpace(text) == p.Solution
			isNamed := slices.Contains([]string{"answer", "solution", "ground_truth"}, column.Name)
			if (isWorked || isNamed) && text != p.Gold && !slices.Contains(names, column.Name) {
				names = append(names, column.Name)
			}
		}
	}
	hasSolution := slices.ContainsFunc(problems, func(p dataset.Problem) bool { return p.Solution != "" })
	if hasSolution && !slices.Contains(names, "solution") { // which is supplied where the data has no such column
		names = append(names, "solution")
	}
	return names
}
