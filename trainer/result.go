package trainer

import (
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
)

// result compares the held-out scores: the accuracy of the problems with a gold, and the reward or likelihood of all.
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
		likelihood := eval.CompareMeans(run.Likelihoods(before), run.Likelihoods(after))
		if before[0].IsPair() {
			r.Margin = &likelihood
		} else {
			r.Loss = &likelihood
		}
		return r
	}
	r.Reward = compareRewards(run.Records(before), run.Records(after))
	if c := eval.Compare(run.Graded(before), run.Graded(after)); c.N > 0 {
		r.HeldOut = &run.HeldOut{
			Before:     c.A.Accuracy,
			AfterSFT:   run.Measure(afterSFT).Accuracy,
			After:      c.B.Accuracy,
			ToolUse:    c.B.ToolUse,
			Comparison: c,
		}
	}
	return r
}

// compareRewards pairs the problems whose episodes both have a reward, and is nil if there are none.
func compareRewards(before, after []run.Record) *eval.MeanComparison {
	var a, b []float64
	for i := range before {
		if before[i].Score != nil && after[i].Score != nil {
			a = append(a, before[i].Reward)
			b = append(b, after[i].Reward)
		}
	}
	if a == nil {
		return nil
	}
	return new(eval.CompareMeans(a, b))
}
