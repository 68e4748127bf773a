package trainer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// demonstrations are the source of a stage that learns from the data's own replies: SFT, or DPO on pairs.
type demonstrations struct {
	transcriber transcriber
	// rows are the usable problems, shuffled.
	rows  []dataset.Problem
	batch int
	seed  uint64
}

func (d *demonstrations) groups(ctx context.Context, next *run.State) (groups []run.Group, _ run.Flow, _ error) {
	for place, i := range shuffled(len(d.rows), d.seed, next.Drawn, d.batch) {
		// The first pass keeps the rows' own order, which a longer run only extends.
		if next.Drawn < len(d.rows) {
			i = next.Drawn
		}
		next.Drawn++
		group, _, err := d.transcriber.transcribe(ctx, d.rows[i])
		if err != nil {
			return nil, run.Flow{}, err
		}
		if group != nil {
			group.SetPlace(next.Step, place)
			groups = append(groups, group)
		}
	}
	return groups, run.Flow{}, nil
}

func (*demonstrations) takeIdleTime() time.Duration { return 0 }

// A short run looks at no more rows than it needs, but at least at this many.
const leastRowsChecked = 1000

// A rowCheck counts what was found in the rows of a stage.
type rowCheck struct {
	usable  []dataset.Problem
	checked int
	// dropped counts the rows by why they cannot be used, and reasons has those in the order of their first rows.
	dropped map[string]int
	reasons []string
	// withCalls counts the usable rows that call a tool, and overTurns those that do so more often than --max-
	// turns allows.
	withCalls, overTurns int
}

// checkRows finds the training problems that a stage can learn from, and tells the user about the others.
func (t *training) checkRows(ctx context.Context, stage config.Stage) (*demonstrations, error) {
	o, problems := t.job.options, t.job.Train
	wanted := len(problems)
	if stage.Steps > 0 {
		wanted = min(wanted, max(leastRowsChecked, stage.Steps*stage.Batch))
	}
	transcriber := t.job.transcriber(stage)
	check := rowCheck{dropped: map[string]int{}}
	progress := t.console.Counter("Checking the rows")
	for _, i := range shuffled(len(problems), o.Seed, 0, len(problems)) {
		if len(check.usable) == wanted {
			break
		}
		group, reason, err := transcriber.transcribe(ctx, problems[i])
		if err != nil {
			return nil, err
		}
		check.add(problems[i], group, reason, o.MaxTurns)
		progress(len(check.usable), wanted)
	}
	if check.usable == nil && check.reasons != nil {
		reason := check.reasons[0]
		return nil, usage.Errorf("no row is left to train on: %d of %d %s",
			check.dropped[reason], check.checked, reason)
	}
	for _, notice := range check.notices(stage, t.job.session.OfferedTools() != nil, o.MaxTurns) {
		t.console.noticeInVerdict(notice)
	}
	return &demonstrations{transcriber: transcriber, rows: check.usable, batch: stage.Batch, seed: o.Seed}, nil
}

func (c *rowCheck) add(problem dataset.Problem, group run.Group, reason string, maxTurns int) {
	c.checked++
	if group == nil {
		c.dropped[reason]++
		if !slices.Contains(c.reasons, reason) {
			c.reasons = append(c.reasons, reason)
		}
		return
	}
	c.usable = append(c.usable, problem)
	callsNothing := func(m rollout.Message) bool { return m.ToolCalls == nil }
	calls := len(slices.DeleteFunc(slices.Clone(group[0].Problem.Work), callsNothing))
	if calls > 0 {
		c.withCalls++
	}
	if calls >= maxTurns {
		c.overTurns++
	}
}

func (c *rowCheck) notices(stage config.Stage, hasTools bool, maxTurns int) (notices []string) {
	for _, reason := range c.reasons {
		notices = append(notices,
			fmt.Sprintf("dropped %d of the %d rows checked, which %s", c.dropped[reason], c.checked, reason))
	}
	if hasTools && c.withCalls == 0 && stage.Name == "sft" {
		notices = append(notices, "no row calls a tool, so SFT teaches the agent to do without its tools")
	}
	if hasTools && c.overTurns*20 > len(c.usable) {
		notices = append(notices, fmt.Sprintf("%d of %d rows take more than %d turns; "+
			"raise --max-turns, or such episodes end without an answer", c.overTurns, len(c.usable), maxTurns))
	}
	return notices
}
