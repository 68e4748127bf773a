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
		if !o.Correct || path == nil {
			continue
		}
		p := o.Problem
		p.Solution, p.Work = o.Output, o.Messages(len(o.Turns) - 1)[len(o.Turns[path[0]].Input):]
		key := fmt.Sprint(p.ID, p.Work)
		if seen[key] || slices.ContainsFunc(p.Work, func(m rollout.Message) bool { return m.ToolFailed }) {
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
