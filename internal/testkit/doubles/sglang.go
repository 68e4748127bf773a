package doubles

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type sglang struct {
	*Engine
	targets       []string
	deterministic bool
}

// sglangModules is what "--lora-target-modules all" can cover in a dense model (srt/lora/utils.py).
// Granite's input_linear and output_linear are not among them.
var sglangModules = strings.Fields(
	"q_proj k_proj v_proj qkv_proj o_proj gate_proj up_proj gate_up_proj down_proj embed_tokens lm_head")

// SGLang returns the server that "sglang args..." would start under env, a list of NAME=VALUE.
// It follows release 1.0.1, which loads adapters only for the holder of an admin key.
func SGLang(args, env []string, brain Brain) (*Engine, error) {
	e := newEngine(brain)
	s := &sglang{Engine: e}
	c := newCommand(e, "127.0.0.1", 30000)
	c.StringVar(&e.model, "model-path", "", "")
	c.IntVar(&e.context, "context-length", 4096, "")
	c.IntVar(&e.maxRank, "max-lora-rank", 0, "")
	c.StringArrayVar(&s.targets, "lora-target-modules", nil, "")
	c.BoolVar(&s.deterministic, "enable-deterministic-inference", false, "")
	adminKey := c.String("admin-api-key", getenv(env, "SGLANG_ADMIN_API_KEY"), "")
	perBatch := c.Int("max-device-loras", 8, "")
	onCPU := c.Int("max-host-loras", 0, "")
	c.IntVar(perBatch, "max-loras-per-batch", 8, "") // the two names before 1.0
	c.IntVar(onCPU, "max-loaded-loras", 0, "")
	c.Float64("mem-fraction-static", 0, "")
	c.Int("tp-size", 1, "")
	c.Int("random-seed", 0, "")
	c.Int("max-running-requests", 0, "")
	c.choice("sampling-defaults", "model", "openai") // only chat reads it
	c.stringFlags("log-level")
	c.boolFlags("disable-radix-cache", "enable-memory-saver", "lora-strict-loading")
	if err := c.parse(e, args); err != nil {
		return nil, err
	}
	switch {
	case strings.Contains(e.name, ":"):
		return nil, errors.New("served_model_name cannot contain a colon")
	case e.lora && (e.maxRank < 1 || len(s.targets) == 0):
		return nil, errors.New("--enable-lora needs both --max-lora-rank and --lora-target-modules")
	case *perBatch < 1 || e.lora && *onCPU != 0 && *onCPU < *perBatch:
		return nil, errors.New("max_device_loras must be from 1 to max_host_loras")
	case slices.Equal(s.targets, []string{"all"}):
		s.targets = sglangModules
	}
	for _, target := range s.targets {
		if !slices.Contains(sglangModules, target) {
			return nil, fmt.Errorf("argument --lora-target-modules: invalid choice: %s", target)
		}
	}
	admin := func(next route) route { // srt/utils/auth_levels.json
		if *adminKey != "" {
			return guard(*adminKey, next)
		}
		return func(*http.Request) reply {
			const message = "This endpoint requires admin API key. Restart with --admin-api-key to enable."
			return reply{403, object{"error": message}}
		}
	}
	e.mux.Handle("GET /v1/models", guard(c.key, e.models("sglang", e.name)))
	e.mux.Handle("POST /v1/completions", guard(c.key, s.completions))
	e.mux.Handle("POST /load_lora_adapter", admin(s.update(s.load)))
	e.mux.Handle("POST /unload_lora_adapter", admin(s.update(s.unload)))
	return e, nil
}

func sglangError(format string, args ...any) reply {
	return reply{400, object{
		"object":  "error",
		"message": fmt.Sprintf(format, args...),
		"type":    "BadRequestError",
		"param":   nil,
		"code":    400,
	}}
}

