package main

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestRowsReachASetWhole(t *testing.T) {
	t.Chdir("testdata/rows")
	const stock = `"tool_calls":[{"type":"function","function":{"name":"stock","arguments":{"item":"hinges"}}}]`
	for _, c := range []struct {
		file, format   string
		wanted         []string
		absent, notice string
	}{
		{"options.jsonl", "rl", []string{`prime?\nA. 21\nB. 23\nC. 25\nD. 27"}],"ground_truth":"B"`}, "", ""},
		{"choices-labelled.jsonl", "rl", []string{`\nA. ice\nB. wax\nC. iron"}],"ground_truth":"A"`}, "", ""},
		{"option-columns.csv", "rl", []string{`\nA. 90 cm\nB. 1 m\nC. 800 mm"}],"ground_truth":"B"`}, "", ""},
		{"index-gold.jsonl", "rl", []string{`D. Mars"}],"ground_truth":"A"`, `D. 4"}],"ground_truth":"C"`}, "", ""},
		{"context-list.jsonl", "rl", []string{`1840.\nIt closed in 1902.\nFor how many`}, "", ""},
		{"context-and-passage.jsonl", "rl", []string{`timetable.\nThe bus leaves every 12 minutes.\nHow many`}, "", ""},
		{"table.jsonl", "rl", []string{`Herons | 12\nBy how many`}, "", ""},
		{"schema.jsonl", "rl", []string{`frames INT)\nWrite SQL`}, "", ""},
		{"input.jsonl", "rl", []string{`numbers.\n8, 61, 17`}, "", ""},
		{"input-late.jsonl", "rl", []string{`numbers.\n14, 9, 30`}, "", ""},
		{"prefill.jsonl", "rl", []string{
			`{"role":"assistant","content":"Adding the tens first,"}],"ground_truth":"43"`,
		}, "", ""},
		{"gold-with-unit.jsonl", "rl", []string{`"ground_truth":"11"`, `"ground_truth":"7.5"`}, "", ""},
		{"accepted-list.jsonl", "rl", []string{`"carbon dioxide","accepted":["CO2"]`}, "", "any answer in the list"},
		{"accepted-spans.jsonl", "rl", []string{`"May 1931","accepted":["in May 1931"]`}, "", ""},
		{"kto.jsonl", "rl", []string{`"ground_truth":"54"`, `"ground_truth":"65"`}, "8 times 7", "line 2): left out"},
		{"kto.jsonl", "sft", []string{"is 54.", "is 65."}, "58", "line 2): left out"},
		{"weight-zero.jsonl", "sft", []string{`"It is 32.","weight":0}`, `"It is 42."}]`, `"It is 72."}]`}, "86", ""},
		{"function-call.jsonl", "sft", []string{stock, `"tools":"[{\"function\":{\"name\":\"stock\"`}, "", ""},
		{"reasoning-content.jsonl", "sft", []string{`<think>\nHalf of 100 and half of 50.\n</think>\n\n75`}, "", ""},
		{"swift-tools.jsonl", "sft", []string{
			`{"port":"Brest"}}}]},{"role":"tool","content":"{\"metres\": 6.4}"}`,
		}, "", ""},
		{"dpo-message-objects.jsonl", "sft", []string{"A cherry is red."}, "lime", ""},
		{"dpo-transcripts.jsonl", "sft", []string{`"content":"A cherry is red."`}, "lime", ""},
		{"dpo-preferred-output.jsonl", "sft", []string{"A cherry is red."}, "lime", ""},
	} {
		out := rltool(t, 0, "data build --format "+c.format+" --data "+c.file)
		contains(t, out.stdout, c.wanted...)
		if c.absent != "" && strings.Contains(out.stdout, c.absent) {
			t.Errorf("%s as %s has %q", c.file, c.format, c.absent)
		}
		if !strings.Contains(out.stderr, c.notice) || c.notice == "" && out.stderr != "" {
			t.Errorf("%s as %s says %q, want %q", c.file, c.format, out.stderr, c.notice)
		}
	}
	for line, wanted := range map[string]string{
		"--data images.jsonl":                      `line 1: field "images": it has images`,
		"--data prefill.jsonl --format sft":        "nothing to teach",
		"--data prefill.jsonl --format verl":       "cannot hold the prefill",
		"--data weight-zero.jsonl --format alpaca": "cannot hold a weight of 0",
		"--data table.jsonl --prompt {tabel}":      `"tabel", which is not there`,
		"--data table.jsonl --prompt {answer}":     "would show the model the answer",
	} {
		contains(t, rltool(t, exitUsage, "data build "+line).stderr, wanted)
	}
	contains(t, rltool(t, 0, "data show dpo-rejected-response.jsonl").stdout, "rejected   A lime is red.")
	contains(t, rltool(t, 0, "data show prefill.jsonl").stdout, "prefill    Adding the tens first,")
	contains(t, rltool(t, 0, "data show accepted-list.jsonl").stdout, "accepted   CO2")
}

