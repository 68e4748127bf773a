package trainer

import (
	"github.com/rltool/rltool/eval"
)

// metrics is one line of metrics.jsonl. Means and shares are over the episodes that did not fail.
type metrics struct {
	Step   int     `json:"step"`
	Reward float64 `json:"reward"`
	// Accuracy is nil if no problem has a gold.
	Accuracy *float64           `json:"accuracy"`
	Rewards  map[string]float64 `json:"rewards"`

	Groups       int     `json:"groups"`
	UsefulGroups int     `json:"useful_groups"`
	Errors       int     `json:"errors"`
	CutOff       float64 `json:"cut_off"`
	ToolUse      float64 `json:"tool_use"`

	Tokens        int     `json:"tokens"`
	TrainedTokens int     `json:"trained_tokens"`
	MeanTokens    float64 `json:"mean_tokens"`
	// updateStats is nil for a step that made no update.
	*updateStats

	Seconds       float64 `json:"seconds"`
	SampleSeconds float64 `json:"sample_seconds"`
	UpdateSeconds float64 `json:"update_seconds"`
}

func measure(step int, records []record) metrics {
	m := metrics{Step: step, Rewards: map[string]float64{}}
	outcomes := make([]eval.Outcome, len(records))
	useful := map[int]bool{}
	for i, r := range records {
		outcomes[i], m.Groups = r.Outcome, r.Group+1
		if r.Advantage != 0 {
			useful[r.Group] = true
			m.TrainedTokens += r.Tokens()
		}
		if r.Score != nil {
			m.Reward, m.Tokens = m.Reward+r.Reward, m.Tokens+r.Tokens()
			for name, value := range r.Parts {
				m.Rewards[name] += value
			}
		}
	}
	s := eval.Summarize(outcomes)
	if withGold := eval.Summarize(graded(records)); withGold.N > 0 {
		m.Accuracy = &withGold.Accuracy
	}
	m.Errors, m.CutOff, m.ToolUse, m.MeanTokens, m.UsefulGroups = s.Errors, s.CutOff, s.ToolUse, s.MeanTokens, len(useful)
	m.Reward /= float64(s.N)
	for name := range m.Rewards {
		m.Rewards[name] /= float64(s.N)
	}
	return m
}
