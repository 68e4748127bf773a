package trainer

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// result compares the held-out scores: by the metric, or by that of the data's own replies.
func (t *training) result(before, afterSFT, after []run.Group) Result {
	r := Result{
		Run:     string(t.journal.dir),
		Data:    t.job.Source.Name,
		Steps:   t.journal.state.Step,
		Updates: t.journal.state.PolicyVersion,
		Notices: slices.Clone(t.console.notices),
		Judge:   t.job.session.Judge.Usage(),
	}
	if t.job.EvalSHA256 != "" {
		r.EvalData = filepath.Base(t.job.options.EvalData)
	}
	for _, change := range t.setup.changes {
		r.Notices = append(r.Notices, change.String())
	}
	if before != nil && before[0][0].FromData {
		first, last := run.OwnScores(before), run.OwnScores(after)
		switch r.Metric = before[0].OwnMetric(); r.Metric {
		case eval.PairAccuracy:
			r.HeldOut = &run.HeldOut{Comparison: eval.CompareValues(first, last)}
		case eval.Margin:
			r.Margin = new(eval.CompareMeans(first, last))
		default:
			r.Loss = new(eval.CompareMeans(first, last))
		}
		return r
	}
	metric := t.job.yardstick().Metric
	first, last := run.Outcomes(before), run.Outcomes(after)
	if metric.Mean(last) == nil && eval.Reward.Mean(last) != nil {
		r.Notices = append(r.Notices, fmt.Sprintf("no held-out episode has the metric %s, "+
			"so the verdict goes by the reward; rltool compare takes another --metric", metric))
		metric = eval.Reward
	}
	if c := eval.CompareBy(metric, first, last); c.N > 0 {
		r.Metric = metric
		r.HeldOut = &run.HeldOut{Comparison: c, AfterSFT: metric.Mean(run.Outcomes(afterSFT)), ToolUse: c.B.ToolUse}
		r.Evidence = eval.Examine(metric, first, last)
	}
	return r
}
