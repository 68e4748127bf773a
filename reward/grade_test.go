package reward_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rltool/rltool/reward"
)

// want is the rule, with "!" before it for a wrong answer.
var graded = []struct{ output, gold, want string }{
	{"With the delivery fee, the buyer pays $46.00.", "46", "conclusion"},
	{`The van is now worth \boxed{\$12{,}400}`, "12400", "box"},
	{"She keeps 58 beads, and gives away the rest.", "58", "conclusion"},
	{"It was 4 degrees and fell by 11.\n#### -7", "-7", "hashes"},
	{"#### 7", "-7", "!hashes"},
	{"Check: 3*120 = 360, fine.\nFinal answer: **91**", "91", "phrase"},
	{`I get \boxed{315}. Checking again gives \boxed{315}`, "315", "box"},
	{`\boxed{\text{27 crates}}`, "27", "box"},
	{"9 of the 20 pupils walk, which is 45%.", "45", "conclusion"},
	{"#### - 3/4", "-0.75", "hashes"},
	{"#### 64\n" + strings.Repeat("A remark. ", 60), "64", "hashes"},
	{"#### 19\n\nQuestion: A baker has 2 trays of 4 buns. How many?\nAnswer: 2*4 = 8\n#### 8", "19", "hashes"},
	{"#### 19\n\nQuestion: A baker has 2 trays of 4 buns. How many?\nAnswer: 2*4 = 8\n#### 8", "8", "!hashes"},
	{"Given: 5 pens\nQuestion: how many are left after 2 go?\nSo 3 are left.", "3", "conclusion"},
	{"The sample ended in #### 6, so I will copy that style.</think>\n#### 52", "52", "hashes"},
	{`<think>Perhaps \boxed{33}, but let me redo the`, "33", "!none"},
	{"Final answer: 148", "14", "!phrase"},
	{"I cannot work this out.", "10", "!none"},
	{"", "", "!none"},
	{`\boxed{7^{7^{7^{7}}}}`, "7", "!box"},
	{`\boxed{2\sqrt{3}}`, "2", "!box"},
	{`\boxed{18 \text{ cm}^2}`, "18", "box"},
	{`\boxed{90^\circ}`, "90", "box"},
	{`\boxed{3 + 4 = 7}`, "7", "box"},
	{`So \boxed{\dfrac{8}{3}}`, "2 2/3", "box"},
	{"About 0.3333333", "1/3", "conclusion"},
	{"About 0.33", "1/3", "!conclusion"},
	{"The answer is 0.45", "45%", "phrase"},
	{"The answer is 18.", "18 eggs", "phrase"},
	{"They raised $1.5 million.", "1500000", "conclusion"},
	{"#### Step 1\n3 * 4 = 12\n#### 2. Add one\n12 + 1 = 13", "13", "conclusion"},
	{"**Final Answer:**\n\n72 clips, sold over 2 months", "72", "phrase"},
	{"### Final Answer\nShe sold **72** clips in 2 months.", "72", "phrase"},
	{"Answer: First, 3 + 4 = 7.\nThen 7 * 2 = 14.", "14", "conclusion"},
	{"Answer: 18\nExplanation: 9 * 2 = 18, in 1 day.", "18", "phrase"},
	{"He runs **34 hours** in 4 weeks.", "34", "conclusion"},
	{"```json\n{\"answer\": \"$1,250\", \"reasoning\": \"the answer is 5 times 250\"}\n```", "1250", "json"},
	{`{"reasoning": "2 + 2", "final_answer": 4}`, "4", "json"},
	{`{"reasoning": "30 - 16 = 14", "answer": "Not enough information"}`, "14", "!json"},
	{"<answer>\n12\n</answer> Anything else, in 2 words?", "12", "tag"},
	{"她每天赚 9×2=18 美元。\n答案是：18美元。", "18", "phrase"},
	{"所以他的利润是7万美元。", "70000", "conclusion"},
	{"答案：１８", "18", "phrase"},
	{"Der Gewinn beträgt 70.000 Euro.", "70000", "conclusion"},
	{"Die Antwort lautet 2,5 Liter.", "2.5", "phrase"},
	{"The rod is 1.250 metres long.", "1.25", "conclusion"},
	{`First \boxed{33}. Wait, I dropped a carry, so \boxed{34}`, "34", "box"},
	{"3 * 3 = 9. The answer is 18", "18", "phrase"},
	{"#### 50% or 1/2", "50", "hashes"},

	{"The answer is 17 or 18.", "17", "!several"},
	{"It is 17 apples or maybe 18 apples.", "18", "!several"},
	{`\boxed{17} \boxed{18}`, "18", "!several"},
	{`\boxed{17}, or perhaps \boxed{18}`, "18", "!several"},
	{`\boxed{17, 18, 19}`, "17", "!several"},
	{"#### 17\n#### 18", "18", "!several"},
	{"Answer: 17\nAnswer: 18", "18", "!several"},
	{"16, 17, 18", "18", "!several"},
	{"16 17 18", "18", "!several"},

	{"The answer is (B).", "B", "phrase"},
	{`So \boxed{\text{C}}`, "(C)", "box"},
	{"Answer: A, since B is too small.", "A", "phrase"},
	{"Answer: A good guess is hard here.", "A", "!none"},
	{"B) Paris", "B", "conclusion"},
	{"Lyon is too far south, so I choose option D.", "D", "conclusion"},
	{"答案：C", "C", "phrase"},
	{"The answer is B.", "C", "!phrase"},
	{"The answer is A or B.", "A", "!several"},
	{"A. Lyon\nB. Paris", "B", "!several"},

	{"Answer: the Eiffel  Tower.", "Eiffel Tower", "phrase"},
	{"The capital of France is Paris.", "paris", "conclusion"},
	{"The capital of France is not Paris.", "Paris", "!conclusion"},
	{"It is Lyon or Paris.", "Paris", "!conclusion"},
	{"Yes, since 7 is prime.", "yes", "conclusion"},
	{"STRASSE", "Straße", "conclusion"},
	{`\boxed{\text{Evelyn}}`, `\text{Evelyn}`, "box"},
	{`\boxed{\left( 3, \dfrac{\pi}{2} \right)}`, `(3,\frac{\pi}{2})`, "box"},
	{`\boxed{(3, 4]}`, "(3, 4)", "!box"},
	{`\boxed{-2.1}`, "-2,1", "!box"},
	{`\boxed{p + q}`, "p - q", "!box"},
}

