package eval

import (
	"math"
	"testing"

	"github.com/rltool/rltool/rollout"
)

func TestStatistics(t *testing.T) {
	sleep := CompareMeans([]float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2}, []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4})
	for name, c := range map[string][2]float64{
		// Newcombe (1998), "Two-sided confidence intervals for the single proportion", table I.
		"wilson 81/263 low":  {wilson(81, 263)[0], 0.2553},
		"wilson 81/263 high": {wilson(81, 263)[1], 0.3662},
		"wilson 0/20 high":   {wilson(0, 20)[1], 0.1611},
		// By hand: 2 * (1 + 10 + 45) / 1024, and 2 / 32.
		"mcnemar 8:2": {mcNemar(8, 2), 0.109375},
		"mcnemar 0:5": {mcNemar(0, 5), 0.0625},
		"mcnemar 0:0": {mcNemar(0, 0), 1},
		// Student's sleep data, as R's t.test(paired = TRUE) reports it.
		"t test p":   {sleep.PValue, 0.002833},
		"t test low": {sleep.CI95[0], 0.7001},
		// By hand: 20/102 + 1.96 * sqrt(41 - 400/102) / 102.
		"paired high": {pairedInterval(30, 10, 100)[1], 0.3131},
	} {
		if math.Abs(c[0]-c[1]) > 5e-5 {
			t.Errorf("%s is %v, want %v", name, c[0], c[1])
		}
	}
}

// outcomes reads a letter for each problem: right, wrong, cut off or failed.
func outcomes(letters string) (all []Outcome) {
	for i, letter := range letters {
		var o Outcome
		o.Problem.ID, o.Correct = string(rune('a'+i)), letter == 'r'
		if o.Stop = map[rune]rollout.Stop{'c': rollout.StopCutOff, 'f': rollout.StopFailed}[letter]; o.Stop == "" {
			o.Answer = "1"
		}
		all = append(all, o)
	}
	return all
}

func TestFailuresAreLeftOut(t *testing.T) {
	if s := Summarize(outcomes("rrwcf")); s.N != 4 || s.Errors != 1 || s.Accuracy != 0.5 || s.CutOff != 0.25 {
		t.Errorf("got %+v", s)
	}
	c := Compare(outcomes("rrwcfr"), outcomes("rwrrrf"))
	if c.N != 4 || c.Fixed != 2 || c.Broken != 1 || c.FixedUnanswered != 1 || c.Difference != 0.25 || c.A.Accuracy != 0.5 || c.B.Accuracy != 0.75 {
		t.Errorf("got %+v", c)
	}
}
