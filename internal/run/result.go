package run

import (
	"cmp"
	"encoding/json"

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
	// Metric is what the run is judged by, and empty if nothing was held out.
	Metric eval.Metric `json:"metric,omitempty"`
	// HeldOut is nil if nothing was held out, or if the metric is the loss or the margin.
	*HeldOut
	eval.Evidence
	// Loss compares the held-out replies' loss per token, in SFT without golds.
	Loss *eval.MeanComparison `json:"loss,omitempty"`
	// Margin compares the chosen replies' lead in logprob, in DPO on pairs without golds.
	Margin *eval.MeanComparison `json:"margin,omitempty"`
	// Judge counts the calls to the judge, since the run was last started.
	Judge eval.Usage `json:"judge,omitempty"`
}

// Means returns the figure of a result that has no more than means: a likelihood, or the first release's reward.
func (r Result) Means() *eval.MeanComparison { return cmp.Or(r.Reward, r.Loss, r.Margin) }

// HeldOut compares the greedy scores before and after training, by the metric and on the same problems.
type HeldOut struct {
	eval.Comparison
	// AfterSFT is the score between two stages.
	AfterSFT *float64 `json:"after_sft,omitempty"`
	// ToolUse is the share of the final episodes with a tool call.
	ToolUse float64 `json:"tool_use"`
}

// UnmarshalJSON names the metric of a result of the first release, which went by the first figure that it had.
func (r *Result) UnmarshalJSON(text []byte) error {
	type fields Result // without this method
	err := json.Unmarshal(text, (*fields)(r))
	switch {
	case r.Metric != "":
	case r.HeldOut != nil:
		r.Metric, r.Test = eval.Accuracy, eval.McNemar
	case r.Reward != nil:
		r.Metric = eval.Reward
	case r.Loss != nil:
		r.Metric = eval.Loss
	case r.Margin != nil:
		r.Metric = eval.Margin
	}
	return err
}
