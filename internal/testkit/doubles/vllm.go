package doubles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/pflag"
)

type vllm struct {
	*Engine
	defaults completion
	noCache  bool
	asleep   atomic.Bool
}

// VLLM returns the server that "vllm args..." would start under env, a list of NAME=VALUE.
// It follows release 0.35.0, except that its prefix cache knows an adapter by name alone,
// as that of earlier releases did. The model's generation_config.json is not neutral.
func VLLM(args, env []string, brain Brain) (*Engine, error) {
	e := newEngine(brain)
	v := &vllm{Engine: e, defaults: neutralCompletion()}
	c := newCommand(e, "0.0.0.0", 8000)
	c.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	c.IntVar(&e.context, "max-model-len", 4096, "")
	c.IntVar(&e.maxRank, "max-lora-rank", 16, "")
	c.choices["max-lora-rank"] = strings.Fields("1 8 16 32 64 128 256 320 512")
	c.BoolVar(&v.noCache, "no-enable-prefix-caching", false, "")
	perBatch := c.Int("max-loras", 1, "")
	onCPU := c.Int("max-cpu-loras", 0, "")
	memory := c.Float64("gpu-memory-utilization", 0.92, "")
	generation := c.String("generation-config", "auto", "")
	sleeps := c.Bool("enable-sleep-mode", false, "")
	c.StringVar(&e.Socket, "uds", "", "")
	c.Int("seed", 0, "")
	c.Int("kv-cache-memory-bytes", 0, "")
	c.Int("max-num-batched-tokens", 0, "")
	c.stringFlags("compilation-config", "quantization")
	c.Int("max-num-seqs", 0, "")
	c.choice("logprobs-mode", "raw_logprobs", "processed_logprobs", "raw_logits", "processed_logits")
	c.boolFlags("enable-prefix-caching", "enforce-eager", "disable-log-stats")
	c.boolFlags("enable-auto-tool-choice", "enable-log-requests", "disable-uvicorn-access-log")
	if err := c.parse(e, args); err != nil {
		return nil, err
	}
	switch {
	case *memory <= 0 || *memory > 1:
		return nil, errors.New("gpu_memory_utilization must be in (0, 1]")
	case *perBatch < 1 || c.Changed("max-cpu-loras") && *onCPU < *perBatch:
		return nil, errors.New("max_loras must be from 1 to max_cpu_loras")
	}
	if *generation != "vllm" {
		v.defaults.TopK = 20
		v.defaults.TopP = 0.8
		v.defaults.Repetition = 1.1
	}
	key := cmp.Or(c.key, getenv(env, "VLLM_API_KEY"))
	e.mux.Handle("GET /v1/models", guard(key, e.models("vllm", e.model)))
	e.mux.Handle("POST /v1/completions", guard(key, v.completions))
	if on := strings.ToLower(getenv(env, "VLLM_ALLOW_RUNTIME_LORA_UPDATING")); on == "1" || on == "true" {
		e.mux.Handle("POST /v1/load_lora_adapter", guard(key, v.load))
		e.mux.Handle("POST /v1/unload_lora_adapter", guard(key, v.unload))
	}
	if *sleeps && getenv(env, "VLLM_SERVER_DEV_MODE") == "1" { // no key guards these
		e.mux.HandleFunc("POST /sleep", func(http.ResponseWriter, *http.Request) { v.asleep.Store(true) })
		e.mux.HandleFunc("POST /wake_up", func(http.ResponseWriter, *http.Request) { v.asleep.Store(false) })
	}
	return e, nil
}

func vllmError(status int, kind string, param any, format string, args ...any) reply {
	detail := object{"message": fmt.Sprintf(format, args...), "type": kind, "param": param, "code": status}
	return reply{status, object{"error": detail}}
}

