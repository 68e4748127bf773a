package reward_test

import (
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
)

type gradedCase struct {
	Output, Gold, Question string
	Correct                bool
}

func (c gradedCase) problem() dataset.Problem {
	return dataset.Problem{Question: c.Question, Gold: c.Gold}
}

func (c gradedCase) grade() reward.Verdict { return reward.GradeProblem(c.Output, c.problem()) }

// writtenCases are model-labelled: a language model wrote each one and its verdict.
func writtenCases(t testing.TB) []gradedCase {
	cases := testkit.ReadLines[gradedCase](t, "testdata/cases.jsonl")
	for line := range strings.Lines(string(testkit.Must(os.ReadFile("testdata/kinds.txt")))) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		fields := strings.Split(strings.ReplaceAll(line[2:], "⏎", "\n")+" | ", " | ")
		cases = append(cases, gradedCase{
			Gold: fields[0], Output: fields[1], Question: fields[2], Correct: line[0] == '+',
		})
	}
	return cases
}

func TestWrittenCases(t *testing.T) {
	for _, c := range writtenCases(t) {
		if verdict := c.grade(); verdict.Correct != c.Correct {
			t.Errorf("%q against %q gave %+v", c.Output, c.Gold, verdict)
		}
	}
}

func TestEveryGoldIsRightForItself(t *testing.T) {
	for _, c := range writtenCases(t) {
		for _, output := range []string{
			c.Gold, `\boxed{` + c.Gold + "}", "The answer is " + c.Gold + ".", "#### " + c.Gold,
		} {
			if verdict := reward.Grade(output, c.Gold); !verdict.Correct {
				t.Errorf("%q gave %+v", output, verdict)
			}
		}
	}
}

func TestAnyAcceptedAnswerIsRight(t *testing.T) {
	problem := dataset.Problem{Gold: "Bombay", Accepted: []string{"Mumbai", "7"}}
	for output, want := range map[string]bool{
		"It is Bombay.": true, "Answer: Mumbai": true, "There are seven.": true,
		"Answer: Delhi": false, "Answer: Bombay or Mumbai": false,
	} {
		if verdict := reward.GradeProblem(output, problem); verdict.Correct != want {
			t.Errorf("%q gave %+v", output, verdict)
		}
	}
}

// checkGoldsValueIsUnused grades a reply against golds of each kind, among them what it says itself.
func checkGoldsValueIsUnused(t *testing.T, random *rand.Rand, c gradedCase) {
	t.Helper()
	numbers := []string{strconv.Itoa(random.IntN(100)), "-2.5", "3/4", "45%", "5 kg", "11 (pears)"}
	texts := []string{"Paris", "Love Is Blind", `\frac{\pi}{2}`, "{a, b}", "(2, 7)"}
	said := strings.Fields(c.Output)
	for range min(len(said), 12) {
		word := strings.Trim(said[random.IntN(len(said))], "$.,*")
		if _, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, word)
		} else if word == "Paris" || word == "Lyon" || word == "yes" || word == "blind" {
			texts = append(texts, word)
		}
	}
	for _, golds := range [][]string{numbers, texts, {"A", "B", "(D)"}, {`{"a": 1}`, `{"a": 2}`, `["x", "y"]`}} {
		var first reward.Verdict
		for i, gold := range golds {
			c.Gold = gold
			read := c.grade()
			read.Correct, read.Strict = false, false
			if i == 0 {
				first = read
			} else if read != first {
				t.Errorf("%q is read as %+v for the gold %q, and as %+v for %q", c.Output, first, golds[0], read, gold)
			}
		}
	}
}

func TestTheGoldsValueHasNoPartInTheReading(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cases := writtenCases(t)
	for _, c := range cases {
		checkGoldsValueIsUnused(t, random, c)
		c.Output += " " + cases[random.IntN(len(cases))].Output
		checkGoldsValueIsUnused(t, random, c)
	}
}
