package main

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestTrainThenEvalAndCurvesNeedNoArguments(t *testing.T) {
	withScriptedWorker(t)
	out := rltool(t, 0, "train --algo grpo --gen 4 --model learns --data sevens.jsonl --steps 3")
	contains(t, out.stderr, "accuracy  reward  r:length  r:step", "left", "3/3", "no fast bf16")
	contains(t, out.stdout, "The model improved on 18 held-out problems", "-> 100.0%", "95% interval", "0 broken, p = ")

	dir := testkit.Must(filepath.Glob("runs/*"))[0]
	has(t, decode(t, read(dir+"/state.json")), map[string]any{"status": "done", "step": 3, "policy_version": 1})
	metrics := testkit.ReadLines[map[string]any](t, dir+"/metrics.jsonl")
	has(t, metrics[2], map[string]any{"step": 3, "accuracy": 1, "tokens": 64, "useful_groups": 0})
	if episodes := testkit.ReadLines[any](t, dir+"/episodes/step-000002.jsonl"); len(episodes) != 32 {
		t.Errorf("stored %d episodes of a step, want 32", len(episodes))
	}

	evaluated := rltool(t, 0, "eval --json").stdout
	has(t, decode(t, evaluated), map[string]any{"n": heldOutSevens, "accuracy": 1, "model": dir})
	contains(t, rltool(t, 0, "ask Anything?").stdout, "user       Anything?", "assistant  #### 7")
	contains(t, rltool(t, 0, "curves").stdout, "accuracy: ", "-> 1.00", "total reward", "length reward", "step reward")
	rltool(t, 0, "curves --out plots/a.png", filepath.Base(dir), dir)
	testkit.Must(png.Decode(strings.NewReader(read("plots/a.png"))))

	if err := os.Rename(dir, "<b>&"); err != nil {
		t.Fatal(err)
	}
	rltool(t, 0, "curves <b>& --out a.svg")
	err := xml.Unmarshal([]byte(read("a.svg")), new(any))
	if err != nil || !bytes.Contains([]byte(read("a.svg")), []byte("&lt;b&gt;&amp;")) {
		t.Errorf("the run's name is not text in the SVG: %v", err)
	}
}

func TestOptionsAndSampledIDsReachTheLearner(t *testing.T) {
	withScriptedWorker(t)
	write(t, "run.yaml", "lr: 1e-3\nlora_rank: 4\ngen: 2\nreward: [accuracy=2]\nseed: 9\nepochs: 1")
	out := rltool(t, 0, "train --config run.yaml --gen 7 --batch 3 --limit 3 "+
		"--model learns --data sevens.jsonl --out r --json")
	has(t, decode(t, out.stdout), map[string]any{
		"data": "sevens.jsonl", "steps": 1, "after": 1, "broken": 0, "tool_use": 0,
	})
	has(t, decode(t, read("r/adapter/adapter_config.json")), map[string]any{"lora_rank": 4, "lora_alpha": 8, "seed": 9})

	batch := lastUpdates(t, "r")[0]
	if batch.LearningRate != 0.001 || batch.SampledTokens != 3*7*2 || len(batch.Rows) == 0 {
		t.Fatalf("got %+v", batch)
	}
	for _, row := range batch.Rows {
		// Encoding "#### 7" again would give six ids, not the one that was sampled.
		reply := slices.Index(row.Trained, true)
		id := row.Tokens[reply]
		if len(row.Tokens) != reply+2 || id != 7000 && id != 8000 || (id == 7000) != (row.Advantages[reply] > 0) {
			t.Errorf("got %+v", row)
		}
	}
}

func TestTiedGroupsMakeNoUpdate(t *testing.T) {
	withScriptedWorker(t)
	report := rltool(t, 0, "train --model never-right --reward format:8 --data sevens.jsonl --steps 2 --out r").stdout
	contains(t, report, "No clear difference", "Nothing was learned")
	if _, err := os.Stat("r/checkpoints"); err == nil {
		t.Error("an update was made")
	}
}

func TestOnlyTheLastCheckpointsAreKept(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--steps 3 --out r")
	rltool(t, 0, "train --resume r --steps 5")
	kept := testkit.Must(filepath.Glob("r/checkpoints/*"))
	if len(kept) != 3 || filepath.Base(kept[2]) != "step-000005" {
		t.Errorf("kept %v", kept)
	}
}
