package eval

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

// paid returns a problem for each reward.
func paid(rewards ...float64) []Outcome {
	all := make([]Outcome, len(rewards))
	for i, r := range rewards {
		all[i].Problem.Question = fmt.Sprint("Q", i)
		all[i].Score = &reward.Score{Reward: r, Parts: map[string]float64{"reward": 2 * r}}
	}
	return all
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-6 }

func TestEachKindOfValueGetsItsTest(t *testing.T) {
	times := func(n int, value float64) []float64 { return slices.Repeat([]float64{value}, n) }
	// The p-values are SciPy 1.17's: binomtest(higher, higher + lower), and ttest_rel on Student's sleep data.
	for name, c := range map[string]struct {
		before, after []float64
		test          Test
		p             float64
	}{
		"0 and 1": {append(times(8, 0), 1, 1), append(times(8, 1), 0, 0), McNemar, 0.109375},
		"any other": {
			[]float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2},
			[]float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4},
			PairedT, 0.002832890197384273,
		},
		"all change alike": {times(8, 0.25), times(8, 0.75), SignTest, 0.0078125},
		"none changes":     {times(8, 0.25), times(8, 0.25), SignTest, 1},
		"five change, where t says 0.023": {
			times(40, 0.25), append(times(5, 0.75), times(35, 0.25)...), SignTest, 0.0625,
		},
	} {
		got := CompareBy(Reward, paid(c.before...), paid(c.after...))
		if got.Test != c.test || !near(got.PValue, c.p) || !near(got.Difference, got.After-got.Before) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNeededProblemsGiveTheTTestItsPower(t *testing.T) {
	// These have a mean of half their deviation. By SciPy's noncentral t, the power is 0.795 at 33, and 0.808 at 34.
	differences := slices.Repeat([]float64{0.5 - math.Sqrt(0.9), 0.5 + math.Sqrt(0.9)}, 5)
	if got := neededForMean(differences); got != 34 {
		t.Errorf("got %d", got)
	}
}

func TestAMeasurementHasTheIntervalThatSuitsIt(t *testing.T) {
	// SciPy's t.interval(0.95, 4, mean, sem), and binomtest(1, 4).proportion_ci(method="wilson").
	failed := Outcome{Attempt: reward.Attempt{Episode: rollout.Episode{Stop: rollout.StopFailed}}}
	m := Measure(Reward, append(paid(0.2, 0.4, 0.4, 0.9, 0.6), failed))
	if !near(*m.Score, 0.5) || !near(m.ScoreCI95[0], 0.1714865849) || !near(m.Rewards["reward"], 1) {
		t.Errorf("got %+v with %v", m, m.ScoreCI95)
	}
	if m := Measure(Reward, paid(1, 0, 0, 0)); !near(m.ScoreCI95[1], 0.6993581574) {
		t.Errorf("got %v", m.ScoreCI95)
	}
	if m := Measure(Accuracy, paid(1, 0)); m.Score != nil || *m.Reward != 0.5 {
		t.Errorf("without golds, got %+v", m)
	}
}

func TestAPartMayBeCalledLikeAMetric(t *testing.T) {
	o := paid(3)[0]
	total, _ := Reward.Of(o)
	part, _ := PartMetric("reward").Of(o)
	if _, known := PartMetric("absent").Of(o); total != 3 || part != 6 || known {
		t.Errorf("got %v, %v and %v", total, part, known)
	}
}
