package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/rollout/server"
)

// An engine is a server that rltool can start.
type engine struct {
	program, installHint string
	// required returns the settings without which the server cannot train, whoever starts it.
	required func(f *Fleet) (env, args []string)
	// tuning returns the settings that rltool adds when it starts the server itself.
	tuning func(f *Fleet, key string) (env, args []string)
}

var engines = map[string]engine{
	string(server.VLLM): {
		program:     "vllm",
		installHint: "install one that suits this machine, with: uv tool install vllm",
		required:    vllmRequired,
		tuning:      vllmTuning,
	},
	string(server.SGLang): {
		program:     "sglang",
		installHint: "install it in an environment of its own, with: uv tool install sglang",
		required:    sglangRequired,
		tuning:      sglangTuning,
	},
	string(server.Llama): {
		program:     "llama-server",
		installHint: "conda-forge and Homebrew have it as llama.cpp",
		required:    llamaRequired,
		tuning:      llamaTuning,
	},
}

func sglangRequired(f *Fleet) (env, args []string) {
	args = toArgs(
		"serve", "--model-path", f.worker.Model,
		"--enable-lora",
		"--max-lora-rank", f.config.Rank,
		"--lora-target-modules", "all",
		"--max-loras-per-batch", f.config.maxLoadedVersions(),
	)
	// The placeholder is for the advice to the user. sglangTuning overrides it with a real key.
	env = []string{"SGLANG_ADMIN_API_KEY=$SERVER_KEY"}
	if f.config.distribution() != grpo.Unchanged {
		env = append(env, "SGLANG_RETURN_ORIGINAL_LOGPROB=0")
	}
	return env, args
}

func sglangTuning(f *Fleet, key string) (env, args []string) {
	args = append(f.modelFlags(), toArgs("--api-key", key, "--context-length", f.contextLength(engineContext))...)
	if share := f.worker.Share; share != nil {
		args = append(args, "--mem-fraction-static", fmt.Sprintf("%.3f", share.Fraction()))
	}
	return []string{"SGLANG_ADMIN_API_KEY=" + key}, args
}

func llamaRequired(f *Fleet) (env, args []string) {
	args = toArgs("--models-preset", "rltool.ini", "--no-models-autoload", "--models-max", f.config.maxLoadedVersions())
	return nil, args
}

func llamaTuning(f *Fleet, key string) (env, args []string) {
	parallel := 32
	if f.worker.Device == "cpu" {
		parallel = 8 // parallel requests do not share their prompt, and a CPU gains little from more
		args = toArgs("--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32", "--poll", 0)
	}
	args = append(args, toArgs(
		"--parallel", parallel,
		"--ctx-size", parallel*f.contextLength(2048),
		"--cache-ram", 0,
		"--no-warmup",
		"--offline",
	)...)
	env = []string{
		"LLAMA_API_KEY=" + key,
		"LLAMA_CACHE=" + f.scratch,
		"OMP_WAIT_POLICY=passive", // threads that spin while idle would starve the learner
	}
	return env, args
}

// toArgs formats each value as one argument of a command.
func toArgs(values ...any) (args []string) {
	for _, value := range values {
		args = append(args, fmt.Sprint(value))
	}
	return args
}

// modelFlags makes vLLM or SGLang load the same model as the worker has.
func (f *Fleet) modelFlags() (args []string) {
	if f.worker.Revision != "" && !f.servesFolder() {
		args = append(args, "--revision", f.worker.Revision)
	}
	if f.worker.TrustRemoteCode {
		args = append(args, "--trust-remote-code")
	}
	return args
}

// An engine keeps a few of the tokens that its memory holds for itself.
const spareKVTokens = 256

// contextLength is the longest conversation to serve, in tokens. It is often below the model's own limit, which
// may take more memory than there is.
func (f *Fleet) contextLength(usual int) int {
	wanted := max(usual, 4*f.config.MaxTokens)
	if share := f.worker.Share; share != nil {
		// A power of two, because vLLM compiles again for each length, and free memory differs from day to day.
		wanted = min(wanted, 1<<(bits.Len(uint(share.KVTokens-spareKVTokens))-1))
	}
	return min(wanted, cmp.Or(f.worker.Context, wanted))
}

// launchAdvice says how to start a server so that it can train. With no dialect it covers every engine.
func (f *Fleet) launchAdvice(dialect server.Dialect) string {
	text := "Give --server llama, vllm or sglang, and rltool starts one. " +
		"Or start it yourself, on a machine that sees " + filepath.Dir(f.scratch) + ":"
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		if dialect == "" || dialect == server.Dialect(name) {
			env, args := engines[name].required(f)
			commandLine := append(env, engines[name].program, shellquote.Join(args...))
			text += "\n  " + strings.Join(commandLine, " ")
		}
	}
	if dialect == "" || dialect == server.Llama {
		preset := strings.TrimSpace(f.llamaPreset("/models/base.gguf", "/models"))
		text += "\nwhere rltool.ini has the model as GGUF, and whole paths:\n" + preset
	}
	return text
}
