package reward_test

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/number"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

var allPairs = flag.Bool("all-pairs", false, "give Math-Verify every pair of MATH-500 problems, and not a sample")

type mathProblem struct{ Problem, Solution, Answer string }

func math500(t *testing.T) []mathProblem {
	problems := testkit.ReadLines[mathProblem](t, testkit.Data(t, "math500/test.jsonl"))
	if len(problems) != 500 {
		t.Fatalf("found %d problems, want 500", len(problems))
	}
	return problems
}

func (p mathProblem) against(gold string) gradedCase {
	return gradedCase{Output: p.Solution, Gold: gold, Question: p.Problem}
}

func TestEveryMATHSolutionGradesCorrect(t *testing.T) {
	for _, p := range math500(t) {
		for _, verdict := range []reward.Verdict{p.against(p.Answer).grade(), reward.Grade(p.Solution, p.Answer)} {
			if !verdict.Strict {
				t.Errorf("%s: %+v", p.Answer, verdict)
			}
		}
	}
}

var decoration = regexp.MustCompile(`\^\\circ|\\(?:text|mbox)\{ [a-z]+\}(?:\^2)?|\\\$|\\! ?|^x=`)

// plainGold writes alike the golds that are one answer, without the grader's help. It is true for a number.
func plainGold(gold string) (string, bool) {
	gold = decoration.ReplaceAllString(gold, "")
	if value, ok := number.Parse(gold, number.Point); ok {
		return number.Format(value), true
	}
	return strings.NewReplacer(" ", "", "1,-2", "-2,1").Replace(gold), false
}

// otherGolds returns the cases that must fail: each solution against each different gold.
func otherGolds(problems []mathProblem) (cases []gradedCase) {
	plain := map[string]string{}
	for _, p := range problems {
		plain[p.Answer], _ = plainGold(p.Answer)
	}
	for _, p := range problems {
		seen := map[string]bool{}
		for _, other := range problems {
			if plain[other.Answer] != plain[p.Answer] && !seen[other.Answer] {
				seen[other.Answer] = true
				cases = append(cases, p.against(other.Answer))
			}
		}
	}
	return cases
}

// innerNumbers returns the cases that must fail: a formula for a number in it, and that number for the formula.
func innerNumbers(problems []mathProblem) (cases []gradedCase) {
	for _, p := range problems {
		if _, numeric := plainGold(p.Answer); numeric {
			continue
		}
		for _, inner := range regexp.MustCompile(`\d+`).FindAllString(p.Answer, -1) {
			cases = append(cases, p.against(inner), p.against("-"+inner), gradedCase{Output: p.Solution, Gold: inner},
				gradedCase{Output: "The answer is $" + p.Answer + "$.", Gold: inner},
				gradedCase{Output: `\boxed{` + inner + "}", Gold: p.Answer})
		}
	}
	return cases
}

func TestMathVerifyIsGivenOnlyWholeAnswers(t *testing.T) {
	testkit.NeedPython(t)
	grader := reward.NewGrader(reward.Options{})
	defer grader.Close()
	problem := dataset.Problem{Gold: "a circle", Accepted: []string{`2\pi`, `2\sqrt{3}`}}
	for output, want := range map[string]bool{
		`\boxed{x = 2\pi}`: true, `\boxed{\pi \cdot 2 \text{ cm}}`: true, "The answer is √12": true,
		`\boxed{2x + y = 2\pi}`: false, `\boxed{2\pi \text{ or more}}`: false, `\boxed{2\pi h}`: false,
		`\boxed{x > 2\pi}`: false, `\boxed{\pi \cdot 2} \text{ is wrong}`: false,
	} {
		if verdict, err := grader.GradeProblem(t.Context(), output, problem); err != nil || verdict.Correct != want {
			t.Errorf("%s gave %+v, %v", output, verdict, err)
		}
	}
}

func TestNoMATHSolutionPassesForAnotherGold(t *testing.T) {
	problems := math500(t)
	for _, c := range append(otherGolds(problems), innerNumbers(problems)...) {
		if verdict := c.grade(); verdict.Correct {
			t.Errorf("%q passes for %q", c.Output[max(0, len(c.Output)-80):], c.Gold)
		}
	}
}

func TestNoMATHSolutionPassesForAnotherGoldByMathVerify(t *testing.T) {
	testkit.NeedPython(t)
	problems := math500(t)
	cases := otherGolds(problems)
	if !*allPairs {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		cases = cases[:500]
	}
	cases = append(cases, innerNumbers(problems)...)
	slices.SortStableFunc(cases, func(a, b gradedCase) int { return strings.Compare(a.Gold, b.Gold) }) // for its cache
	grader := reward.NewGrader(reward.Options{})
	defer grader.Close()
	compared := map[[2]string]bool{} // many solutions have the same answer, and Math-Verify is slow
	for _, c := range cases {
		pair := [2]string{c.grade().Answer, c.Gold}
		if compared[pair] {
			continue
		}
		compared[pair] = true
		if verdict, err := grader.GradeProblem(t.Context(), c.Output, c.problem()); err != nil || verdict.Correct {
			t.Errorf("%q for %q gave %v, %v", verdict.Answer, c.Gold, verdict.Correct, err)
		}
	}
	t.Logf("%d cases, of which %d differ", len(cases), len(compared))
}

func TestAQueryIsNoFormula(t *testing.T) {
	grader := reward.NewGrader(reward.Options{Python: "absent"})
	defer grader.Close()
	for gold, needsPython := range map[string]bool{
		"SELECT count(*) FROM people WHERE age > 7": false,
		"SELECT *\nFROM people\nWHERE age > 7":      false,
		"sqrt x + sqrt y":                           true,
	} {
		_, err := grader.GradeProblem(t.Context(), `\boxed{y + x}`, dataset.Problem{Gold: gold})
		if (err != nil) != needsPython {
			t.Errorf("%q: %v", gold, err)
		}
	}
}
