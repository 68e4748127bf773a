package run

import "github.com/rltool/rltool/eval"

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
