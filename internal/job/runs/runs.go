// Package runs lists the runs under runs/, each with its status and its verdict.
package runs

import (
	"fmt"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/view/verdict"
)

// A Summary is what the list says of one run.
type Summary struct {
	Run     string `json:"run"`
	Status  string `json:"status"`
	Algo    string `json:"algo"`
	Model   string `json:"model"`
	Data    string `json:"data"`
	Steps   int    `json:"steps"`
	Verdict string `json:"verdict"`
	// Result is what "train --json" printed, if the run is done.
	Result *run.Result `json:"result,omitempty"`
}

// List summarizes every run, the latest first. A run that cannot be read has the error as its verdict.
func List() []Summary {
	summaries := []Summary{}
	for _, dir := range run.Recent(run.InfoFile) {
		summary, err := summarize(dir)
		if err != nil {
			summary.Status = "unreadable"
			summary.Verdict = err.Error()
		}
		summaries = append(summaries, summary)
	}
	return summaries
}

// summarize returns as much as it has read, even with an error.
func summarize(dir run.Dir) (Summary, error) {
	summary := Summary{Run: string(dir)}
	info, err := session.OpenRun(string(dir))
	if err != nil {
		return summary, err
	}
	state, err := dir.State()
	if err != nil {
		return summary, err
	}
	summary.Status = dir.Status(state)
	summary.Algo = info.Options.Algo
	summary.Model = info.Options.Model
	summary.Data = info.Data
	summary.Steps = state.Step
	switch summary.Status {
	case run.Running:
		summary.Verdict = "none yet"
	case run.Done:
		result, err := info.Result()
		if err != nil {
			return summary, err
		}
		summary.Result = &result
		summary.Verdict = verdict.Brief(result)
		if state.Withdrawn {
			summary.Verdict = "no adapter, since training only made the model worse"
		}
		trained, _ := info.TrainedOnHeldOut() // Result would have returned its error
		if len(trained) > 0 {
			summary.Verdict += fmt.Sprintf(", but %d had been trained on", len(trained))
		}
	default:
		summary.Verdict = "none; continue it with train --resume"
	}
	return summary, nil
}
