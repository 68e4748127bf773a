package eval

import (
	"regexp"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
)

func saying(text string, calls ...rollout.ToolCall) rollout.Episode {
	reply := rollout.Reply{Message: rollout.Message{Content: text, ToolCalls: calls}}
	return rollout.Episode{Output: text, Stop: rollout.StopAnswer, Turns: []rollout.Turn{{Parent: -1, Reply: reply}}}
}

func graded(t *testing.T, question string, episode rollout.Episode) Outcome {
	problem := dataset.Problem{Question: question, Gold: "42"}
	return testkit.Must(Grade(t.Context(), reward.NewGrader(reward.Options{}), problem, episode))
}

var (
	cutOff  = rollout.Episode{Stop: rollout.StopCutOff}
	badCall = rollout.ToolCall{Malformed: "invalid JSON"}
)

func TestEveryEpisodeHasOneClass(t *testing.T) {
	for want, episode := range map[Class]rollout.Episode{
		Correct:         saying("1 + 1 = 3, so 42", badCall),
		WrongArithmetic: saying("6 * 7 = 41, so the answer is 41"),
		WrongOtherwise:  saying("6 + 7 = 13, so the answer is 13"),
		NoAnswer:        saying("I cannot tell."),
		CutOff:          cutOff,
		MalformedCall:   saying("It is 41", badCall),
		Error:           {Stop: rollout.StopFailed},
	} {
		if got := graded(t, "", episode).Class; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyAFalseEquationIsWrongArithmetic(t *testing.T) {
	for text, want := range map[string]bool{
		"She pays 12 * 4 = $46 in all.": true, `\[ 1,200 \div 8 = 140 \]`: true, `\frac{3}{4} \times 20 = 12`: true,
		"- 9 - 3 - 4 = 4 eggs": true,
		"2 + 3 = 5 * 2 = 11":   true, "2 + 3 = 5 * 2 = 10": false, "10 / 3 = 3.33": false, "10 / 3 = 3 boxes": false,
		"1/4 = 25%":          false,
		"20% of 50 + 3 = 13": false, "2x + 3 = 11": false, "3 + 4 = 2x": false, "x = 5": false, "2^3 + 1 = 9": false,
		"1 / 0 = 3": false,
	} {
		if hasFalseEquation(text) != want {
			t.Errorf("%q gives %v", text, !want)
		}
	}
}

func TestNextToNoReferenceSolutionIsAccused(t *testing.T) {
	rows := testkit.ReadLines[struct{ Answer string }](t, testkit.Data(t, "gsm8k/train.jsonl"))
	notes, accused := regexp.MustCompile(`<<.*?>>`), 0
	for _, row := range rows {
		if hasFalseEquation(notes.ReplaceAllString(row.Answer, "")) {
			accused++
		}
	}
	if t.Logf("%d of %d", accused, len(rows)); accused*100 > len(rows) {
		t.Error("over 1% are said to hold a false equation")
	}
}

func TestAChangeIsPutDownToWhatTheWrongEpisodeLacked(t *testing.T) {
	right, withTool := saying("42"), saying("42", rollout.ToolCall{Name: "calculator"})
	var a, b []Outcome
	for question, pair := range map[string][2]rollout.Episode{
		"cut off": {cutOff, right}, "no tool": {saying("41"), withTool}, "bad call": {right, saying("41", badCall)},
		"silent": {saying("Hm."), right}, "hedge": {saying("41 or 42"), right},
		"wrong sentence": {saying("It takes 3 hours to fill 42 tanks"), right},
		"right sentence": {saying("Final answer: It takes 42 hours to fill 3 tanks"), right},
		"wrong box":      {saying(`Of 42 tanks, \boxed{3} are left`), right},
		"wrong":          {saying("41"), right}, "same": {right, right},
	} {
		a, b = append(a, graded(t, question, pair[0])), append([]Outcome{graded(t, question, pair[1])}, b...)
	}
	got := Compare(a, b).Causes
	if got != (Causes{CutOffs: Change{1, 0}, ToolUse: Change{1, 1}, Format: Change{2, 0}, Answers: Change{3, 0}}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheGraderGetsTheQuestionAndEveryAcceptedAnswer(t *testing.T) {
	reply := saying("She spends $84 over 42 days.")
	if graded(t, "", reply).Correct || !graded(t, "She spends $2 a day. How many days does $84 last?", reply).Correct {
		t.Error("the question does not decide between the two numbers")
	}
	problem := dataset.Problem{Gold: "42", Accepted: []string{"84"}}
	if o := testkit.Must(Grade(t.Context(), reward.NewGrader(reward.Options{}), problem, reply)); !o.Correct {
		t.Errorf("got %+v", o.Verdict)
	}
}
