package bfcl

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
)

func problemsIn(t *testing.T, dir string, m mode) []dataset.Problem {
	t.Helper()
	return testkit.Must(testkit.Must(open(dir, m)).Problems("", ""))
}

// saying is an episode whose calls, in either form, are its output.
func saying(text string) rollout.Episode {
	called := rollout.Turn{Reply: rollout.Reply{Message: rollout.Message{ToolCalls: []rollout.ToolCall{{}}}}}
	return rollout.Episode{Output: text, Stop: rollout.StopAnswer, Turns: []rollout.Turn{called}}
}

func TestRepliesPassByTheRulesOfTheirCategory(t *testing.T) {
	problems := map[string]dataset.Problem{}
	for _, p := range problemsIn(t, filepath.Join(testkit.Root(), "examples", "bfcl"), prompted) {
		problems[p.ID] = p
	}
	for id, replies := range map[string]map[string]bool{
		"simple_python_0": {
			`[ferry.fare(island="Skomer", adults=2)]`:                        true,
			"```\nferry.fare(island='sko-mer.', adults=1+1, car=False)\n```": true,
			`[ferry.fare(island=Skomer, adults=2)]`:                          true,
			`<think>[f()]</think>[ferry.fare(island="Skomer", adults=2)]`:    true,
			`[ferry.fare("Skomer", adults=2)]`:                               false,
			`[ferry.fare(island="Skomer", adults=2.0)]`:                      false,
			`[Ferry.fare(island="Skomer", adults=2)]`:                        false,
			`[ferry.fare(island="Skomer", adults=2, car=false)]`:             false,
			`[ferry.fare(island="Skomer", adults=2, dog=1)]`:                 false,
			`[ferry.fare(island="Sko" + "mer" * 99999999999, adults=2)]`:     false,
			`[ferry.fare(island="Skomer", adults=1//0)]`:                     false,
			strings.Repeat("(", 30_000):                                      false, "": false,
		},
		"simple_python_1": {
			`[tide_height(harbour="Tenby", hour=6)]`: true, `[tide_height(harbour="Tenby", hour="6")]`: false,
		},
		"parallel_0": {
			`[ferry.fare(island="Iona", adults=3), ferry.fare(island="Mull", adults=3)]`: true,
			`[ferry.fare(island="Mull", adults=3), ferry.fare(island="Mull", adults=3)]`: false,
			`[ferry.fare(island="Mull", adults=3)]`:                                      false,
		},
		"irrelevance_0": {"I cannot.": true, "[]": true, "[ferry.fare(": true, "[ferry.fare()]": false},
	} {
		for reply, want := range replies {
			if got := grade(problems[id], saying(reply), prompted).Correct; got != want {
				t.Errorf("%s: %.80s passes: %v", id, reply, got)
			}
		}
	}
	asText := rollout.Episode{Output: `[{"ferry_fare": {"island": "Skomer", "adults": 2}}]`, Stop: rollout.StopAnswer}
	p := problems["simple_python_0"]
	if grade(p, asText, native).Correct || !grade(p, saying(asText.Output), native).Correct {
		t.Error("native calls must pass as calls, and only so")
	}
}

func TestNeverCallingScores240AndTheDemonstrationsNearlyAll(t *testing.T) {
	for _, m := range []mode{native, prompted} {
		problems, silent := problemsIn(t, testkit.Data(t, "bfcl"), m), 0
		var failed []string
		for _, p := range problems {
			if grade(p, rollout.Episode{Output: "No.", Stop: rollout.StopAnswer}, m).Correct {
				silent++
			}
			if !grade(p, saying(callsAsText(rollout.Reply{Message: p.Work[0]}).Content), m).Correct {
				failed = append(failed, p.ID)
			}
		}
		// A few entries' own answers break their schemas.
		if len(problems) != 1240 || silent != 240 || len(failed) > 5 {
			t.Errorf("of %d, %d pass without a call, and these demonstrations fail: %v", len(problems), silent, failed)
		}
	}
}

func TestABadFolderIsExplained(t *testing.T) {
	const question = `{"id": "a", "question": [[{"role": "user", "content": "Q"}]], "function": [{"name": "f"}]}`
	for want, files := range map[string]map[string]string{
		"has no entries":  {"notes.txt": ""},
		"possible_answer": {"BFCL_v3_simple.json": question},
		"entry 2 is none": {"BFCL_v4_irrelevance.json": question + "\n[1"},
		"which it does not offer": {
			"BFCL_v4_multiple.json":                 question,
			"possible_answer/BFCL_v4_multiple.json": `{"id": "a", "ground_truth": [{"g": {}}]}`,
		},
	} {
		if _, err := open(testkit.WriteFolder(t, files), native); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnExpressionReadsAlikeOnOneLineAndOnSeveral(t *testing.T) {
	for reply, want := range map[string]string{
		`[f(a=rows[g("é", 2)])]`:                  "rows[g('é', 2)]",
		"[f(\n  a=rows[g(\"é\", 2)])]":            "rows[g('é', 2)]",
		"[f(a=rows[g(\"é\",\n  2)])]":             "rows[g('é', 2)]",
		"[f(a=rows[g(\r\n  \"é\",\r\n  2\r\n)])]": "rows[g('é', 2)]",
		"[f(a=g(1,\n  2))]":                       "g(1, 2)",
		`[f(a=rows[0]["é"])]`:                     "rows[0]['é']",
		`[f(a=g(rows[0]))]`:                       "g(rows[0])",
	} {
		if calls, err := decodePython(reply); err != nil || calls[0].arguments["a"] != want {
			t.Errorf("%q gave %v, %v", reply, calls, err)
		}
	}
}
