package trainer

import (
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/worker"
)

// metrics is one line of metrics.jsonl. Means and shares are over the episodes that did not fail.
type metrics struct {
	Step int    `json:"step"`
	Algo string `json:"algo"`
	// Reward is nil if nothing was sampled, and Accuracy also if no problem has a gold.
	Reward   *float64           `json:"reward"`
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
	LR            float64 `json:"lr"`
	// UpdateStats is nil for a step that made no update.
	*worker.UpdateStats

	Seconds       float64 `json:"seconds"`
	SampleSeconds float64 `json:"sample_seconds"`
	UpdateSeconds float64 `json:"update_seconds"`
}

func measure(step int, records []record, batches []grpo.Batch) metrics {
	m := metrics{Step: step, Rewards: map[string]float64{}}
	outcomes := make([]eval.Outcome, len(records))
	for i, r := range records {
		outcomes[i] = r.Outcome
	}
	s := eval.Summarize(outcomes)
	m.Errors, m.CutOff, m.ToolUse, m.MeanTokens = s.Errors, s.CutOff, s.ToolUse, s.MeanTokens
	if withGold := eval.Summarize(graded(records)); withGold.N > 0 {
		m.Accuracy = &withGold.Accuracy
	}
	var reward float64
	for _, r := range records {
		if r.Score != nil || r.Given {
			m.Tokens += r.Tokens()
		}
		if r.Score != nil {
			reward, m.Reward = reward+r.Reward, &reward
			for name, value := range r.Parts {
				m.Rewards[name] += value
			}
		}
	}
	reward /= float64(s.N)
	for name := range m.Rewards {
		m.Rewards[name] /= float64(s.N)
	}
	for _, group := range groupsOf(records) {
		if m.Groups++; !isTied(group) {
			m.UsefulGroups++
		}
	}
	for _, batch := range batches {
		m.TrainedTokens += trainedTokens(batch)
	}
	return m
}

func trainedTokens(batch grpo.Batch) (count int) {
	for _, row := range batch.Rows {
		for _, trained := range row.Trained {
			if trained {
				count++
			}
		}
	}
	return count
}
