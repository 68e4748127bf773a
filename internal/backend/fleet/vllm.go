package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/base/python"
	"github.com/rltool/rltool/rollout/server"
)

// vllmSequences is how many replies a vLLM that rltool starts decodes at once.
const vllmSequences = 512

// A pass of up to so many tokens is one CUDA graph. Its cost is then the GPU's, and not Python's, which for a small
// model is many times more. vLLM's own list has 51 sizes, which are captured at every start, and stops short of
// the passes in which prompts join the running replies.
const (
	vllmTokensAPass = 2048
	vllmGraphs      = `{"cudagraph_capture_sizes": [4, 16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048]}`
)

// vllmQuantisations are vLLM's nearest to the learner's. It cannot make bitsandbytes' 8 bits from a model's weights.
var vllmQuantisations = map[string]string{"4bit": "bitsandbytes", "8bit": "fp8"}

// usesVLLMOnPath is true for --server vllm, if the user has one there and names no other.
func (c Config) usesVLLMOnPath() bool {
	_, err := exec.LookPath("vllm")
	return err == nil && !c.ByDefault && os.Getenv(python.VLLMVariable) == ""
}

// findVLLM returns the program, and any flags that it needs. It may first have to build an environment.
func (f *Fleet) findVLLM(ctx context.Context) ([]string, error) {
	if f.config.usesVLLMOnPath() {
		return []string{"vllm"}, nil
	}
	program, flags, err := python.VLLM(ctx, func(status string) { f.show.Printf("%s", status) })
	return append([]string{program}, flags...), err
}

func vllmRequired(f *Fleet) (env, args []string) {
	// vLLM takes only certain ranks. Those below the default share its compiled graphs.
	ranks := []int{16, 32, 64, 128, 256, 320, 512}
	i, _ := slices.BinarySearch(ranks, f.config.Rank)
	maxRank := ranks[min(i, len(ranks)-1)]
	model := f.worker.Model
	if f.servesFolder() {
		model = f.worker.Folder
	}
	args = toArgs(
		"serve", model,
		"--enable-lora",
		"--max-lora-rank", maxRank,
		"--max-loras", f.config.maxLoadedVersions(),
	)
	if f.config.distribution() != grpo.Unchanged {
		args = append(args, "--logprobs-mode", "processed_logprobs")
	}
	return []string{"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1"}, args
}

// StartsVLLM reports whether the server is a vLLM that rltool starts.
func (c Config) StartsVLLM() bool { return c.Server == string(server.VLLM) }

// servesFolder is true if vLLM is given the very files of the learner, so that it need not ask the Hub.
func (f *Fleet) servesFolder() bool { return f.config.StartsVLLM() && f.worker.IsHere() }

// vllmTuning must give the same flags and variables at each start, apart from amounts of memory.
// Nearly all of them are part of the name under which vLLM keeps its compiled graphs.
func vllmTuning(f *Fleet, _ string) (env, args []string) {
	env = []string{
		"VLLM_NO_USAGE_STATS=1",
		"VLLM_USE_FLASHINFER_SAMPLER=0", // which needs CUDA's compiler
	}
	args = append(f.modelFlags(), toArgs(
		"--generation-config", "vllm",
		"--max-model-len", f.contextLength(engineContext),
		"--max-num-seqs", vllmSequences,
		"--max-num-batched-tokens", vllmTokensAPass,
		"--compilation-config", vllmGraphs,
		"--disable-uvicorn-access-log",
		"--disable-log-stats",
	)...)
	if dtype := map[string]string{"bf16": "bfloat16", "fp16": "float16"}[f.worker.Precision]; dtype != "" {
		args = append(args, "--dtype", dtype)
	}
	if quantisation := vllmQuantisations[f.worker.Quant]; quantisation != "" {
		args = append(args, "--quantization", quantisation)
	}
	// The size of the cache would silently win over a user's own fraction.
	if share := f.worker.Share; share != nil && !strings.Contains(f.config.Args, "utilization") {
		fraction := fmt.Sprintf("%.3f", share.Fraction()*freeAtStart)
		args = append(args, toArgs("--kv-cache-memory-bytes", share.KVBytes, "--gpu-memory-utilization", fraction)...)
	}
	if f.worker.TakesTurns() {
		env = append(env, "VLLM_SERVER_DEV_MODE=1") // for the routes that put it to sleep and wake it
		args = append(args, "--enable-sleep-mode")
	}
	return env, args
}

// Given the size of its cache, vLLM only checks that its fraction is free. By then it has taken some for CUDA itself.
const freeAtStart = 0.75