// The rules are from sampling_params.py, renderers/params.py and entrypoints/openai/completion.
func (v *vllm) completions(r *http.Request) reply {
	const bad = "BadRequestError"
	c := v.defaults
	if err := decode(r, &c); err != nil {
		return vllmError(400, "Bad Request", nil, "1 validation error: %v", err)
	}
	c.Model = cmp.Or(c.Model, v.name)
	dir, known := v.folder(c.Model)
	room := v.context - len(c.Prompt)
	switch {
	case v.asleep.Load():
		return vllmError(400, bad, nil, "this double is asleep, where vLLM would leave the request waiting")
	case !known:
		return vllmError(404, "NotFoundError", "model", "The model `%s` does not exist.", c.Model)
	case c.fault() != "":
		return vllmError(400, bad, nil, "%s", c.fault())
	case c.MaxTokens > v.context:
		return vllmError(400, bad, "max_tokens",
			"max_tokens=%d cannot be greater than max_model_len=%d.", c.MaxTokens, v.context)
	case room < 0:
		return vllmError(400, bad, "input_tokens",
			"This model's maximum context length is %d tokens. However, your prompt contains %d input tokens.",
			v.context, len(c.Prompt))
	case min(c.MaxTokens, room) < 1: // so a prompt that exactly fills the context is not called an overflow
		return vllmError(400, bad, "max_tokens", "max_tokens must be at least 1, got %d.", min(c.MaxTokens, room))
	case c.Temperature > 2:
		return vllmError(400, bad, "temperature", "temperature must be in [0, 2], got %v.", c.Temperature)
	case c.TopK < -1:
		return vllmError(400, bad, nil, "top_k must be 0 (disable), or at least 1, got %d.", c.TopK)
	case len(c.Stop) > 4 || slices.Contains(c.Stop, ""):
		return vllmError(400, bad, "stop", "stop should have at most 4 items, none of them empty")
	}
	c.MaxTokens = min(c.MaxTokens, room)
	if c.Seed != nil && *c.Seed == -1 {
		c.Seed = nil
	}
	return v.complete(r.Context(), c, dir)
}

// folder returns the adapter that a request for model gets: while the
// prefix cache is on, the first that was ever loaded under that name.
func (v *vllm) folder(model string) (dir string, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch a := v.loaded[model]; {
	case a == nil:
		return "", model == v.name
	case v.noCache:
		return a.dir, true
	}
	return v.seen[model], true
}

// The rules are from entrypoints/openai/models/serving.py and lora/peft_helper.py.
func (v *vllm) load(r *http.Request) reply {
	const bad, internal = "InvalidUserInput", "InternalServerError"
	var req adapterRequest
	if err := decode(r, &req); err != nil {
		return vllmError(400, "Bad Request", nil, "1 validation error: %v", err)
	}
	config, err := readAdapter(req.Path)
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case req.Name == "" || req.Path == "":
		return vllmError(400, bad, nil, "Both 'lora_name' and 'lora_path' must be provided.")
	case req.Name == v.name:
		return vllmError(400, bad, nil, "The lora adapter '%s' conflicts with a served base model.", req.Name)
	case v.loaded[req.Name] != nil && !req.InPlace:
		return vllmError(400, bad, nil, "The lora adapter '%s' has already been loaded.", req.Name)
	case !v.lora:
		return vllmError(500, internal, nil, "LoRA is not enabled. Use --enable-lora to enable LoRA.")
	case errors.Is(err, fs.ErrNotExist):
		return vllmError(404, "NotFoundError", nil,
			"Loading lora %s failed: No adapter found for %s", req.Name, req.Path)
	case err != nil:
		return vllmError(500, internal, nil, "%v", err)
	case config.DoRA:
		return vllmError(500, internal, nil, "vLLM does not yet support DoRA.")
	case config.Rank > v.maxRank:
		return vllmError(500, internal, nil, "LoRA rank %d is greater than max_lora_rank %d.", config.Rank, v.maxRank)
	}
	v.loaded[req.Name] = &adapter{dir: req.Path}
	v.seen[req.Name] = cmp.Or(v.seen[req.Name], req.Path)
	return reply{200, fmt.Sprintf("Success: LoRA adapter '%s' added successfully.", req.Name)}
}

func (v *vllm) unload(r *http.Request) reply {
	var req adapterRequest
	if err := decode(r, &req); err != nil || req.Name == "" {
		return vllmError(400, "InvalidUserInput", nil, "'lora_name' needs to be provided, as JSON.")
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.loaded[req.Name] == nil {
		return vllmError(404, "NotFoundError", nil, "The lora adapter '%s' cannot be found.", req.Name)
	}
	delete(v.loaded, req.Name)
	return reply{200, fmt.Sprintf("Success: LoRA adapter '%s' removed successfully.", req.Name)}
}