// The rules are from srt/entrypoints/openai, srt/sampling and srt/managers.
func (s *sglang) completions(r *http.Request) reply {
	c := neutralCompletion()
	raw := object{}
	if err := decode(r, &c, &raw); err != nil {
		return sglangError("1 validation error: %v", err)
	}
	notNullable := strings.Fields(
		"model max_tokens temperature top_p top_k min_p repetition_penalty presence_penalty frequency_penalty")
	for _, field := range notNullable {
		if value, sent := raw[field]; sent && value == nil {
			return sglangError("1 validation error: %s cannot be null", field)
		}
	}
	const margin = 6 // of the context, which a prompt may not use
	limit := fmt.Sprintf("This model's maximum context length is %d tokens on this server.", s.context)
	switch {
	case c.fault() != "":
		return sglangError("%s", c.fault())
	case len(c.Prompt) > s.context-margin:
		return sglangError("Input length (%d tokens) exceeds the maximum allowed length (%d tokens). %s",
			len(c.Prompt), s.context-margin, limit)
	case c.MaxTokens > s.context-len(c.Prompt):
		return sglangError("Requested token count exceeds the model's maximum context length. %s", limit)
	case c.TopK < 1 && c.TopK != -1:
		return sglangError("top_k must be -1 (disable) or at least 1, got %d.", c.TopK)
	case c.MaxTokens < 0 || c.Repetition > 2:
		return sglangError("max_tokens must be at least 0, and repetition_penalty at most 2")
	}
	if s.deterministic && c.Seed == nil {
		c.Seed = new(int64(42))
	}
	// What precedes the colon is never checked, so an adapter's bare name gets the base model.
	_, suffix, _ := strings.Cut(c.Model, ":")
	name := cmp.Or(strings.TrimSpace(suffix), c.LoRAPath)
	if name == "" {
		return s.complete(r.Context(), c, "")
	}
	a, err := s.acquire(name)
	if err != nil {
		return sglangError("%v", err)
	}
	defer a.requests.Done()
	return s.complete(r.Context(), c, a.dir)
}

// acquire counts a request against an adapter. One that was unloaded is silently loaded again.
func (s *sglang) acquire(name string) (*adapter, error) {
	for {
		s.mu.Lock()
		a := s.loaded[name]
		dir := s.seen[name]
		if a != nil {
			a.requests.Add(1)
		}
		s.mu.Unlock()
		switch {
		case a != nil:
			return a, nil
		case !s.lora:
			return nil, fmt.Errorf("LoRA adapter '%s' was requested, but LoRA is not enabled", name)
		case dir == "":
			return nil, errors.New("Got LoRA adapter that has never been loaded: " + name)
		}
		if err := s.load(adapterRequest{Name: name, Path: dir}); err != nil && !errors.Is(err, errLoaded) {
			return nil, fmt.Errorf("%s %s: %w", "Failed to implicitly load LoRA adapter", name, err)
		}
	}
}

// update serves a load or an unload, whose reply has a shape of its own.
func (s *sglang) update(apply func(adapterRequest) error) route {
	return func(r *http.Request) reply {
		var req adapterRequest
		if err := decode(r, &req); err != nil || req.Name == "" {
			return sglangError("1 validation error: the body must be JSON with a lora_name")
		}
		err := errors.New("LoRA is not enabled. Please set `--enable-lora`")
		if s.lora {
			err = apply(req)
		}
		if err != nil {
			return reply{400, object{"success": false, "error_message": err.Error(), "loaded_adapters": nil}}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		dirs := object{}
		for name, a := range s.loaded {
			dirs[name] = a.dir
		}
		return reply{200, object{"success": true, "error_message": "", "loaded_adapters": dirs}}
	}
}

var errLoaded = errors.New("it is already loaded")

func (s *sglang) load(req adapterRequest) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	config, err := readAdapter(req.Path)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		return err
	case s.loaded[req.Name] != nil:
		return fmt.Errorf("%s %s because %w", "Failed to load LoRA adapter", req.Name, errLoaded)
	case config.DoRA:
		return errors.New("LoRA serving currently doesn't support DoRA adapters")
	case config.Rank > s.maxRank || !s.covers(config.Targets):
		return fmt.Errorf("LoRA adapter %s with rank %d and target modules %v "+
			"is incompatible with the current LoRA memory pool configuration", req.Name, config.Rank, config.Targets)
	}
	s.loaded[req.Name] = &adapter{dir: req.Path}
	s.seen[req.Name] = req.Path
	return nil
}

// covers reports whether the memory pool has room for an adapter's target_modules.
func (s *sglang) covers(targets any) bool {
	if pattern, ok := targets.(string); ok {
		return pattern == "all" || pattern == "all-linear"
	}
	names, _ := targets.([]any)
	return !slices.ContainsFunc(names, func(name any) bool {
		path := fmt.Sprint(name)
		return !slices.Contains(s.targets, path[strings.LastIndex(path, ".")+1:])
	})
}

// unload waits for the adapter's requests to end, and every load waits behind it.
func (s *sglang) unload(req adapterRequest) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	s.mu.Lock()
	a := s.loaded[req.Name]
	delete(s.loaded, req.Name)
	s.mu.Unlock()
	if a == nil {
		return fmt.Errorf("LoRA with name %s does not exist", req.Name)
	}
	a.requests.Wait()
	return nil
}
