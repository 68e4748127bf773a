package main

import (
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// scoreInto evaluates a server that is right on the problems from first up to last, and else says other.
func scoreInto(t *testing.T, out string, first, last int, other, flags string) {
	line := "eval --data sevens.jsonl --out " + out + " " + flags
	rltool(t, 0, line+" --server "+testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if n := numberOf(r); first <= n && n < last {
			return testkit.Say("7")
		}
		return testkit.Say(other)
	}))
}

func TestCompareSaysWhetherAndWhy(t *testing.T) {
	inProject(t)
	scoreInto(t, "50", 0, 50, "8", "")
	scoreInto(t, "52", 9, 61, "8", "")
	scoreInto(t, "mute", 0, 20, "No idea.", "")
	out := rltool(t, 0, "compare 50 52")
	contains(t, out.stdout, "No clear difference on 100 problems: 50.0% -> 52.0%",
		"11 fixed, 9 broken", "about 3923 problems")
	if out.stderr != "" {
		t.Error(out.stderr)
	}
	reversed := decode(t, rltool(t, 0, "compare 52 50 --json").stdout)
	has(t, reversed, map[string]any{"n": 100, "difference": -0.02, "fixed": 9, "broken": 11})
	contains(t, rltool(t, 0, "compare mute 50").stdout, "B is better", "format +30 -0", "mainly from format.")
	contains(t, rltool(t, 0, "compare 50 mute").stdout, "B is worse")

	scoreInto(t, "other", 0, 50, "8", "--limit 40 --system Hi --max-tokens 9")
	said := rltool(t, 0, "compare 50 other").stderr
	contains(t, said, "only 40 of the 100", "--system differs", "--max-tokens differs")
	write(t, "sevens.jsonl", strings.ReplaceAll(read("sevens.jsonl"), "Q", "R"))
	scoreInto(t, "apart", 0, 50, "8", "")
	contains(t, rltool(t, exitUsage, "compare 50 apart").stderr, "no graded problem in common")
}

func TestCompareGivesARunsOwnVerdict(t *testing.T) {
	withScriptedWorker(t)
	trained := decode(t, rltool(t, 0, "train --model learns --data sevens.jsonl --steps 2 --out r --json").stdout)
	compared := decode(t, rltool(t, 0, "compare r --json").stdout)
	has(t, compared, map[string]any{"fixed": trained["fixed"], "p_value": trained["p_value"], "ci95": trained["ci95"]})
	rltool(t, 0, "eval r --out e")
	if out := rltool(t, 0, "compare r e"); out.stderr != "" || !strings.Contains(out.stdout, "0 fixed, 0 broken") {
		t.Errorf("got %+v", out)
	}
}

func TestCompareGradesBothSidesByTheSameRules(t *testing.T) {
	withStoredRun(t)
	// As if an earlier grader had failed every reply of one side.
	failed := strings.ReplaceAll(read("scores/episodes.jsonl"), `"correct":true`, `"correct":false`)
	write(t, "scores/episodes.jsonl", failed)
	out := rltool(t, 0, "compare run scores --json")
	has(t, decode(t, out.stdout), map[string]any{"n": 4, "difference": 0, "accuracy_b": 1})
	contains(t, out.stderr, "change 4 of the verdicts stored in scores")
}
