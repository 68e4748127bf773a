package main

import (
	"os"
	"testing"
)

// The file has too few rows for validation, and no run here is long enough for any.
const shortRun = "train --data sevens.jsonl --reward accuracy --batch 16 --json "

func TestACollapsingRunStopsAndGoesBackToItsPeak(t *testing.T) {
	withScriptedWorker(t)
	run := rltool(t, 0, shortRun+"--model collapses --steps 12 --save-total-limit 1 --out r")
	has(t, decode(t, run.stdout), map[string]any{"steps": 4, "after": 1})
	contains(t, run.stderr, "training problems at step 2", "training had collapsed by step 4")
	has(t, decode(t, read("r/adapter/adapter_config.json")), map[string]any{"updates": 2})
}

func TestARunThatOnlyDidHarmHasNoAdapter(t *testing.T) {
	withScriptedWorker(t)
	// No training episode is of the only update of a run of one step.
	for dir, steps := range map[string]string{"long": "12", "short": "1"} {
		run := rltool(t, 0, shortRun+"--model is-ruined --steps "+steps+" --out "+dir)
		has(t, decode(t, run.stdout), map[string]any{"before": 1, "after": 1})
		contains(t, run.stdout, "the run has no adapter")
		if _, err := os.Stat(dir + "/adapter"); err == nil {
			t.Errorf("the %s run hands back its ruined adapter", dir)
		}
		refusal := rltool(t, 2, "export "+dir+" --format adapter --out exported")
		contains(t, refusal.stderr, "only made its model worse")
	}
	_ = os.CopyFS("runs/long", os.DirFS("long"))
	contains(t, rltool(t, 0, "runs").stdout, "no adapter")
	scored := rltool(t, 0, "eval short@1 --json")
	has(t, decode(t, scored.stdout), map[string]any{"accuracy": 0})
}

func TestAFallThatValidationDoesNotConfirmStopsNothing(t *testing.T) {
	withScriptedWorker(t)
	run := rltool(t, 0, shortRun+"--model slumps --steps 6 --out r")
	contains(t, run.stderr, "The training reward has fallen sharply")
	has(t, decode(t, run.stdout), map[string]any{"steps": 6, "notices": nil})
}

func TestNoValidateKeepsACollapsedRunAndSaysSo(t *testing.T) {
	withScriptedWorker(t)
	run := rltool(t, 0, shortRun+"--model collapses --steps 6 --no-validate --out r")
	has(t, decode(t, run.stdout), map[string]any{"steps": 6, "after": 0})
	contains(t, run.stdout, "had fallen sharply by step 4")
}
