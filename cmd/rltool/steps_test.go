package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout/server"
)

// Greedily, the scripted model is right after its first and its second update alone.
const peaking = "train --model peaks --data sevens.jsonl --reward accuracy --system Count. --eval-limit 20 "

func checkpointsOf(dir string) string {
	var steps []string
	for _, path := range testkit.Must(filepath.Glob(dir + "/checkpoints/*")) {
		steps = append(steps, strings.TrimLeft(strings.TrimPrefix(filepath.Base(path), "step-"), "0"))
	}
	return strings.Join(steps, " ")
}

func TestARunKeepsAsManyCheckpointsAsItIsTold(t *testing.T) {
	withScriptedWorker(t)
	for _, step := range [][2]string{
		{guessing + "--out r --steps 5 --save-total-limit 0", "1 2 3 4 5"},
		{"train --resume r --steps 6", "1 2 3 4 5 6"},
		{"train --resume r --steps 7 --save-total-limit 1", "7"},
	} {
		if rltool(t, 0, step[0]); checkpointsOf("r") != step[1] {
			t.Errorf("rltool %s keeps %s", step[0], checkpointsOf("r"))
		}
	}
}

func TestAStepStandsWhereverARunDoes(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 250)
	rltool(t, 0, peaking+"--out runs/r --steps 6 --validate-every 2")
	if kept := checkpointsOf("runs/r"); kept != "2 4 5 6" {
		t.Fatalf("it keeps %s", kept)
	}

	contains(t, rltool(t, exitUsage, "compare r@best r@4").stderr, "make one with: rltool eval runs/r@4")
	for name, want := range map[string]map[string]any{
		"r@best":                          {"model": "runs/r@2", "accuracy": 1},
		"runs/r@4":                        {"model": "runs/r@4", "accuracy": 0},
		"runs/r/checkpoints/step-000005/": {"model": "runs/r@5", "accuracy": 0},
		"r@0":                             {"model": "runs/r@0", "accuracy": 0},
	} {
		has(t, decode(t, rltool(t, 0, "eval --json --eval-limit 20 "+name).stdout), want)
	}
	has(t, decode(t, rltool(t, 0, "compare r@4 r@best --json").stdout), map[string]any{"difference": 1})
	has(t, decode(t, rltool(t, 0, "compare r@5 --json").stdout), map[string]any{"difference": 0})
	contains(t, rltool(t, 0, "compare r@0 r@4").stdout, "A is runs/r@0, and B is runs/r@4 (evals/")
	contains(t, rltool(t, 0, "ask Q --run r@best").stdout, "#### 7")
	contains(t, rltool(t, 0, "ask Q --run r@6").stdout, "#### 8")
	contains(t, servedModel(t, inBackground(t, "serve", "r@4", "--port", "0")), "r@4")

	contains(t, rltool(t, 0, "export r@4 --out four").stdout, "Exported runs/r@4")
	contains(t, read("four/README.md"), "the checkpoint of step 4")
	rltool(t, 0, "export r@best --out best")
	contains(t, read("best/README.md"), "held-out")

	// What only reads the steps' records needs no checkpoint.
	has(t, decode(t, rltool(t, 0, "rescore r@3 --json").stdout), map[string]any{"groups": 3 * 8})
	contains(t, rltool(t, 0, "data build --from-run r@1").stderr, "of 32 episodes")
	rltool(t, 0, "curves r@3 --out curves.csv")
	if rows := strings.Count(read("curves.csv"), "r@3,"); rows != 3 {
		t.Errorf("the curves have %d steps", rows)
	}
	contains(t, rltool(t, 0, "ui r@2 r@4 --out page.html").stderr, "The page has all of runs/r")

	for line, want := range map[string]string{
		"eval r@3":         "has not kept step 3",
		"export r@1":       "has not kept step 1",
		"train --init r@3": "has not kept step 3",
		"compare r@3":      "has not kept step 3",
		"ask Q --run r@7":  "has not reached step 7",
		"curves r@last":    "neither a step's number nor best",

		"train --init runs/r/checkpoints/step-000003": "has not kept step 3",
	} {
		contains(t, rltool(t, exitUsage, line).stderr, want, "the steps that it has kept are: 2, 4, 5, 6")
	}
	contains(t, rltool(t, exitUsage, "train --resume r@4").stderr, "--init runs/r@4")
}

func servedModel(t *testing.T, url string) string {
	client := testkit.Must(server.New(server.Config{URL: url}))
	defer client.Close()
	return testkit.Must(client.OnlyModel(t.Context()))
}

func TestInitOnACheckpointTakesTheRunsDataAgentAndHistory(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, peaking+"--out r --steps 3")
	for i, init := range []string{"r@2", "r/checkpoints/step-000002", "r/adapter"} {
		out := fmt.Sprint("next", i)
		said := rltool(t, 0, "train --steps 1 --out "+out+" --init "+init).stderr
		has(t, storedOptions(t, out), map[string]any{
			"model": "peaks", "system": "Count.", "data": storedOptions(t, "r")["data"],
		})
		steps := 2 + i/2
		has(t, learnerSettings(t, out+"/init"), map[string]any{"updates": steps})
		first := testkit.ReadLines[run.Seen](t, out+"/seen.jsonl")[0]
		if len(first.Trained) != steps*8 || first.Unknown {
			t.Errorf("--init %s has %d trained problems, and said: %s", init, len(first.Trained), said)
		}
	}
	contains(t, rltool(t, exitUsage, "eval r@best").stderr, "has not been validated", "1, 2, 3")
}

func TestAStepWithoutACheckpointOfItsOwnStillOpens(t *testing.T) {
	withScriptedWorker(t)
	// Once this model has had an update it is always right, so no later step makes one.
	rltool(t, 0, "train --model learns --data sevens.jsonl --reward accuracy --steps 3 --out me@2")
	for _, name := range []string{"me@2", "me@2@2"} {
		has(t, decode(t, rltool(t, 0, "eval --json "+name).stdout), map[string]any{"model": name, "accuracy": 1})
	}
	if err := os.RemoveAll("me@2/checkpoints"); err != nil {
		t.Fatal(err)
	}
	contains(t, rltool(t, 0, "ask Q --run me@2@1").stdout, "#### 7")

	rltool(t, 0, peaking+"--out two --algo sft,grpo --sft-steps 2 --steps 4 --no-validate")
	has(t, decode(t, rltool(t, 0, "compare two@6 two@2 --json").stdout), map[string]any{"difference": 1})
	contains(t, rltool(t, 0, "ask Q --run two@2").stdout, "#### 7")
}
