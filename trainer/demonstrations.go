package trainer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

// A short run looks at no more rows than it needs, but at least at this many.
const leastRowsChecked = 1000

// Why a row cannot be trained on.
const (
	tooLong   = "are longer than %d tokens (--max-length)"
	noReply   = "have no reply"
	falseNote = "have a <<calculation>> that the calculator does not bear out"
)

// demonstrate returns a problem's own replies as a group: one episode to learn, and for a pair one to avoid.
// For a row that cannot be used it returns the reason.
func (l *loop) demonstrate(ctx context.Context, p dataset.Problem, pair bool) (group []record, reason string, err error) {
	for _, tool := range l.tools {
		if tool.Spec().Name == "calculator" && !pair {
			checked := false
			if p, checked = demo.WithCalls(ctx, p, tool); !checked {
				return nil, falseNote, nil
			}
		}
	}
	offered, err := demo.Offered(p, l.tools)
	if err != nil || p.Demonstration() == nil {
		return nil, noReply, err
	}
	sides := [][]rollout.Message{p.Demonstration()}
	if pair {
		sides = append(sides, []rollout.Message{{Role: rollout.RoleAssistant, Content: p.Rejected}})
	}
	for i, replies := range sides {
		r := record{Given: true, Advantage: float64(1 - 2*i)}
		conversation := rollout.Request{Messages: append(p.Prompt(l.Runner.System), replies...), Tools: offered, Prefill: p.Prefill}
		if r.Episode, err = l.worker.Policy().Transcribe(ctx, agent.Shape(l.Runner.Agent, conversation), l.Runner.Sampling); err != nil {
			return nil, "", fmt.Errorf("problem %s: %w", p.ID, err)
		}
		length, limit := 0, min(l.options.MaxLength, cmp.Or(l.worker.Context, l.options.MaxLength))
		for t, turn := range r.Turns {
			length += len(turn.PromptIDs) + len(turn.SampledIDs)
			r.Turns[t].Trained = turn.Trained && (!pair || t == len(r.Turns)-1) // a pair differs only in its last reply
		}
		if !slices.ContainsFunc(r.Turns, func(turn rollout.Turn) bool { return turn.Trained }) {
			return nil, noReply, nil
		}
		if length > limit {
			return nil, fmt.Sprintf(tooLong, limit), nil
		}
		r.Problem = p
		group = append(group, r)
	}
	return group, "", nil
}

// usableRows returns the training problems that a stage can learn from, shuffled, and notes how many it dropped.
func (l *loop) usableRows(ctx context.Context, s stage) (usable []dataset.Problem, err error) {
	wanted := len(l.Train)
	if s.steps > 0 {
		wanted = min(wanted, max(leastRowsChecked, s.steps*s.batch))
	}
	var reasons []string
	dropped, checked, overTurns, withCalls := map[string]int{}, 0, 0, 0
	progress := l.show.Counter("Checking the rows")
	for _, i := range shuffled(len(l.Train), l.options.Seed, 0, len(l.Train)) {
		if len(usable) == wanted {
			break
		}
		group, reason, err := l.demonstrate(ctx, l.Train[i], s.name == "dpo")
		if checked++; err != nil {
			return nil, err
		}
		if group == nil {
			if dropped[reason]++; dropped[reason] == 1 {
				reasons = append(reasons, reason)
			}
			continue
		}
		usable = append(usable, l.Train[i])
		progress(len(usable), wanted)
		if calls := slices.DeleteFunc(slices.Clone(group[0].Problem.Work), func(m rollout.Message) bool { return m.ToolCalls == nil }); len(calls) > 0 {
			if withCalls++; len(calls) >= l.options.MaxTurns {
				overTurns++
			}
		}
	}
	for _, reason := range reasons {
		if usable == nil {
			return nil, usage.Errorf("no row is left to train on: %d of %d %s", dropped[reason], checked, reason)
		}
		l.notice(fmt.Sprintf("dropped %d of the %d rows checked, which %s", dropped[reason], checked, reason))
	}
	if l.tools != nil && withCalls == 0 && s.name == "sft" {
		l.notice("no row calls a tool, so SFT teaches the agent to do without its tools")
	}
	if l.tools != nil && overTurns*20 > len(usable) {
		l.notice(fmt.Sprintf("%d of %d rows take more than %d turns; raise --max-turns, or such episodes end without an answer", overTurns, len(usable), l.options.MaxTurns))
	}
	return usable, nil
}

// recite returns a step's groups from the data, and moves next on past them.
func (l *loop) recite(ctx context.Context, next *run.State) (records []record, err error) {
	rows := l.rows[l.state.Stage]
	for n, i := range shuffled(len(rows), l.options.Seed, next.Drawn, l.stage.batch) {
		// The first pass keeps the rows' own order, which a longer run only extends.
		if next.Drawn < len(rows) {
			i = next.Drawn
		}
		group, _, err := l.demonstrate(ctx, rows[i], l.stage.name == "dpo")
		if next.Drawn++; err != nil {
			return nil, err
		}
		for _, r := range group {
			r.Step, r.Group = next.Step, n
			records = append(records, r)
		}
	}
	return records, nil
}
