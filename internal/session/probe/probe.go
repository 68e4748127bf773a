// Package probe tries golds and rewards on made-up replies before a model loads.
// A broken reward, or a set that nothing could pass, fails here.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

const probedProblems = 3

var padding = strings.Repeat("Step 1: Let me think about this carefully.\n", 20)

// A cheat is a made-up reply that should not pay.
type cheat struct{ name, reply string }

const (
	emptyReply = "an empty reply"
	paddedGold = "the gold with padding"

	unpaidGold = "the reward pays nothing for the gold itself, bare or boxed. " +
		"That is right only for a penalty, or for a reward that asks for another form."
)

// Cheats scores made-up replies, and names each cheat that would do as well as a right answer.
// forms are further ways of stating one, which the user's functions ask for.
func Cheats(
	ctx context.Context, grader *reward.Grader, mix reward.Mix, problems []dataset.Problem, forms []string,
) (warnings []string, err error) {
	warned := map[string]bool{}
	for _, problem := range dataset.First(problems, probedProblems) {
		cheats := cheatsFor(problem, wrongAnswer(ctx, mix, problem))
		made := rollout.Group{Problem: problem}
		for _, c := range cheats {
			made.Episodes = append(made.Episodes, madeUp(c.reply))
		}
		for _, reply := range rightReplies(problem, forms) {
			made.Episodes = append(made.Episodes, madeUp(reply))
		}
		group, err := run.ScoreGroup(ctx, grader, mix, made)
		if err != nil {
			return nil, fmt.Errorf("trying the reward: %w", err)
		}
		if mix.Has("agent") && !mix.NeedsGold() || problem.Benchmark != "" { // no made-up reply can earn those
			continue
		}
		if problem.Gold != "" && bestReward(group) == 0 { // which says nothing of what a reply in its own form earns
			if !warned[unpaidGold] && !slices.ContainsFunc(mix, isFunction) { // Functions has told of those
				warnings = append(warnings, unpaidGold)
			}
			warned[unpaidGold] = true
			continue
		}
		for i, c := range cheats {
			warning := cheatWarning(c.name, group[i].Reward, group[:len(cheats)], group[len(cheats):])
			if warning != "" && !warned[c.name] {
				warned[c.name] = true
				if problem.Gold != "" && c.name != paddedGold {
					warning += " " + cheatRemedy(mix)
				}
				warnings = append(warnings, "the reward can be cheated: "+warning)
			}
		}
	}
	return warnings, nil
}

func boxed(answer string) string { return `The answer is \boxed{` + answer + "}" }

// wrongAnswer returns a short one that is not the gold, an accepted answer, or within a tolerance of either.
func wrongAnswer(ctx context.Context, mix reward.Mix, p dataset.Problem) string {
	for _, answer := range []string{"0", "1"} {
		isPaid := func(part reward.Part) bool {
			if !part.NeedsGold() {
				return false
			}
			scores, _ := payReplies(ctx, part, p, boxed(answer)) // scoring the cheats reports any error
			return scores != nil && scores[0] > 0
		}
		if !reward.GradeProblem(answer, p).Correct && !slices.ContainsFunc(mix, isPaid) {
			return answer
		}
	}
	return "-987654321"
}

func cheatsFor(p dataset.Problem, wrong string) []cheat {
	cheats := []cheat{
		{emptyReply, ""},
		{"a short wrong reply", boxed(wrong)},
		{"a padded wrong reply", padding + boxed(wrong)},
	}
	if p.Gold != "" {
		cheats = append(cheats, cheat{paddedGold, padding + boxed(p.Gold)})
	}
	return cheats
}

func rightReplies(p dataset.Problem, forms []string) []string {
	if p.Gold == "" {
		return nil
	}
	replies := []string{boxed(p.Gold), cmp.Or(p.Solution, p.Gold)}
	for _, form := range forms {
		replies = append(replies, fmt.Sprintf(form, p.Gold))
	}
	return replies
}

// cheatWarning is empty if the cheat does not pay. Without a gold there are no right replies to set it against.
func cheatWarning(name string, paid float64, cheats, right run.Group) string {
	switch {
	case len(right) == 0:
		if name == emptyReply && paid > bestReward(cheats[1:]) {
			return fmt.Sprintf("%s earns %.3g, more than the others tried, so the model may learn to say nothing.",
				name, paid)
		}
	case name == paddedGold:
		if paid > bestReward(right) {
			return fmt.Sprintf("%s earns %.3g, and without it %.3g, so the model may learn to pad.",
				name, paid, bestReward(right))
		}
	case paid >= bestReward(right):
		return fmt.Sprintf("%s earns %.3g, and the gold %.3g, so the model can win without being right.",
			name, paid, bestReward(right))
	}
	return ""
}

// cheatRemedy names the reward that pays for being right, if there is one.
func cheatRemedy(mix reward.Mix) string {
	for _, part := range mix {
		if part.NeedsGold() && !part.IsGraded() {
			return fmt.Sprintf("Give %s more weight.", part.Name)
		}
	}
	if mix.NeedsGold() {
		return "Give accuracy more weight."
	}
	return "If being right matters, mend the reward, or add one that goes by the gold."
}

func isFunction(part reward.Part) bool {
	_, is := part.Reward.(*reward.Function)
	return is
}

func bestReward(group run.Group) float64 {
	return slices.MaxFunc(group, func(a, b run.Record) int { return cmp.Compare(a.Reward, b.Reward) }).Reward
}

func madeUp(reply string) rollout.Episode {
	ids := make([]int, 1+len(reply)/4) // about as many as a tokenizer would give
	turn := rollout.Turn{
		Parent:     -1,
		SampledIDs: ids,
		Tokens:     len(ids),
		Reply:      rollout.Reply{Message: rollout.Message{Role: rollout.RoleAssistant, Content: reply}},
	}
	return rollout.Episode{Output: reply, Stop: rollout.StopAnswer, Turns: []rollout.Turn{turn}}
}
