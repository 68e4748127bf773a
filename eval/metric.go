package eval

import (
	"cmp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/rollout"
)

// A Metric is the figure that a model is judged by: one of those below, or a reward part by its name.
type Metric string

// The metrics that are no reward part. Higher is better, except for Loss.
const (
	Accuracy Metric = "accuracy"
	// Reward is the weighted total of the parts.
	Reward Metric = "reward"
	// Loss and Margin are of the data's own replies, so no sampled episode has them.
	Loss   Metric = "loss"
	Margin Metric = "margin"
)

// PairAccuracy judges a reward model. It is the mean of [InOrder], and an evaluation stores it as a reward part.
const PairAccuracy Metric = "pair_accuracy"

// InOrder is 1 if a pair's chosen reply is rated above its rejected one, and 0 if below. A tie is a guess: 0.5.
func InOrder(chosen, rejected float64) float64 { return float64(1+cmp.Compare(chosen, rejected)) / 2 }

// IsShare reports whether people read the metric as a percentage.
func (m Metric) IsShare() bool { return m == Accuracy || m == PairAccuracy }

var ownMetrics = []Metric{Accuracy, Reward, Loss, Margin}

// partPrefix tells a user's function that is called "reward" or "accuracy" from the metric of that name.
const partPrefix = "r:"

// PartMetric returns the metric that is the reward part of a name.
func PartMetric(name string) Metric {
	if slices.Contains(ownMetrics, Metric(name)) {
		return Metric(partPrefix + name)
	}
	return Metric(name)
}

// Part returns the name of the reward part that the metric is, or "".
func (m Metric) Part() string {
	if slices.Contains(ownMetrics, m) {
		return ""
	}
	return strings.TrimPrefix(string(m), partPrefix)
}

// Of returns an episode's value. It has none if it failed, or lacks the gold or the reward that the metric goes by.
func (m Metric) Of(o Outcome) (value float64, known bool) {
	switch {
	case o.Stop == rollout.StopFailed:
		return 0, false
	case m == Accuracy:
		return float64(count(o.Correct)), o.Problem.Gold != ""
	case o.Score == nil:
		return 0, false
	case m == Reward:
		return o.Reward, true
	}
	value, known = o.Parts[m.Part()]
	return value, known
}

// Mean is over the outcomes that have a value, and nil if none has.
func (m Metric) Mean(outcomes []Outcome) *float64 {
	values := m.values(outcomes)
	if values == nil {
		return nil
	}
	return new(stat.Mean(values, nil))
}

func (m Metric) values(outcomes []Outcome) (values []float64) {
	for _, o := range outcomes {
		if value, known := m.Of(o); known {
			values = append(values, value)
		}
	}
	return values
}

// A Measurement is the mean of a metric over some episodes, with their rewards. What no episode has is nil.
type Measurement struct {
	Metric Metric   `json:"metric,omitempty"`
	Score  *float64 `json:"score,omitempty"`
	// ScoreCI95 is Wilson's interval for shares and values of 0 and 1, and else Student's, which needs two problems.
	// A problem's episodes count as one trial.
	ScoreCI95 *[2]float64 `json:"score_ci95,omitempty"`
	// Reward is the mean total, and Rewards has each part's mean before weighting.
	Reward  *float64           `json:"reward,omitempty"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
}

// Measure scores outcomes, in which those of one problem stand together.
func Measure(metric Metric, outcomes []Outcome) Measurement {
	m := Measurement{Metric: metric, Score: metric.Mean(outcomes), Reward: Reward.Mean(outcomes)}
	m.Rewards = map[string]float64{}
	for _, name := range partNames(outcomes) {
		m.Rewards[name] = *PartMetric(name).Mean(outcomes)
	}
	var trials []float64
	for _, group := range byProblem(outcomes) {
		if mean := metric.Mean(group); mean != nil {
			trials = append(trials, *mean)
		}
	}
	switch {
	case m.Score == nil:
	case metric.IsShare() || isBinary(metric.values(outcomes)):
		m.ScoreCI95 = new(wilson(*m.Score, len(trials)))
	case len(trials) > 1:
		m.ScoreCI95 = new(studentInterval(*m.Score, stat.StdDev(trials, nil), len(trials)))
	}
	return m
}

// partNames lists the reward parts that any of the outcomes has.
func partNames(outcomes []Outcome) (names []string) {
	for _, o := range outcomes {
		if _, rewarded := Reward.Of(o); !rewarded {
			continue
		}
		for name := range o.Parts {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
