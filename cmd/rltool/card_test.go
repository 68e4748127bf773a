//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/doubles"
)

// withNvidiaSmi makes that program print a line.
func withNvidiaSmi(t *testing.T, line string) {
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "nvidia-smi"), []byte("#!/bin/sh\necho '"+line+"'"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// withScriptedCard gives the scripted worker a GPU, with a double in the locked vLLM's place.
// The file "record" gets all that the two are asked.
func withScriptedCard(t *testing.T, card string) {
	withScriptedWorker(t)
	withNvidiaSmi(t, "580.95.05, 9.0")
	testkit.EnginesOnPath(t)
	t.Setenv("RLTOOL_VLLM", testkit.Must(exec.LookPath("vllm")))
	t.Setenv("SCRIPTED_CARD", card)
	t.Setenv("SCRIPTED_RECORD", testkit.Must(filepath.Abs("record")))
}

func recorded(pattern string) []string {
	return regexp.MustCompile(pattern).FindAllString(read("record"), -1)
}

func storedOptions(t *testing.T, dir string) map[string]any {
	return decode(t, read(dir+"/run.json"))["options"].(map[string]any)
}

const onCard = "train --data sevens.jsonl --steps 4 --out r "

func TestOnACardABareRunSamplesOnVLLMWithDefaultsThatSuitIt(t *testing.T) {
	withScriptedCard(t, "roomy")
	contains(t, rltool(t, 0, onCard).stderr, "(cuda, bf16, sampling on vllm): 4 grpo steps of 32 problems x 4")
	has(t, decode(t, read("r/run.json")), map[string]any{"engine": "vllm"})
	has(t, storedOptions(t, "r"), map[string]any{"server": "", "batch": 32, "staleness": 2, "in_order": true})
	started := recorded(`engine started as .*`)
	contains(t, started[0], `"/models/ibm-granite/granite-4.0-350m"`, `"--kv-cache-memory-bytes" "5000000000"`,
		`"--max-model-len" "8192"`, `"--max-loras" "7"`)
	contains(t, read("r/worker.log"), "0.000 a token from the learner's under a trial adapter")
	if recorded(`worker was asked /v1/completions`) != nil {
		t.Error("the built-in server sampled")
	}
	socket := regexp.MustCompile(`"--uds" "(.*?)"`).FindStringSubmatch(started[0])[1]
	if _, err := os.Stat(filepath.Dir(socket)); err == nil {
		t.Errorf("%s is left", socket)
	}

	contains(t, rltool(t, 0, "eval r").stderr, "Starting vllm")
	for _, spared := range []string{"ask Q1", "eval r --server builtin", onCard + "--out s --algo sft --no-eval"} {
		if said := rltool(t, 0, spared).stderr; strings.Contains(strings.ToLower(said), "vllm") {
			t.Errorf("%s said:\n%s", spared, said)
		}
	}
}

func TestOnACardTheUsersOwnChoicesStand(t *testing.T) {
	withScriptedCard(t, "roomy")
	for flags, wanted := range map[string]map[string]any{
		"--batch 8":                        {"batch": 8, "staleness": 4},
		"--staleness 0":                    {"batch": 32, "staleness": 0},
		"--staleness 1 --in-order=false":   {"staleness": 1, "in_order": false},
		"--server builtin":                 {"batch": 32, "staleness": 0},
		"--algo gspo":                      {"staleness": 0},
		"--algo rft":                       {"staleness": 0},
		"--algo sft,grpo --sft-steps 1":    {"sft_batch": 16, "batch": 32},
		"--limit 20 --no-validate --gen 2": {"batch": 20},
	} {
		dir := filepath.Join(t.TempDir(), "r")
		rltool(t, 0, onCard+flags, "--out", dir)
		has(t, storedOptions(t, dir), wanted)
	}
}

func TestASecondStartOfVLLMDiffersOnlyInItsSocket(t *testing.T) {
	withScriptedCard(t, "roomy")
	rltool(t, 0, onCard+"--quant 4bit")
	rltool(t, 0, "train --resume r --steps 5")
	starts := recorded(`engine started as .* "--uds"`)
	variables := recorded(`engine has .*`)
	if len(starts) != 2 || starts[0] != starts[1] || variables[0] != variables[1] {
		t.Errorf("it would compile again: %q, %q", starts, variables)
	}
	contains(t, starts[0], `"--quantization" "bitsandbytes"`)
	contains(t, variables[0], "VLLM_NO_USAGE_STATS=1")
}

func TestWhereVLLMCannotBeUsedTheRunSaysWhyAndGoesOn(t *testing.T) {
	for cause, arrange := range map[string]func(*testing.T) (flags string){
		"ended with ValueError: no such architecture": func(t *testing.T) string {
			write(t, "broken", "")
			return ""
		},
		"does not apply the whole adapter": func(t *testing.T) string {
			write(t, "deaf", "")
			return ""
		},
		"does not hold it beside the learner": func(t *testing.T) string {
			t.Setenv("SCRIPTED_CARD", "full")
			return ""
		},
		"driver 580 or later, and this is 550": func(t *testing.T) string {
			t.Setenv("RLTOOL_VLLM", "")
			withNvidiaSmi(t, "550.54.15, 8.6")
			return ""
		},
		"needs a card with bf16": func(t *testing.T) string {
			t.Setenv("RLTOOL_VLLM", "")
			withNvidiaSmi(t, "580.95.05, 7.5")
			return ""
		},
		"RLTOOL_VLLM must name": func(t *testing.T) string {
			t.Setenv("RLTOOL_VLLM", "absent")
			return ""
		},
		"no adapter in fp32": func(*testing.T) string { return "--precision fp32" },
	} {
		t.Run(cause, func(t *testing.T) {
			withScriptedCard(t, "roomy")
			said := rltool(t, 0, onCard+arrange(t)).stderr
			contains(t, said, "vLLM is not used: ", cause, "slower", "(cuda, bf16): 4 grpo steps of 32 problems")
			has(t, decode(t, read("r/run.json")), map[string]any{"engine": nil})
			has(t, storedOptions(t, "r"), map[string]any{"staleness": 0})
		})
	}
}

func TestAVLLMThatTheUserAskedForIsNotReplaced(t *testing.T) {
	withScriptedCard(t, "roomy")
	write(t, "deaf", "")
	contains(t, rltool(t, exitFailed, onCard+"--server vllm").stderr, "does not apply the whole adapter")
}

func TestOnATightCardVLLMSleepsWheneverTheLearnerWorks(t *testing.T) {
	withScriptedCard(t, "tight")
	contains(t, rltool(t, 0, onCard+"--algo sft,grpo --sft-steps 2").stderr, "sampling on vllm, by turns")
	has(t, storedOptions(t, "r"), map[string]any{"staleness": 0})
	events := strings.Join(recorded(`engine started|/sleep|/wake_up|/learner/(start|update|score|trial|leave)`), " ")
	const learnersTurn = `/sleep( /learner/(start|update|score|trial))+`
	const byTurns = `^/learner/start /learner/leave engine started( ` + learnersTurn + ` /learner/leave /wake_up){5,}$`
	if !regexp.MustCompile(byTurns).MatchString(events) {
		t.Errorf("the two were on the card at once: %s", events)
	}
	contains(t, events, "/learner/update /learner/update") // SFT has no need to wake it

	rltool(t, 0, onCard+"--out ahead --staleness 2")
	for _, step := range metricsOf(t, "ahead") {
		has(t, step, map[string]any{"errors": 0})
	}
}

func TestInOrderEachStepHasTheProblemsOfASynchronousRun(t *testing.T) {
	withScriptedWorker(t)
	var slowed atomic.Int64
	engine := testkit.StartEngine(t, testkit.VLLM, func(ctx context.Context, s doubles.Sample) doubles.Sampled {
		if slowed.Add(1)%40 == 10 {
			time.Sleep(200 * time.Millisecond)
		}
		return testkit.Coin(ctx, s)
	})
	problems := func(dir, flags string) (ids []string) {
		rltool(t, 0, guessing+"--steps 5 --server "+engine.URL+flags, "--out", dir)
		for i, step := range metricsOf(t, dir) {
			if dropped, _ := step["dropped_groups"].(float64); dropped > 0 {
				t.Errorf("step %d dropped %v groups", i+1, dropped)
			}
			path := fmt.Sprintf("%s/episodes/step-%06d.jsonl", dir, i+1)
			for _, r := range testkit.ReadLines[struct{ Problem struct{ ID string } }](t, path) {
				ids = append(ids, r.Problem.ID)
			}
		}
		return ids
	}
	ahead := problems("a", " --staleness 1 --in-order")
	synchronous := problems("s", "")
	if !slices.Equal(ahead, synchronous) {
		t.Errorf("trained on %v, want %v", ahead, synchronous)
	}
	has(t, metricsOf(t, "a")[4], map[string]any{"staleness": 1})
}

func TestARunThatWasKilledAsItLoadedStillGetsTheCardsDefaults(t *testing.T) {
	withScriptedCard(t, "roomy")
	// The worker is started once run.json is there, so this copy is what a kill would have left.
	worker := os.Getenv("RLTOOL_PYTHON")
	writeProgram(t, "python", `[ -d killed ] || { cp -r r killed; cp -r r chosen; }; exec `+worker+` "$@"`)
	t.Setenv("RLTOOL_PYTHON", testkit.Must(filepath.Abs("python")))
	rltool(t, 0, onCard+"--no-eval")

	rltool(t, 0, "train --resume killed")
	has(t, storedOptions(t, "killed"), map[string]any{"batch": 32, "staleness": 2, "in_order": true})
	rltool(t, 0, "train --resume killed --steps 5")
	has(t, storedOptions(t, "killed"), map[string]any{"batch": 32})
	rltool(t, 0, "train --resume chosen --batch 8")
	has(t, storedOptions(t, "chosen"), map[string]any{"batch": 8})
}
