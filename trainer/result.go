package trainer

import (
	"path/filepath"
	"slices"

	"github.com/rltool/rltool/eval"
)

// A Result is what a finished run found.
type Result struct {
	// Run is the run directory, and Data the source's name.
	Run   string `json:"run"`
	Data  string `json:"data"`
	Steps int    `json:"steps"`
	// EvalData names the source of the held-out problems, if that is another.
	EvalData string `json:"eval_data,omitempty"`
	// Updates counts the steps that had something to learn from.
	Updates int `json:"updates"`
	// Notices are what the user should know about the data.
	Notices []string `json:"notices,omitempty"`
	// HeldOut is nil if no problems with golds were held out.
	*HeldOut
	// Reward compares the held-out problems' mean reward, and is nil if none were solved.
	Reward *eval.MeanComparison `json:"reward,omitempty"`
	// Loss compares the held-out replies' loss per token, in SFT without golds.
	Loss *eval.MeanComparison `json:"loss,omitempty"`
	// Margin compares the chosen replies' lead in logprob, in DPO on pairs without golds.
	Margin *eval.MeanComparison `json:"margin,omitempty"`
	// Judge counts the calls to the judge, since the run was last started.
	Judge eval.Usage `json:"judge,omitempty"`
}

// HeldOut compares the greedy scores before and after training, on the same problems.
type HeldOut struct {
	Before float64 `json:"before"`
	// AfterSFT is the score between two stages.
	AfterSFT *float64 `json:"after_sft,omitempty"`
	After    float64  `json:"after"`
	// ToolUse is the share of the final episodes with a tool call.
	ToolUse float64 `json:"tool_use"`
	eval.Comparison
}

// result pairs the accuracy of the problems that have a gold, and the reward or the likelihood of all.
func (l *loop) result(before, afterSFT, after []record) Result {
	r := Result{Run: string(l.dir), Data: l.Source.Name, Steps: l.state.Step, Updates: l.state.PolicyVersion, Notices: l.Notices, Judge: l.judgeModel.Usage()}
	if l.evalSHA256 != "" {
		r.EvalData = filepath.Base(l.options.EvalData)
	}
	for _, c := range l.changes {
		r.Notices = append(slices.Clip(r.Notices), c.String())
	}
	if before != nil && before[0].Given {
		a, pairs := likelihoods(before)
		b, _ := likelihoods(after)
		if r.Loss = new(eval.CompareMeans(a, b)); pairs {
			r.Loss, r.Margin = nil, r.Loss
		}
		return r
	}
	var a, b []float64
	for i := range before {
		if before[i].Score != nil && after[i].Score != nil {
			a, b = append(a, before[i].Reward), append(b, after[i].Reward)
		}
	}
	if a != nil {
		r.Reward = new(eval.CompareMeans(a, b))
	}
	if c := eval.Compare(graded(before), graded(after)); c.N > 0 {
		r.HeldOut = &HeldOut{Before: c.A.Accuracy, AfterSFT: measure(0, afterSFT, nil).Accuracy, After: c.B.Accuracy, ToolUse: c.B.ToolUse, Comparison: c}
	}
	return r
}

// graded returns the outcomes of the sampled episodes whose problems have a gold.
func graded(records []record) (outcomes []eval.Outcome) {
	for _, r := range records {
		if r.Problem.Gold != "" && !r.Given {
			outcomes = append(outcomes, r.Outcome)
		}
	}
	return outcomes
}
