package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

func TestAFaultThatWouldDrawABelievableCurveStopsTheRun(t *testing.T) {
	withScriptedWorker(t)
	for model, wanted := range map[string][]string{
		"never-right": {
			"no episode earned any reward", "32 of 32 episodes gave a wrong answer", "assistant  #### 8",
		},
		"rambles": {
			"Warning: 50% of the episodes are cut off", "100% of the last three steps", "--max-tokens 1024",
		},
		"ignores-adapter": {"the server ignores the new adapter"},
		"far-apart":       {"logprobs differ by 2.00"},
		"never-finite":    {"3 updates in a row", "--precision fp32"},
		"always-dies": {
			"the worker ended (exit status 3)", "RuntimeError: the scripted fault", "Starting again after step 0",
		},
	} {
		line := "train --data sevens.jsonl --steps 6 --no-validate --model " + model + " --out " + model
		contains(t, rltool(t, exitFailed, line).stderr, wanted...)
		has(t, decode(t, read(model+"/state.json")), map[string]any{"status": "failed"})
	}
	if starts := strings.Count(read("always-dies/worker.log"), "pid"); starts != 4 {
		t.Errorf("the worker was started %d times", starts)
	}
	rltool(t, exitFailed, "train --data sevens.jsonl --steps 1 --model ignores-adapter")
}

func TestAWorkerThatCannotLoadLeavesTheFolderFree(t *testing.T) {
	withScriptedWorker(t)
	said := rltool(t, exitFailed, "train --data sevens.jsonl --out r --model dies-loading").stderr
	contains(t, said, "exit status 3", "the scripted fault")
	said = rltool(t, exitFailed, "train --data sevens.jsonl --out r --model ignores-options").stderr
	contains(t, said, "LoRARank:16", "LoRARank:8")
	rltool(t, 0, guessing+"--steps 1 --out r")
}

func TestALostWorkerIsRestartedFromTheLastCheckpoint(t *testing.T) {
	withScriptedWorker(t)
	rltool(t, 0, guessing+"--steps 6 --out whole")
	said := rltool(t, 0, guessing+"--steps 6 --out died --model dies-updating").stderr
	contains(t, said, "exit status 3", "Starting again after step 5")
	said = rltool(t, 0, guessing+"--steps 2 --out stalled --model stalls --timeout 100ms").stderr
	contains(t, said, "no progress for 100ms", "again after step 1")
	digest := func(dir string) any { return decode(t, read(dir+"/adapter/adapter_config.json"))["digest"] }
	if digest("died") != digest("whole") {
		t.Error("the restarts changed what was learned")
	}
}

func TestAStepThatIsNotFiniteIsNeitherSavedNorServed(t *testing.T) {
	withScriptedWorker(t)
	said := rltool(t, 0, guessing+"--steps 3 --out r --model not-finite").stderr
	contains(t, said, "skipped, because its gradient is not finite")
	has(t, metricsOf(t, "r")[1], map[string]any{"skipped": 1, "loss": nil})
	kept := testkit.Must(filepath.Glob("r/checkpoints/*"))
	if len(kept) != 2 || filepath.Base(kept[1]) != "step-000003" {
		t.Errorf("kept %v", kept)
	}
	has(t, decode(t, read("r/state.json")), map[string]any{"policy_version": 2})
}

func TestAFullDiskStopsTheRunSoThatItCanGoOn(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	withScriptedWorker(t)
	said := rltool(t, exitFailed, guessing+"--steps 2 --out r --model fills-disk").stderr
	contains(t, said, "the disk is full", "up to step 1 is saved")
	if err := os.Rename("r/metrics.jsonl.aside", "r/metrics.jsonl"); err != nil {
		t.Fatal(err)
	}
	if rltool(t, 0, "train --resume r"); len(metricsOf(t, "r")) != 2 {
		t.Errorf("logged %v", metricsOf(t, "r"))
	}
}

func TestACollapseStopsTheRunAtItsBestCheckpoint(t *testing.T) {
	withScriptedWorker(t)
	writeSevens(t, 250)
	const train = "train --model peaks --data sevens.jsonl --steps 30 --validate-every 2 "
	out := rltool(t, 0, train+"--out r")
	contains(t, out.stdout, "The model improved", "0.0% -> 100.0%",
		"stopped at step 6", "the result is checkpoints/step-000002")
	has(t, decode(t, read("r/adapter/adapter_config.json")), map[string]any{"updates": 2})
	has(t, decode(t, rltool(t, 0, "eval r --json").stdout), map[string]any{"accuracy": 1})
	if kept := testkit.Must(filepath.Glob("r/checkpoints/*")); len(kept) != 4 {
		t.Errorf("kept %v, want the best and the last three", kept)
	}
	stopped := filesOf(t, "r")
	rltool(t, exitUsage, "train --resume r --steps 40 --python ./absent")
	sameFiles(t, filesOf(t, "r"), stopped)
	has(t, decode(t, rltool(t, 0, "train --resume r --steps 6 --json").stdout), map[string]any{"steps": 6, "after": 1})
	resumed := decode(t, rltool(t, 0, "train --resume r --steps 40 --json").stdout)
	has(t, resumed, map[string]any{"steps": 10, "after": 1})
	has(t, decode(t, rltool(t, 0, train+"--no-validate --json").stdout), map[string]any{"steps": 30, "after": 0})
}
