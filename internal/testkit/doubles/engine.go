// Package doubles stands in for vLLM, SGLang and Anthropic's Messages API in tests.
// Each double refuses what the real server refuses and keeps its silent traps,
// so that a wrong client fails here too. None of them streams.
package doubles

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Sample is what an engine was asked to continue.
type Sample struct {
	Adapter     string // the folder of the adapter really applied, or "" for the base model
	Prompt      []int
	MaxTokens   int
	Seed        *int64 // nil if the engine would not use one
	Temperature float64
	Neutral     bool // false if top_p, top_k, min_p or a penalty applies, by request or by default
	Stop        []string
}

// Sampled is a continuation, which the engine passes on unchanged. The real
// engines keep the token that ended it in IDs and leave it out of Text.
type Sampled struct {
	IDs      []int
	Logprobs []float64
	Text     string
	CutOff   bool
}

// A Brain stands in for the model. It is called concurrently, and may sleep.
type Brain func(ctx context.Context, s Sample) Sampled

// An Engine is an inference server's http.Handler. The caller does the listening.
type Engine struct {
	Host string
	Port int
	// Socket is the path of a Unix socket, which takes their place.
	Socket string

	mux              http.ServeMux
	brain            Brain
	model, name      string // the base model's path, and the name it is served under
	context, maxRank int
	lora             bool

	updating sync.Mutex // SGLang runs one load or unload at a time
	mu       sync.Mutex // guards the two maps
	loaded   map[string]*adapter
	seen     map[string]string // name to folder, outliving an unload
}

type adapter struct {
	dir      string
	requests sync.WaitGroup
}

func newEngine(brain Brain) *Engine {
	e := &Engine{brain: brain, loaded: map[string]*adapter{}, seen: map[string]string{}}
	e.mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	e.mux.Handle("/", route(func(*http.Request) reply { return reply{404, object{"detail": "Not Found"}} }))
	return e
}

// ServeHTTP answers one request.
func (e *Engine) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.mux.ServeHTTP(w, r) }

// Loaded returns the names of the adapters now loaded, sorted.
func (e *Engine) Loaded() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.loaded))
}

// Restart forgets all adapters, as a restarted process does.
func (e *Engine) Restart() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.loaded)
	clear(e.seen)
}

// models lists the base model and then the adapters, which have no length of their own.
func (e *Engine) models(owner, root string) route {
	card := func(id, root string, parent, length any) object {
		return object{
			"id":            id,
			"object":        "model",
			"created":       1,
			"owned_by":      owner,
			"root":          root,
			"parent":        parent,
			"max_model_len": length,
		}
	}
	return func(*http.Request) reply {
		e.mu.Lock()
		defer e.mu.Unlock()
		cards := []object{card(e.name, root, nil, e.context)}
		for _, name := range slices.Sorted(maps.Keys(e.loaded)) {
			cards = append(cards, card(name, e.loaded[name].dir, e.name, nil))
		}
		return reply{200, object{"object": "list", "data": cards}}
	}
}

// A completion is a request to /v1/completions. Both engines ignore fields that they do not know.
type completion struct {
	Model       string   `json:"model"`
	LoRAPath    string   `json:"lora_path"`
	Prompt      []int    `json:"prompt"`
	MaxTokens   int      `json:"max_tokens"`
	Seed        *int64   `json:"seed"`
	Temperature float64  `json:"temperature"`
	TopP        float64  `json:"top_p"`
	TopK        int      `json:"top_k"`
	MinP        float64  `json:"min_p"`
	Repetition  float64  `json:"repetition_penalty"`
	Presence    float64  `json:"presence_penalty"`
	Frequency   float64  `json:"frequency_penalty"`
	Stop        stopList `json:"stop"`
	StopIDs     []int    `json:"stop_token_ids"`
	Logprobs    *int     `json:"logprobs"`
	ReturnIDs   bool     `json:"return_token_ids"`
	Stream      bool     `json:"stream"`
	N           int      `json:"n"`
}

// A stopList may arrive as one bare string.
type stopList []string

func (s *stopList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(s))
}

func neutralCompletion() completion {
	return completion{MaxTokens: 16, Temperature: 1, TopP: 1, TopK: -1, Repetition: 1, N: 1}
}

