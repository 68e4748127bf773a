package trainer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

const probedProblems = 3

var padding = strings.Repeat("Step 1: Let me think about this carefully.\n", 20)

// probe tries the golds and the reward before a model loads. A broken reward, or a set that nothing could pass,
// fails here.
func (j *Job) probe(ctx context.Context) (warnings []string, err error) {
	ofGolds, err := j.checkGolds(ctx)
	if err != nil {
		return nil, err
	}
	ofFunctions, forms, err := j.tryFunctions(ctx, spread(j.Train, probedProblems))
	if err != nil {
		return nil, err
	}
	cheats, err := j.tryCheats(ctx, forms)
	if err != nil || j.lastStage().given { // no reward is trained on
		return nil, err
	}
	return slices.Concat(ofGolds, ofFunctions, cheats), nil
}

// tryCheats scores made-up replies, and names each cheat that would do as well as a right answer.
// forms are further ways of stating one, which the user's functions ask for.
func (j *Job) tryCheats(ctx context.Context, forms []string) (warnings []string, err error) {
	var warned []string
	for _, problem := range dataset.First(j.Train, probedProblems) {
		names, replies := probes(problem, forms)
		group := make([]record, len(replies))
		for i, reply := range replies {
			group[i].Problem, group[i].Episode = problem, madeUp(reply)
		}
		if err := j.score(ctx, group); err != nil {
			return nil, fmt.Errorf("trying the reward: %w", err)
		}
		if j.pays("agent") && !j.Reward.NeedsGold() || problem.Benchmark != "" { // no made-up reply can earn those
			continue
		}
		for i, name := range names {
			if warning := cheatWarning(name, group[i], group, group[len(names):]); warning != "" && !slices.Contains(warned, name) {
				warned, warnings = append(warned, name), append(warnings, "the reward can be cheated: "+warning)
			}
		}
	}
	return warnings, nil
}

const (
	probeEmpty      = "an empty reply"
	probePaddedGold = "the gold with padding"
)

// probes returns the cheats by name, and then the right answers where the problem has a gold.
func probes(p dataset.Problem, forms []string) (names, replies []string) {
	wrong := "0"
	if reward.Grade(wrong, p.Gold).Correct {
		wrong = "1"
	}
	answer := func(text string) string { return `The answer is \boxed{` + text + "}" }
	names, replies = []string{probeEmpty, "a short wrong reply", "a padded wrong reply"}, []string{"", answer(wrong), padding + answer(wrong)}
	if p.Gold == "" {
		return names, replies
	}
	replies = append(replies, padding+answer(p.Gold), answer(p.Gold), cmp.Or(p.Solution, p.Gold))
	for _, form := range forms {
		replies = append(replies, fmt.Sprintf(form, p.Gold))
	}
	return append(names, probePaddedGold), replies
}

func cheatWarning(name string, cheat record, group, right []record) string {
	if cheat.Problem.Gold == "" {
		if name == probeEmpty && cheat.Reward > max(group[1].Reward, group[2].Reward) {
			return fmt.Sprintf("%s earns %.3g, more than the others tried, so the model may learn to say nothing.", name, cheat.Reward)
		}
		return ""
	}
	honest := slices.MaxFunc(right, func(a, b record) int { return cmp.Compare(a.Reward, b.Reward) }).Reward
	if name == probePaddedGold {
		if cheat.Reward > honest {
			return fmt.Sprintf("%s earns %.3g, and without it %.3g, so the model may learn to pad.", name, cheat.Reward, honest)
		}
	} else if cheat.Reward >= honest {
		return fmt.Sprintf("%s earns %.3g, and the gold %.3g, so the model can win without being right. Give accuracy more weight.", name, cheat.Reward, honest)
	}
	return ""
}

func madeUp(reply string) rollout.Episode {
	ids := make([]int, 1+len(reply)/4) // about as many as a tokenizer would give
	return rollout.Episode{Output: reply, Stop: rollout.StopAnswer, Turns: []rollout.Turn{{
		Parent: -1, SampledIDs: ids, Tokens: len(ids),
		Reply: rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: reply}},
	}}}
}
