package trainer

import (
	"slices"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/backend/worker"
	"github.com/rltool/rltool/rollout"
)

// metrics is one line of metrics.jsonl. Means and shares are over the episodes that did not fail.
type metrics struct {
	Step int    `json:"step"`
	Algo string `json:"algo"`
	// Reward is nil if nothing was sampled, and Accuracy also if no problem has a gold.
	Reward   *float64           `json:"reward"`
	Accuracy *float64           `json:"accuracy"`
	Rewards  map[string]float64 `json:"rewards"`

	Groups       int `json:"groups"`
	UsefulGroups int `json:"useful_groups"`
	// AllCorrect and AllWrong are shares of the groups, and nil where Accuracy is.
	AllCorrect *float64 `json:"all_correct,omitempty"`
	AllWrong   *float64 `json:"all_wrong,omitempty"`
	// Distinct is the share of episodes that differ from the earlier ones of their group.
	Distinct  float64 `json:"distinct"`
	Errors    int     `json:"errors"`
	CutOff    float64 `json:"cut_off"`
	ToolUse   float64 `json:"tool_use"`
	ToolCalls float64 `json:"tool_calls"`
	// Malformed is the share of episodes that went wrong with a bad call.
	Malformed float64 `json:"malformed"`

	Tokens        int     `json:"tokens"`
	TrainedTokens int     `json:"trained_tokens"`
	MeanTokens    float64 `json:"mean_tokens"`
	LR            float64 `json:"lr"`
	// UpdateStats is nil for a step that made no update.
	*worker.UpdateStats
	// Skipped counts the updates whose gradient was not finite.
	Skipped int `json:"skipped,omitempty"`

	flow
	Seconds       float64 `json:"seconds"`
	SampleSeconds float64 `json:"sample_seconds"`
	UpdateSeconds float64 `json:"update_seconds"`
}

func measure(step int, records []record, batches []grpo.Batch) metrics {
	m := metrics{Step: step, Rewards: map[string]float64{}}
	s := eval.Summarize(outcomesOf(records))
	m.ToolCalls, m.Malformed = s.MeanToolCalls, float64(s.Classes[eval.MalformedCall])/float64(max(1, s.N))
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
	m.measureGroups(groupsOf(records))
	for _, batch := range batches {
		m.TrainedTokens += trainedTokens(batch)
	}
	return m
}

func (m *metrics) measureGroups(groups [][]record) {
	var byRate [2]float64 // all wrong, and all correct
	var distinct, episodes float64
	for _, group := range groups {
		if m.Groups++; !isTied(group) {
			m.UsefulGroups++
		}
		if rate := passRate(group); rate == 0 || rate == 1 {
			byRate[int(rate)]++
		}
		for i, r := range group {
			if episodes++; !slices.ContainsFunc(group[:i], func(earlier record) bool { return slices.EqualFunc(earlier.Turns, r.Turns, sameSample) }) {
				distinct++
			}
		}
	}
	if m.Distinct = distinct / max(1, episodes); m.Accuracy != nil {
		m.AllWrong, m.AllCorrect = new(byRate[0]/float64(m.Groups)), new(byRate[1]/float64(m.Groups))
	}
}

func sameSample(a, b rollout.Turn) bool { return slices.Equal(a.SampledIDs, b.SampledIDs) }

func outcomesOf(records []record) []eval.Outcome {
	outcomes := make([]eval.Outcome, len(records))
	for i, r := range records {
		outcomes[i] = r.Outcome
	}
	return outcomes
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