func TestGrade(t *testing.T) {
	for _, c := range graded {
		verdict := reward.Grade(c.output, c.gold)
		got := verdict.Rule
		if !verdict.Correct {
			got = "!" + got
		}
		if got != c.want || verdict.Strict != (verdict.Correct && got != "conclusion") {
			t.Errorf("%q against %q gave %+v, want %s", c.output, c.gold, verdict, c.want)
		}
	}
}

func TestTheSpanIsInTheWholeOutput(t *testing.T) {
	output := "<think>12?</think> Größe: \\boxed{1,250.0} in all"
	if v := reward.Grade(output, "1250"); output[v.Span[0]:v.Span[1]] != "1,250.0" || v.Answer != "1250" {
		t.Errorf("got %+v", v)
	}
}

func checkInvariants(t *testing.T, c gradedCase) {
	t.Helper()
	v := c.grade()
	inside := 0 <= v.Span[0] && v.Span[0] <= v.Span[1] && v.Span[1] <= len(c.Output)
	if !inside || v.Strict && !v.Correct || v.Correct && v.Answer == "" {
		t.Errorf("%+v gave %+v", c, v)
	}
	if (gradedCase{Output: c.Output, Question: c.Question, Gold: "17"}).grade().Correct &&
		(gradedCase{Output: c.Output, Question: c.Question, Gold: "18"}).grade().Correct {
		t.Errorf("%q is right for two golds", c.Output)
	}
}

// Pieces of the cases, cut at any byte, reach corners that a fuzzer takes long to find.
func TestSplicedRepliesKeepTheInvariants(t *testing.T) {
	random, cases := rand.New(rand.NewPCG(3, 4)), writtenCases(t)
	splice := func(field func(gradedCase) string) (text string) {
		for range 1 + random.IntN(4) {
			piece := field(cases[random.IntN(len(cases))])
			if cut := random.IntN(len(piece) + 1); random.IntN(3) == 0 {
				piece = piece[cut:]
			} else if random.IntN(2) == 0 {
				piece = piece[:cut]
			}
			text += piece + []string{"", " ", "\n"}[random.IntN(3)]
		}
		return text
	}
	output := func(c gradedCase) string { return c.Output }
	for range 5000 {
		c := gradedCase{Output: splice(output), Question: splice(func(c gradedCase) string { return c.Question })}
		for _, c.Gold = range []string{"B", "Paris", `{"a": 1}`, cases[random.IntN(len(cases))].Gold, splice(output)} {
			checkInvariants(t, c)
		}
	}
}

func FuzzGrade(f *testing.F) {
	for _, c := range graded {
		f.Add(c.output, c.gold, "")
	}
	for _, c := range writtenCases(f) {
		f.Add(c.Output, c.Gold, c.Question)
	}
	f.Fuzz(func(t *testing.T, output, gold, question string) {
		checkInvariants(t, gradedCase{Output: output, Gold: gold, Question: question})
	})
}
