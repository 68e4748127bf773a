package evaluate

import (
	"fmt"
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// A Result is what "rltool eval --json" prints.
type Result struct {
	Model string `json:"model"`
	Data  string `json:"data"`
	// Out is the evaluation's folder.
	Out string `json:"out,omitempty"`
	eval.Measurement
	eval.Report
	// Labels is nil unless the reward or the metric is "label", and Deviations unless all golds are numbers.
	Labels     *eval.Labels     `json:"labels,omitempty"`
	Deviations *eval.Deviations `json:"deviations,omitempty"`
	// Sets has a result for each source, if there are several. The figures above are then of them all.
	Sets []Result `json:"sets,omitempty"`
	// Guardrails and Submission, a file's path, are for the benchmarks that have them.
	Guardrails *Guardrails `json:"guardrails,omitempty"`
	Submission string      `json:"submission,omitempty"`
	// TrainedOn counts the problems that the model was trained on. They are scored only where the user names them.
	TrainedOn int `json:"trained_on,omitempty"`
	// Notices are what the user should know about the data.
	Notices []string `json:"notices,omitempty"`
	// Ungraded says that no problem has a gold, so the accuracies mean nothing.
	Ungraded bool `json:"ungraded,omitempty"`
}

func (e *Evaluation) result(folder *run.Evaluation) *Result {
	entries := folder.Sorted()
	result := e.resultOf(entries, "")
	result.Data = e.Options.Data
	result.Out = string(folder.Dir)
	result.Notices = e.notices
	if len(e.Sources) > 1 {
		for _, data := range e.Sources {
			result.Sets = append(result.Sets, e.resultOf(entries, data))
		}
	}
	return &result
}

// resultOf returns the figures of all sources, or of the named one.
func (e *Evaluation) resultOf(entries run.Entries, data string) Result {
	outcomes := entries.Outcomes(data)
	result := Result{
		Model:      entries.Answerer(e.Name()),
		Data:       data,
		Report:     eval.NewReport(outcomes),
		Labels:     eval.NewLabels(outcomes, e.Yardstick().Reward.Classes()),
		Deviations: eval.NewDeviations(outcomes),
		TrainedOn:  entries.TrainedOn(data),
		Ungraded:   !slices.ContainsFunc(outcomes, func(o eval.Outcome) bool { return o.Problem.Gold != "" }),
	}
	if e.RatesPairs() {
		result.Measurement = eval.Measure(eval.PairAccuracy, outcomes)
	} else if e.Reward != nil {
		result.Measurement = eval.Measure(e.Yardstick().Metric, outcomes)
	}
	return result
}

// warn tells the user of episodes that failed, unless the failure already does, and of prompts that were cut.
func (e *Evaluation) warn(entries run.Entries, result *Result, failure error) {
	failed := slices.IndexFunc(entries, func(entry run.Entry) bool { return entry.Error != "" })
	if failed >= 0 && failure == nil {
		e.Show.Notice(fmt.Sprintf("%d episodes failed, and are left out of the score. One error: %s",
			result.Errors, entries[failed].Error))
	}
	if e.Options.Metric != "" && result.Score == nil && result.N > 0 {
		e.Show.Notice(fmt.Sprintf("No episode has the metric %s; check its name among the rewards.", result.Metric))
	}
	if slices.ContainsFunc(entries, promptStoppedGrowing) {
		e.Show.Notice("In some episodes the server's count of prompt tokens stopped growing, " +
			"so it may be dropping the start of the conversation. Raise its context length.")
	}
}

func promptStoppedGrowing(entry run.Entry) bool {
	return slices.ContainsFunc(entry.Turns, func(turn rollout.Turn) bool {
		return turn.Parent >= 0 && turn.PromptTokens > 0 && turn.PromptTokens <= entry.Turns[turn.Parent].PromptTokens
	})
}
