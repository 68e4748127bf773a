package demo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
)

// Distil returns a problem for each correct episode, with that episode as its work. It leaves out
// repeats, and episodes with a call that failed, which would teach the mistake.
// In an environment, its return says whether an episode is good enough.
func Distil(outcomes []eval.Outcome) (problems []dataset.Problem) {
	seen := map[string]bool{}
	copies := map[string]int{}
	isWellPaid := wellPaid(outcomes)
	for _, outcome := range outcomes {
		p := outcome.Problem
		p.Solution = outcome.Output
		p.Work = workOf(outcome)
		if outcome.World == nil && !outcome.Correct || outcome.World != nil && (!isWellPaid(outcome) || p.Work == nil) {
			continue
		}
		if outcome.World != nil {
			p.Question = outcome.World.Opening
		}
		key := fmt.Sprint(p.ID, p.Solution, p.Work)
		if seen[key] || hasFailedCall(outcome.Actions, p.Work) {
			continue
		}
		seen[key] = true
		copies[p.ID]++
		if copies[p.ID] > 1 {
			p.ID = fmt.Sprint(p.ID, ".", copies[p.ID])
		}
		problems = append(problems, p)
	}
	return problems
}

// wellPaid returns the test of an episode in an environment: it has come to its end, and its return is above 0,
// no less than the mean, and the best of its problem. Where the world pays nothing, the episode must be correct.
// If there are no golds either, as with many a class for TRL, the run's reward stands for the return.
func wellPaid(outcomes []eval.Outcome) func(eval.Outcome) bool {
	pay := eval.Outcome.Return
	if !slices.ContainsFunc(outcomes, func(o eval.Outcome) bool { return o.Return() != 0 }) {
		if slices.ContainsFunc(outcomes, func(o eval.Outcome) bool { return o.Problem.Gold != "" }) {
			return func(o eval.Outcome) bool { return o.Correct }
		}
		pay = func(o eval.Outcome) float64 {
			total, _ := eval.Reward.Of(o) // it is 0 if the episode has none
			return total
		}
	}
	best := map[string]float64{}
	sum := 0.0
	for _, o := range outcomes {
		best[o.Problem.ID] = max(best[o.Problem.ID], pay(o))
		sum += pay(o)
	}
	const rounding = 1e-9
	return func(o eval.Outcome) bool {
		least := max(best[o.Problem.ID], sum/float64(len(outcomes))) - rounding
		return o.Stop == rollout.StopAnswer && o.World.Unjudged == "" && pay(o) > 0 && pay(o) >= least
	}
}

// workOf returns the messages that follow the episode's prompt. It returns nil for an episode with several
// conversations, of which only the answer stands on its own.
func workOf(outcome eval.Outcome) []rollout.Message {
	lastTurn := len(outcome.Turns) - 1
	path := outcome.Path(lastTurn)
	if path == nil || len(path) != len(outcome.Turns) {
		return nil
	}
	var messages []rollout.Message
	for _, turn := range outcome.Turns {
		reply := turn.Reply.Message
		if thinking := strings.TrimSpace(turn.Reply.Thinking); thinking != "" { // as a local model would write it
			reply.Content = "<think>\n" + thinking + "\n</think>\n\n" + reply.Content
		}
		messages = append(append(messages, turn.Input...), reply)
	}
	promptLength := len(outcome.Turns[0].Input)
	return messages[promptLength:]
}

func hasFailedCall(actions []rollout.Action, work []rollout.Message) bool {
	return slices.ContainsFunc(actions, func(a rollout.Action) bool { return a.Failed }) ||
		slices.ContainsFunc(work, func(m rollout.Message) bool { return m.ToolFailed })
}