// writeQuiz writes 60 rows, of which every third asks the same thing about another table.
func writeQuiz(t *testing.T) {
	var rows strings.Builder
	for i := range 60 {
		question := fmt.Sprint("Q", i)
		if i%3 == 0 {
			question = "Which is true?"
		}
		fmt.Fprintf(&rows, `{"id": "r%d", "question": %q, "table": "T%[1]d", `+
			`"answer": "7", "hint": "H", "level": 1}`+"\n",
			i, question)
	}
	write(t, "quiz.jsonl", rows.String())
}

func TestAnUnusedColumnIsNamed(t *testing.T) {
	withScriptedWorker(t)
	writeQuiz(t)
	has(t, decode(t, rltool(t, 0, "data show quiz.jsonl --json").stdout), map[string]any{"unused": []string{"hint"}})
	contains(t, rltool(t, 0, "data show quiz.jsonl").stdout, "unused     hint\n")
	said := rltool(t, 0, "train --model guesses --data quiz.jsonl --steps 1 --no-eval").stderr
	contains(t, said, `unused columns: "hint"`)
	shown := rltool(t, 0, "data show quiz.jsonl --json --prompt", `{hint}\n{question}\n{table}`)
	has(t, decode(t, shown.stdout), map[string]any{"unused": []string{}})
}

func idsIn(t *testing.T, paths ...string) map[string]bool {
	ids := map[string]bool{}
	for _, path := range paths {
		for _, episode := range testkit.ReadLines[struct{ Problem struct{ ID string } }](t, path) {
			ids[episode.Problem.ID] = true
		}
	}
	if len(ids) == 0 {
		t.Fatalf("%s has no episodes", paths)
	}
	return ids
}

func TestATrainedRowIsNotHeldOutHoweverItIsRead(t *testing.T) {
	withScriptedWorker(t)
	writeQuiz(t)
	rltool(t, 0, "train --model guesses --data quiz.jsonl --steps 1 --batch 30 --out r")
	trained, heldOut := idsIn(t, "r/episodes/step-000001.jsonl"), idsIn(t, "r/episodes/before.jsonl")
	for i, reading := range []string{"--prompt Pick:{question}{table}", "--map question=hint+question+table"} {
		next, named := fmt.Sprint("next", i), fmt.Sprint("named", i)
		rltool(t, 0, "train --init r --steps 1 --out "+next+" "+reading)
		if got := idsIn(t, next+"/episodes/before.jsonl"); !maps.Equal(got, heldOut) {
			t.Errorf("with %s, %v are held out, want %v", reading, got, heldOut)
		}
		scored := rltool(t, 0, "eval r --data quiz.jsonl --json --out "+named+" "+reading)
		has(t, decode(t, scored.stdout), map[string]any{"n": 60, "trained_on": len(trained)})
	}
}

func TestARunOfTheFirstRulesKeepsItsReadingAndItsRecord(t *testing.T) {
	withStoredRun(t)
	t.Setenv("RLTOOL_PYTHON", testkit.Must(os.Executable()))
	heldOut := questionsIn(t, "run/episodes/before.jsonl")
	write(t, "sevens.jsonl", strings.ReplaceAll(read("sevens.jsonl"), "{", `{"table": "T", `))
	rltool(t, 0, "eval run --out same")
	if got := questionsIn(t, "same/episodes.jsonl"); !maps.Equal(got, heldOut) {
		t.Errorf("the run is scored on %v, want %v", got, heldOut)
	}
	rltool(t, 0, "train --init run --steps 1 --out next --prompt {table}:{question}")
	for question := range questionsIn(t, "next/episodes/before.jsonl") {
		if bare, shown := strings.CutPrefix(question, "T:"); !shown || !heldOut[bare] {
			t.Errorf("%q is held out", question)
		}
	}
}
