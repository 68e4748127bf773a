package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestGradePrintsAVerdictForEachRow(t *testing.T) {
	inProject(t)
	write(t, "a.jsonl", "\ufeff"+`{"output": "\\boxed{1,250}", "gold": 1250}`+"\r\n\r\n"+
		`{"output": "So 8.", "gold": "7"}`)
	lines := strings.Split(strings.TrimSpace(rltool(t, 0, "grade a.jsonl --json").stdout), "\n")
	if len(lines) != 2 {
		t.Fatalf("got %q", lines)
	}
	has(t, decode(t, lines[0]), map[string]any{"correct": true, "answer": "1250", "rule": "box"})
	has(t, decode(t, lines[1]), map[string]any{"correct": false, "answer": "8", "rule": "conclusion"})
	contains(t, rltool(t, 0, "grade a.jsonl").stdout, `line 3: read "8"`, "1 of 2 correct")

	write(t, "b.jsonl", `{"output": "1", "gold": "1"}`+"\n"+`{"output": "", "gold": ""}`)
	out := rltool(t, exitUsage, "grade b.jsonl --json")
	if out.stdout != "" || !strings.Contains(out.stderr, `line 2: the field "gold"`) {
		t.Errorf("got %+v", out)
	}
}

func TestDataShow(t *testing.T) {
	inProject(t)
	write(t, "train.csv", "Intro,Task,Key,Level\nAl has 3.,How many?,3.0,easy\nBo has 4.,How many?,4,easy")
	write(t, "test.csv", "Intro,Task,Key,Level\nBo has 4.,How many?,4,easy")
	out := rltool(t, 0, "data show --data . --system Think. --map question=Intro+Task,answer=Key")
	contains(t, out.stdout, "question = Intro + Task, answer = Key", "2 train, 1 test", "Key, Level", "overlap: 1",
		"system     Think.\nuser       Al has 3.\n           How many?\ngold       3\n")
	write(t, "open.csv", "question,answer\nWhy?,\n")
	contains(t, rltool(t, exitUsage, "data show open.csv").stderr, `line 2: field "answer"`)
}

func TestTrainWarnsOfCheatsAndOverlapBeforeAModelLoads(t *testing.T) {
	withScriptedWorker(t)
	const train = "train --model learns --data sevens.jsonl --steps 1 "
	write(t, "more.jsonl", read("sevens.jsonl")+`{"question": "New", "answer": "7"}`)
	said := rltool(t, 0, train+"--eval-data more.jsonl --reward accuracy,format:^$=2,format:Step=0.1").stderr
	early, _, _ := strings.Cut(said, "Loading")
	contains(t, early, "overlap: 100 of the 101", "an empty reply earns 2, and the gold 1", "may learn to pad")
	if out := rltool(t, 0, train); strings.Contains(out.stderr, "cheated") {
		t.Errorf("the default reward got a warning:\n%s", out.stderr)
	}
	if out := rltool(t, exitUsage, train+"--reward cmd:false"); strings.Contains(out.stderr, "Loading") {
		t.Error("a broken reward loaded a model")
	}
}

func TestProblemsNeedNoGoldUnderAUsersReward(t *testing.T) {
	withScriptedWorker(t)
	write(t, "open.jsonl", strings.ReplaceAll(read("sevens.jsonl"), `, "answer": "7"`, ""))
	contains(t, rltool(t, exitUsage, "train --model learns --data open.jsonl").stderr, "needs no gold")
	report := rltool(t, 0, "train --model learns --data open.jsonl --steps 2 --reward format:7").stdout
	contains(t, report, "The reward improved on 18", "-> 1.000")
	out := rltool(t, 0, "curves").stdout
	if strings.Contains(out, "accuracy") || !strings.Contains(out, "format reward") {
		t.Error(out)
	}
}

func TestRescoreShowsTheRankingsThatChange(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, "train --model guesses --data sevens.jsonl --steps 2 --out r")
	t.Setenv("RLTOOL_PYTHON", "none-is-needed")
	same := decode(t, rltool(t, 0, "rescore r --reward accuracy=3 --json").stdout)
	has(t, same, map[string]any{"episodes": 64, "groups": 16, "changed": 0})
	useful := same["before"].(map[string]any)["useful_groups"]

	reversed := decode(t, rltool(t, 0, "rescore r --reward format:8 --json").stdout)
	has(t, reversed, map[string]any{"changed": useful})
	has(t, reversed["after"].(map[string]any), map[string]any{"wrong_wins": useful})
	contains(t, rltool(t, 0, "rescore r --reward format:8").stdout, "of 16 groups", "0.000*", "row-")
}

func TestTheExampleRunsOnATinyModel(t *testing.T) {
	inProject(t)
	makeTinyModel(t, "llama")
	if err := os.CopyFS(".", os.DirFS(filepath.Join(testkit.Root(), "examples", "own-reward"))); err != nil {
		t.Fatal(err)
	}
	// A random model writes no sentence, so the example's reward is reached, and pays nothing.
	said := rltool(t, exitFailed, "train --config run.yaml --model ./tiny --steps 1 --eval-limit 4 --out r").stderr
	contains(t, said, "4 held-out problems before", "the reward paid nothing")
	contains(t, read("r/episodes/step-000001.jsonl"), `"brevity":0`)
}
