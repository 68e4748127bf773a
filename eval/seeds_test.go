package eval_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rltool/rltool/eval"
)

// simulated returns right and wrong answers. A problem has a difficulty that all settings share and one under this
// setting alone, and a run has a luck that holds for all its problems. All are on the scale of log odds.
func simulated(rng *rand.Rand, difficulty []float64, seeds int, skill, luck, affinity float64) eval.SeedScores {
	odds := slices.Clone(difficulty)
	for i := range odds {
		odds[i] += skill + affinity*rng.NormFloat64()
	}
	scores := make(eval.SeedScores, seeds)
	for seed := range scores {
		own := luck * rng.NormFloat64()
		scores[seed] = make([]float64, len(odds))
		for i := range odds {
			if rng.Float64() < 1/(1+math.Exp(-odds[i]-own)) {
				scores[seed][i] = 1
			}
		}
	}
	return scores
}

func difficulties(rng *rand.Rand, problems int) (values []float64) {
	for range problems {
		values = append(values, 1.5*rng.NormFloat64())
	}
	return values
}

// With 1,000 trials, a true rate of 5% is measured as 7% or more about once in 300.
func TestEqualSettingsAreSeldomSaidToDiffer(t *testing.T) {
	const trials = 1000
	rng := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		settings, seeds int
		luck, affinity  float64
	}{
		{2, 2, 0, 0}, {2, 2, 0.5, 0}, {2, 2, 1, 0}, {2, 2, 0, 2}, {2, 2, 0.5, 1},
		{2, 3, 0.5, 0}, {2, 3, 1, 1}, {2, 5, 1, 0}, {2, 5, 0, 2}, {5, 2, 0.5, 0}, {5, 2, 1, 0}, {5, 3, 0.5, 1},
	} {
		wrong := 0
		for range trials {
			shared := difficulties(rng, 64)
			var sets []eval.SeedScores
			best := 0
			for i := range c.settings {
				sets = append(sets, simulated(rng, shared, c.seeds, 0, c.luck, c.affinity))
				if sets[i].Spread().Mean > sets[best].Spread().Mean {
					best = i
				}
			}
			if slices.ContainsFunc(sets, func(set eval.SeedScores) bool {
				return eval.CompareSeeds(sets[best], set, c.settings*(c.settings-1)/2).Finding == eval.Real
			}) {
				wrong++
			}
		}
		rate := float64(wrong) / trials
		if t.Logf("%+v: %.3f", c, rate); rate >= 0.07 {
			t.Errorf("%+v: a difference was found in %.1f%% of the trials", c, 100*rate)
		}
	}
}

// The untrained model is the same under every seed, so only one side has a spread.
func TestNoGainIsSeldomSaidToBeOne(t *testing.T) {
	const trials = 1000
	rng := rand.New(rand.NewPCG(3, 3))
	for _, seeds := range []int{2, 3, 5} {
		for _, luck := range []float64{0.2, 0.5, 1} {
			wrong := 0
			for range trials {
				shared := difficulties(rng, 100)
				before := slices.Repeat(simulated(rng, shared, 1, 0, 0, 0), seeds)
				if eval.CompareSeeds(before, simulated(rng, shared, seeds, 0, luck, 0), 1).Finding == eval.Real {
					wrong++
				}
			}
			rate := float64(wrong) / trials
			if t.Logf("%d seeds, luck %v: %.3f", seeds, luck, rate); rate >= 0.07 {
				t.Errorf("%d seeds, luck %v: a gain was found in %.1f%% of the trials", seeds, luck, 100*rate)
			}
		}
	}
}

func TestALargeDifferenceIsFound(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	found := 0
	for range 200 {
		shared := difficulties(rng, 64)
		a := simulated(rng, shared, 5, 0, 0.3, 0.3)
		b := simulated(rng, shared, 5, 1.2, 0.3, 0.3)
		if eval.CompareSeeds(a, b, 1).Finding == eval.Real {
			found++
		}
	}
	if found < 160 {
		t.Errorf("about 20 points were found in %d of 200 trials", found)
	}
}

// level returns runs that each score the same on all of 30 problems.
func level(runs ...float64) (scores eval.SeedScores) {
	for _, score := range runs {
		scores = append(scores, slices.Repeat([]float64{score}, 30))
	}
	return scores
}

func TestItIsWelchsOrThePairedTestWhereOnlyOneThingVaries(t *testing.T) {
	before := slices.Repeat(eval.SeedScores{{0.2, 0.5, 0.1, 0.9, 0.4, 0.3}}, 4)
	after := slices.Repeat(eval.SeedScores{{0.4, 0.6, 0.4, 0.8, 0.7, 0.6}}, 4)
	a, b := level(0.40, 0.45, 0.38), level(0.55, 0.62, 0.50, 0.58)
	for name, c := range map[string]struct {
		got          eval.SeedComparison
		p, low, high float64
	}{
		// scipy.stats.ttest_ind(b, a, equal_var=False), and its confidence_interval.
		"seeds": {eval.CompareSeeds(a, b, 1), 0.0055543, 0.0682980, 0.2367020},
		// The same with p times 3, and confidence_interval(1 - 0.05/3).
		"three comparisons": {eval.CompareSeeds(a, b, 3), 0.0166630, 0.0367355, 0.2682645},
		// scipy.stats.ttest_rel(after, before).
		"problems": {eval.CompareSeeds(before, after, 1), 0.0378567, 0.0152051, 0.3514615},
	} {
		got := []float64{*c.got.PValue, c.got.CI95[0], c.got.CI95[1]}
		if !floats.EqualApprox(got, []float64{c.p, c.low, c.high}, 1e-6) {
			t.Errorf("%s: p and the interval are %v", name, got)
		}
	}
}

func TestAFindingSaysWhatIsLacking(t *testing.T) {
	mixed := []float64{0, 1, 0, 1, 1, 0}
	other := []float64{1, 1, 0, 0, 1, 1}
	for name, c := range map[string]struct {
		a, b eval.SeedScores
		want eval.Finding
	}{
		"one seed":       {level(0), level(1, 1), eval.TooFewSeeds},
		"two equal ones": {level(0.5, 0.5), level(0.5, 0.5), eval.TooFewSeeds},
		"far apart":      {level(0.3, 0.5, 0.4), level(0.4, 0.7, 0.5), eval.TooFewSeeds},
		"nothing varies": {level(0, 0), level(1, 1), eval.Real},
		"few problems":   {eval.SeedScores{mixed, mixed, mixed}, eval.SeedScores{other, other, other}, eval.Unclear},
	} {
		if got := eval.CompareSeeds(c.a, c.b, 1); got.Finding != c.want || (got.PValue == nil) != (name == "one seed") {
			t.Errorf("%s: %+v, want %s", name, got, c.want)
		}
	}
}
