package run_test

import (
	"math/rand/v2"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/reward"
)

// firstAlarm returns the step at which a trend first falls, or 0. Each step has 8 problems x 4 episodes.
// A third of the problems are three times as likely to be solved as the rest, up to always.
func firstAlarm(rng *rand.Rand, accuracies []float64) (step int, trend run.Trend) {
	for i, accuracy := range accuracies {
		groups := make([]run.Group, 8)
		for g := range groups {
			spread := 0.4 * min(accuracy, (1-accuracy)/2)
			chance := accuracy + spread*[]float64{-1, -1, 2}[rng.IntN(3)]
			groups[g] = make(run.Group, 4)
			for e := range groups[g] {
				groups[g][e].Score = &reward.Score{}
				if rng.Float64() < chance {
					groups[g][e].Reward = 1
				}
			}
		}
		if trend = trend.With(run.State{Step: i}, groups); trend.Falls() {
			return i + 1, trend
		}
	}
	return 0, trend
}

func steady(accuracy float64, steps int) (accuracies []float64) {
	for range steps {
		accuracies = append(accuracies, accuracy)
	}
	return accuracies
}

func TestACollapseIsSeenWithinThreeSteps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, before := range map[string][]float64{
		"after SFT":     {0.8},
		"while rising":  {0.25, 0.5, 0.8},
		"on a hard set": steady(0.35, 10),
	} {
		seen := 0
		for range 100 {
			step, trend := firstAlarm(rng, append(before, steady(0, 3)...))
			if step > len(before) && trend.Peak.Step < len(before) {
				seen++
			}
		}
		if seen < 90 {
			t.Errorf("%s, %d of 100 collapses are seen", name, seen)
		}
	}
}

func TestASteadyRunSeldomRaisesTheAlarm(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, accuracy := range []float64{0.05, 0.4, 0.8, 0.98} {
		alarms := 0
		for range 100 {
			if step, _ := firstAlarm(rng, steady(accuracy, 32)); step > 0 {
				alarms++
			}
		}
		if t.Log(accuracy, alarms); alarms > 20 {
			t.Errorf("at an accuracy of %v, %d of 100 runs of 32 steps raise it", accuracy, alarms)
		}
	}
}