// fault describes the first value that both engines refuse, or returns "".
func (c completion) fault() string {
	switch {
	case c.Stream || c.N != 1:
		return "this double serves only n=1 without streaming"
	case len(c.Prompt) == 0:
		return "Prompt cannot be empty"
	case slices.Min(c.Prompt) < 0:
		return "token ids must be non-negative"
	case c.Temperature < 0:
		return "temperature must be non-negative"
	case c.TopP <= 0 || c.TopP > 1:
		return "top_p must be in (0, 1]"
	case c.MinP < 0 || c.MinP > 1:
		return "min_p must be in [0, 1]"
	case c.Repetition <= 0:
		return "repetition_penalty must be greater than zero"
	case max(c.Presence, -c.Presence, c.Frequency, -c.Frequency) > 2:
		return "presence_penalty and frequency_penalty must be in [-2, 2]"
	}
	return ""
}

// complete samples with the adapter in dir, and reports only what c asked for.
func (e *Engine) complete(ctx context.Context, c completion, dir string) reply {
	truncates := c.TopP != 1 || c.TopK > 0 || c.MinP != 0
	penalizes := c.Repetition != 1 || c.Presence != 0 || c.Frequency != 0
	out := e.brain(ctx, Sample{
		Adapter:     dir,
		Prompt:      c.Prompt,
		MaxTokens:   c.MaxTokens,
		Seed:        c.Seed,
		Temperature: c.Temperature,
		Neutral:     !truncates && !penalizes,
		Stop:        c.Stop,
	})
	choice := object{"index": 0, "text": out.Text, "finish_reason": "stop", "logprobs": nil}
	if out.CutOff {
		choice["finish_reason"] = "length"
	}
	if c.Logprobs != nil {
		choice["logprobs"] = object{"token_logprobs": out.Logprobs}
	}
	if c.ReturnIDs {
		choice["token_ids"] = out.IDs
		choice["prompt_token_ids"] = c.Prompt
	}
	usage := object{
		"prompt_tokens":     len(c.Prompt),
		"completion_tokens": len(out.IDs),
		"total_tokens":      len(c.Prompt) + len(out.IDs),
	}
	return reply{200, object{
		"id":      "cmpl-1",
		"object":  "text_completion",
		"created": 1,
		"model":   c.Model,
		"choices": []object{choice},
		"usage":   usage,
	}}
}

type adapterRequest struct {
	Name    string `json:"lora_name"`
	Path    string `json:"lora_path"`
	InPlace bool   `json:"load_inplace"`
}

type adapterConfig struct {
	Rank    int  `json:"r"`
	DoRA    bool `json:"use_dora"`
	Targets any  `json:"target_modules"` // a list of names, or one pattern
}

func readAdapter(dir string) (c adapterConfig, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "adapter_config.json"))
	if err != nil {
		return c, err
	}
	if err = json.Unmarshal(data, &c); err == nil && c.Rank < 1 {
		err = fmt.Errorf("adapter_config.json in %s lacks a positive r", dir)
	}
	return c, err
}

type object = map[string]any

// A reply's body goes out as JSON, unless it is a string.
type reply struct {
	status int
	body   any
}

type route func(*http.Request) reply

func (f route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := f(r)
	if text, ok := out.body.(string); ok {
		w.WriteHeader(out.status)
		_, _ = io.WriteString(w, text)
		return
	}
	data, err := json.Marshal(out.body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(out.status)
	_, _ = w.Write(data)
}

// guard demands key, if there is one. The refusal is in neither engine's usual error shape.
func guard(key string, next route) route {
	return func(r *http.Request) reply {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if key != "" && (!strings.EqualFold(scheme, "bearer") || token != key) {
			return reply{401, object{"error": "Unauthorized"}}
		}
		return next(r)
	}
}

// decode reads the body into each target. An absent or null field keeps the value already there.
func decode(r *http.Request, targets ...any) error {
	if media, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(media, "application/json") {
		return fmt.Errorf("unsupported media type %q: only application/json is allowed", media)
	}
	data, err := io.ReadAll(r.Body)
	for _, target := range targets {
		if err == nil {
			err = json.Unmarshal(data, target)
		}
	}
	return err
}
