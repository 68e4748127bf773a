package run

import (
	"errors"
	"io/fs"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout"
)

// Metrics is one line of metrics.jsonl. Means and shares are over the episodes that did not fail.
type Metrics struct {
	Step int    `json:"step"`
	Algo string `json:"algo"`
	// Reward is nil if nothing was sampled, and Accuracy also if no problem has a gold.
	Reward   *float64 `json:"reward"`
	Accuracy *float64 `json:"accuracy"`
	// Rewards has each part's mean, over the episodes that have that part.
	Rewards map[string]float64 `json:"rewards"`
	// Logged has the mean of all values that the reward functions gave to log_metric, by name.
	Logged map[string]float64 `json:"logged,omitempty"`
	// TeacherKL is the mean, over the sampled tokens, of the policy's logprob minus the teacher's.
	TeacherKL *float64 `json:"teacher_kl,omitempty"`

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
	*grpo.UpdateStats
	// Skipped counts the updates whose gradient was not finite.
	Skipped int `json:"skipped,omitempty"`

	Flow
	Seconds       float64 `json:"seconds"`
	SampleSeconds float64 `json:"sample_seconds"`
	UpdateSeconds float64 `json:"update_seconds"`
}

// Flow describes how sampling and learning kept pace with each other in a step.
type Flow struct {
	// Staleness is the mean number of versions by which a group's oldest turn lagged the learner.
	Staleness     float64 `json:"staleness"`
	DroppedGroups int     `json:"dropped_groups"`
	// The learner is idle until it has its scored groups, and the sampler while it has no episode.
	LearnerIdleSeconds float64 `json:"learner_idle_seconds"`
	SamplerIdleSeconds float64 `json:"sampler_idle_seconds"`
}

// Metrics reads the lines of the finished steps.
func (d Dir) Metrics() ([]Metrics, error) {
	steps, err := ReadLines[Metrics](d.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return steps, err
}

// Measure returns the figures that follow from some groups alone.
func Measure(groups []Group) Metrics {
	all := eval.Summarize(Outcomes(groups))
	m := Metrics{
		Groups:     len(groups),
		Errors:     all.Errors,
		CutOff:     all.CutOff,
		ToolUse:    all.ToolUse,
		ToolCalls:  all.MeanToolCalls,
		Malformed:  float64(all.Classes[eval.MalformedCall]) / float64(max(1, all.N)),
		MeanTokens: all.MeanTokens,
	}
	if withGold := eval.Summarize(Graded(groups)); withGold.N > 0 {
		m.Accuracy = &withGold.Accuracy
	}
	m.measureRewards(groups, all.N)
	m.measureGroups(groups)
	m.TeacherKL = teacherKL(groups)
	return m
}

func teacherKL(groups []Group) *float64 {
	var advantages []float64
	for _, group := range groups {
		for i := range group {
			advantages = append(advantages, grpo.TaughtTokens(group[i].Episode, group[i].TeacherLogprobs)...)
		}
	}
	if advantages == nil {
		return nil
	}
	return new(-stat.Mean(advantages, nil))
}

func (m *Metrics) measureRewards(groups []Group, episodes int) {
	var reward float64
	parts, logged := map[string][]float64{}, map[string][]float64{}
	for _, group := range groups {
		for _, record := range group {
			if record.Score != nil || record.FromData {
				m.Tokens += record.Tokens()
			}
			if record.Score == nil {
				continue
			}
			m.Reward = &reward
			reward += record.Reward
			for name, value := range record.Parts {
				parts[name] = append(parts[name], value)
			}
			for name, values := range record.Logged {
				logged[name] = append(logged[name], values...)
			}
		}
	}
	reward /= float64(episodes)
	m.Rewards = meansByName(parts)
	if len(logged) > 0 {
		m.Logged = meansByName(logged)
	}
}

func meansByName(series map[string][]float64) map[string]float64 {
	means := map[string]float64{}
	for name, values := range series {
		for _, value := range values {
			means[name] += value
		}
		means[name] /= float64(len(values))
	}
	return means
}

func (m *Metrics) measureGroups(groups []Group) {
	var allWrong, allCorrect, distinct, episodes float64
	for _, group := range groups {
		if group.Teaches() {
			m.UsefulGroups++
		}
		switch group.PassRate() {
		case 0:
			allWrong++
		case 1:
			allCorrect++
		}
		for i := range group {
			episodes++
			if !slices.ContainsFunc(group[:i], group[i].sampledAlike) {
				distinct++
			}
		}
	}
	m.Distinct = distinct / max(1, episodes)
	if m.Accuracy != nil {
		m.AllWrong = new(allWrong / float64(m.Groups))
		m.AllCorrect = new(allCorrect / float64(m.Groups))
	}
}

func (r *Record) sampledAlike(other Record) bool {
	sameIDs := func(a, b rollout.Turn) bool { return slices.Equal(a.SampledIDs, b.SampledIDs) }
	return slices.EqualFunc(r.Turns, other.Turns, sameIDs)
}
