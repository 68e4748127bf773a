package eval

import (
	"math"
	"testing"

	"github.com/rltool/rltool/rollout"
)

func TestStatistics(t *testing.T) {
	first := []float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2}
	second := []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}
	sleep := CompareMeans(first, second)
	// The right-hand values are SciPy 1.17's.
	for name, c := range map[string][2]float64{
		// binomtest(k, n).proportion_ci(method="wilson")
		"wilson 81/263 low":   {wilson(81./263, 263)[0], 0.2552885198782742},
		"wilson 81/263 high":  {wilson(81./263, 263)[1], 0.36620957698280004},
		"wilson 0/20 high":    {wilson(0, 20)[1], 0.16112515805281935},
		"wilson 20/20 low":    {wilson(1, 20)[0], 0.8388748419471808},
		"wilson 501/1319 low": {wilson(501./1319, 1319)[0], 0.3540254278664408},
		// binomtest(fixed, fixed + broken).pvalue
		"mcnemar 8:2":     {mcNemar(8, 2), 0.109375},
		"mcnemar 0:5":     {mcNemar(0, 5), 0.0625},
		"mcnemar 38:15":   {mcNemar(38, 15), 0.0021901868838920535},
		"mcnemar 140:101": {mcNemar(140, 101), 0.014204262213416814},
		"mcnemar 70:0":    {mcNemar(70, 0), 1.6940658945086007e-21},
		// ttest_rel, on Student's sleep data
		"t test p":    {sleep.PValue, 0.002832890197384273},
		"t test low":  {sleep.CI95[0], 0.7001142367230175},
		"t test high": {sleep.CI95[1], 2.459885763276983},
		// hypergeom.sf(0, n, c, k)
		"pass@1":   {passAt(1, 8, 3), 0.375},
		"pass@4":   {passAt(4, 8, 3), 0.9285714285714286},
		"pass@6":   {passAt(6, 8, 3), 1},
		"pass@100": {passAt(100, 1000, 7), 0.5228229441621672},
		// SciPy has none of these, so they are worked out from their formulas.
		"mcnemar 0:0": {mcNemar(0, 0), 1},
		"paired high": {pairedInterval(30, 10, 100)[1], (20 + 1.959963984540054*math.Sqrt(41-400./102)) / 102},
		"needed":      {float64(neededPairs(11, 9, 100)), 3923},
	} {
		if !(math.Abs(c[0]/c[1]-1) < 1e-6) {
			t.Errorf("%s is %v, want %v", name, c[0], c[1])
		}
	}
}

// outcomes reads a letter for each problem: right, wrong, cut off or failed.
func outcomes(letters string) (all []Outcome) {
	for i, letter := range letters {
		var o Outcome
		o.Problem.Question, o.Correct = string(rune('a'+i)), letter == 'r'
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
	if c.N != 4 || c.Fixed != 2 || c.Broken != 1 || c.Difference != 0.25 || c.A.Accuracy != 0.5 ||
		c.B.Accuracy != 0.75 {
		t.Errorf("got %+v", c)
	}
}
