package demo

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/rollout"
)

// Distil returns a problem for each correct episode, with that episode as its work. It leaves out
// repeats, and episodes with a call that failed, which would teach the mistake.
func Distil(outcomes []eval.Outcome) (problems []dataset.Problem) {
	seen, copies := map[string]bool{}, map[string]int{}
	for _, o := range outcomes {
		path := o.Path(len(o.Turns) - 1)
		if !o.Correct {
			continue
		}
		p := o.Problem
		// Of an episode with several conversations, only the answer stands on its own.
		if p.Solution, p.Work = o.Output, nil; path != nil && len(path) == len(o.Turns) {
			p.Work = o.Messages(len(o.Turns) - 1)[len(o.Turns[0].Input):]
		}
		key := fmt.Sprint(p.ID, p.Solution, p.Work)
		if seen[key] || slices.ContainsFunc(o.Actions, func(a rollout.Action) bool { return a.Failed }) ||
			slices.ContainsFunc(p.Work, func(m rollout.Message) bool { return m.ToolFailed }) {
			continue
		}
		seen[key] = true
		if copies[p.ID]++; copies[p.ID] > 1 {
			p.ID = fmt.Sprint(p.ID, ".", copies[p.ID])
		}
		problems = append(problems, p)
	}
	return problems
}
