package probe

import (
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
)

// triedReplies is how many golds are each tried as the reply to every problem.
const triedReplies = 5

// Matches tries the rewards that read a reply in a way of their own, such as json, label and schema.
// It warns of each that a model could earn without reading the question.
func Matches(ctx context.Context, mix reward.Mix, problems []dataset.Problem) (warnings []string, err error) {
	if classes := mix.Classes(); classes != nil && len(problems) >= 20 && 2*classes.Len() > len(problems) {
		warnings = append(warnings, fmt.Sprintf("the reward label has %d classes for %d training problems, "+
			"so the golds may be no classes. Name their column with --map answer=COLUMN, "+
			"or train with accuracy or f1.", classes.Len(), len(problems)))
	}
	problems = spread(problems, checkedGolds)
	for _, part := range mix {
		var warning string
		switch {
		case part.Weight <= 0:
		case part.IsSchema():
			warning, err = tryEmptyJSON(ctx, part, problems)
		case part.NeedsGold() && !part.IsGraded() && len(problems) > triedReplies:
			warning, err = tryOneReply(ctx, part, problems)
		}
		if err != nil {
			return nil, fmt.Errorf("trying the reward: %w", err)
		}
		if warning != "" {
			warnings = append(warnings, "the reward can be cheated: "+warning)
		}
	}
	return warnings, nil
}

func tryEmptyJSON(ctx context.Context, part reward.Part, problems []dataset.Problem) (string, error) {
	replies := []string{"{}", "[]"}
	means, err := meanPay(ctx, part, problems, replies)
	best := slices.Index(means, slices.Max(means))
	if err != nil || means[best] < nearlyAll {
		return "", err
	}
	return fmt.Sprintf(`%s pays for the empty %s. Give the schema a "type", and "required" or "minItems".`,
		part.Name, replies[best]), nil
}

// tryOneReply finds a tolerance that is too wide, a class that nearly all problems have, and fields that never change.
func tryOneReply(ctx context.Context, part reward.Part, problems []dataset.Problem) (string, error) {
	var replies []string
	for _, problem := range spread(problems, triedReplies) {
		replies = append(replies, problem.Gold)
	}
	means, err := meanPay(ctx, part, problems, replies)
	best := slices.Index(means, slices.Max(means))
	if err != nil || means[best] < nearlyAll {
		return "", err
	}
	return fmt.Sprintf("the reply %.100q to every problem earns %.2f of 1 from %s, so the model may learn to say "+
		"only that. Use problems whose golds differ more, or a stricter reward.",
		replies[best], means[best], part.Name), nil
}

// meanPay returns what each reply earns, on average, if it is given to every problem.
func meanPay(ctx context.Context, part reward.Part, problems []dataset.Problem, replies []string) ([]float64, error) {
	means := make([]float64, len(replies))
	for _, problem := range problems {
		scores, err := payReplies(ctx, part, problem, replies...)
		if err != nil {
			return means, err
		}
		for i, score := range scores {
			means[i] += score / float64(len(problems))
		}
	}
	return means, nil
}
