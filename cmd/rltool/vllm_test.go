//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/internal/testkit"
)

var realVLLM = flag.Bool("vllm", false, "also run the tests that install the locked vLLM, which takes 6.5 GB")

// A vllmJob is what a run has sent to the double.
type vllmJob struct {
	Args     []string                   `json:"args"`
	Env      map[string]string          `json:"env"`
	Requests map[string]json.RawMessage `json:"requests"`
	Adapter  string                     `json:"adapter"`
}

// recordVLLMJob trains on a scripted card. The model's folder takes the place of the scripted one.
func recordVLLMJob(t *testing.T, card, flags, model string) vllmJob {
	withScriptedCard(t, card)
	rltool(t, 0, onCard+flags)
	words := func(pattern string) (found []string) {
		for _, quoted := range regexp.MustCompile(`"(\\.|[^"\\])*"`).FindAllString(recorded(pattern)[0], -1) {
			found = append(found, testkit.Must(strconv.Unquote(quoted)))
		}
		return found
	}
	job := vllmJob{Env: map[string]string{}, Requests: map[string]json.RawMessage{}}
	job.Args = append([]string{model}, words(`engine started as .*`)[3:]...)
	for _, variable := range words(`engine has .*`) {
		name, value, _ := strings.Cut(variable, "=")
		job.Env[name] = value
	}
	for _, line := range recorded(`engine was asked .*`) {
		route, body, _ := strings.Cut(strings.TrimPrefix(line, "engine was asked "), " ")
		job.Requests[route] = json.RawMessage(body)
	}
	return job
}

func TestTheLockedVLLMTakesWhatRLToolSends(t *testing.T) {
	if !*realVLLM {
		t.Skip("give -vllm")
	}
	program, _, err := python.VLLM(t.Context(), func(status string) { t.Log(status) })
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(testkit.Root(), "scripts", "tests", "vllm_contract.py")
	ask := func(job vllmJob) map[string]any {
		cmd := exec.Command(filepath.Join(filepath.Dir(program), "python"), script)
		cmd.Stdin = bytes.NewReader(testkit.Must(json.Marshal(job)))
		cmd.Stderr = os.Stderr
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("vLLM refused %v: %v", job.Args, err)
		}
		found := decode(t, string(printed))
		has(t, found, map[string]any{"unknown_fields": "[]", "returns_ids": true, "logprobs": 0, "neutral": true})
		has(t, found, map[string]any{"hybrid": false})
		for route := range job.Requests {
			if !slices.Contains(found["routes"].([]any), any(route)) {
				t.Errorf("vLLM has no %s", route)
			}
		}
		return found
	}

	// A real adapter of the default model, and that model's files.
	interpreter := testkit.NeedPython(t)
	inProject(t)
	rltool(t, 0, "train --data wordmath --algo sft --steps 1 --batch 1 --no-eval --device cpu --out real")
	adapter := testkit.Must(filepath.Abs("real/adapter"))
	const fetch = "from rltool_worker.model.download import fetch; print(fetch(%q, print, weights=False))"
	find := exec.Command(interpreter, "-c", fmt.Sprintf(fetch, storedOptions(t, "real")["model"]))
	find.Dir = filepath.Join(testkit.Root(), "scripts")
	model := strings.TrimSpace(string(testkit.Must(find.Output())))

	job := recordVLLMJob(t, "roomy", "", model)
	job.Adapter = adapter
	first := ask(job)
	has(t, first, map[string]any{"adapter_layers": 168, "placed_layers": 168})

	again := recordVLLMJob(t, "roomy", "--batch 8 --seed 1", model)
	again.Args = append(again.Args, "--kv-cache-memory-bytes", "4000000000", "--gpu-memory-utilization", "0.2")
	has(t, ask(again), map[string]any{"compile_key": first["compile_key"]})
	again.Env["VLLM_API_KEY"] = "new"
	if fmt.Sprint(ask(again)["compile_key"]) == fmt.Sprint(first["compile_key"]) {
		t.Error("the key of the compiled graphs is not the one that was compared")
	}

	tempered := ask(recordVLLMJob(t, "roomy", "--temperature 0.7", model))
	has(t, tempered, map[string]any{"logprobs_mode": "processed_logprobs", "compile_key": first["compile_key"]})

	ask(recordVLLMJob(t, "tight", "--quant 4bit", model))
	ask(recordVLLMJob(t, "roomy", "--quant 8bit --lora-rank 24", model))
}

func TestTheGPUScriptRunsToItsEndOnDoubles(t *testing.T) {
	if !*slow {
		t.Skip("give -slow")
	}
	interpreter := testkit.NeedPython(t)
	inProject(t)
	makeTinyModel(t, "granitemoehybrid")
	here := testkit.Must(os.Getwd())
	scripts := filepath.Join(testkit.Root(), "scripts")
	const double = "#!/bin/sh\nPYTHONPATH=%[1]s exec %[2]s %[1]s/tests/vllm_double.py \"$@\""
	if err := os.WriteFile("vllm", fmt.Appendf(nil, double, scripts, interpreter), 0o755); err != nil {
		t.Fatal(err)
	}
	write(t, "any.py", "def reward(completions, **_):\n    return [sum(map(ord, str(c))) % 7 for c in completions]\n")
	flags := fmt.Sprintf("--model %[1]s/tiny --data %[1]s/sevens.jsonl --reward py:%[1]s/any.py:reward "+
		"--max-tokens 8 --server vllm --device cpu", here)
	cmd := exec.Command(filepath.Join(scripts, "test-gpu"), "--train", flags)
	cmd.Env = append(os.Environ(), "RLTOOL_VLLM="+here+"/vllm", "VLLM_CACHE_ROOT="+here, "TMPDIR="+here)
	printed, _ := cmd.Output()
	lines := strings.Split(strings.TrimSpace(string(printed)), "\n")
	result := decode(t, lines[len(lines)-1])

	// The rest needs a card, or the real vLLM in TRL's process.
	passes := []string{"default_resume_export", "quant", "sft_then_kl", "builtin", "8x4-without-vllm"}
	ran := 0
	for _, part := range []string{"checks", "workloads"} {
		for name, found := range result[part].(map[string]any) {
			ran++
			if found.(map[string]any)["ok"] != slices.Contains(passes, name) {
				t.Errorf("%s gave %v", name, found)
			}
		}
	}
	if ran != 12 || result["ok"] != false || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v:\n%s", cmd.ProcessState, printed)
	}
}
