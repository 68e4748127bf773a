package run

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rltool/rltool/eval"
)

// One step has few problems, so a trend pools up to this many.
const trendSteps = 3

// A Trend follows the rewards of a stage's training episodes, which show a collapse long before validation would.
// Its rewards are the means of groups. The zero Trend has seen no step.
type Trend struct {
	Peak Peak `json:"peak"`
	// Recent has the rewards of the latest steps, of which the last SincePeak came after the peak.
	Recent    [][]float64 `json:"recent"`
	SincePeak int         `json:"since_peak"`
}

// A Peak is the policy whose training episodes earned the most.
type Peak struct {
	Step       int     `json:"step"`
	Checkpoint string  `json:"checkpoint"`
	Reward     float64 `json:"reward"`
	// Rewards has those of the steps just before it too, since the highest step was also a lucky one.
	Rewards []float64 `json:"rewards"`
}

// With returns the trend after some groups that the policy of a state has sampled.
func (t Trend) With(sampler State, groups []Group) Trend {
	var rewards []float64
	for _, group := range groups {
		if mean := eval.Reward.Mean(Outcomes([]Group{group})); mean != nil {
			rewards = append(rewards, *mean)
		}
	}
	if rewards == nil {
		return t
	}
	earlier := t.Recent[max(0, len(t.Recent)+1-trendSteps):]
	t.Recent = append(slices.Clone(earlier), rewards)
	t.SincePeak = min(t.SincePeak+1, trendSteps)
	if mean := stat.Mean(rewards, nil); t.Peak.Rewards == nil || mean >= t.Peak.Reward {
		t.Peak = Peak{Step: sampler.Step, Checkpoint: sampler.Checkpoint, Reward: mean}
		t.Peak.Rewards = slices.Concat(t.Recent...)
		t.SincePeak = 0
	}
	return t
}

// Falls reports whether the latest step, or the latest few together, earned far less than the peak.
func (t Trend) Falls() bool {
	for steps := 1; steps <= min(t.SincePeak, len(t.Recent)); steps++ {
		latest := slices.Concat(t.Recent[len(t.Recent)-steps:]...)
		if eval.FellSharply(t.Peak.Rewards, latest) {
			return true
		}
	}
	return false
}
