package doubles

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const loraFlags = "serve m --enable-lora --max-lora-rank 8 "

// echo says in its text how it was asked to sample.
func echo(_ context.Context, s Sample) Sampled {
	text := fmt.Sprint(filepath.Base(s.Adapter), " ", s.Neutral, " ", s.MaxTokens)
	return Sampled{IDs: []int{7}, Logprobs: []float64{-1}, Text: text}
}

func start(
	t *testing.T, engine func([]string, []string, Brain) (*Engine, error), args string, brain Brain, env ...string,
) *Engine {
	t.Helper()
	e, err := engine(strings.Fields(args), env, brain)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// post sends body with the key "k", and returns the status followed by the reply.
func post(h http.Handler, path, body string) string {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader("{"+body+"}"))
	r.Header = http.Header{
		"Content-Type": {"application/json"}, "Authorization": {"Bearer k"}, "X-Api-Key": {"k"},
		"Anthropic-Version": {"2023-06-01"},
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

// lora writes an adapter folder, and returns the request that loads it as "a".
func lora(t *testing.T, folder, config string) string {
	dir := filepath.Join(t.TempDir(), folder)
	if os.Mkdir(dir, 0o700) != nil ||
		os.WriteFile(filepath.Join(dir, "adapter_config.json"), []byte(config), 0o600) != nil {
		t.Fatal("cannot write", dir)
	}
	return fmt.Sprintf(`"lora_name":"a","lora_path":%q`, dir)
}

func TestBadCommandLines(t *testing.T) {
	badVLLM := []string{
		"serve", "serve m --disable-log-requests", "serve m --max-lora-rank 4", "serve m --enable-lora=true",
		"serve m --dtype bf16",
	}
	for _, args := range badVLLM {
		if _, err := VLLM(strings.Fields(args), nil, echo); err == nil {
			t.Errorf("vllm %s started", args)
		}
	}
	badSGLang := []string{
		"serve --model-path m:v1", "serve m --max-model-len 9", loraFlags,
		loraFlags + "--lora-target-modules q_proj input_linear",
	}
	for _, args := range badSGLang {
		if _, err := SGLang(strings.Fields(args), nil, echo); err == nil {
			t.Errorf("sglang %s started", args)
		}
	}
}

func TestRefusalsAndTraps(t *testing.T) {
	v := start(t, VLLM, loraFlags+"--max_model_len 20", echo, "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1", "VLLM_API_KEY=k")
	s := start(t, SGLang, loraFlags+"--lora-target-modules all --context-length 20", echo, "SGLANG_ADMIN_API_KEY=k")
	a := Anthropic("k", func(q Asked) Answer { return Answer{Text: fmt.Sprint(q.Messages)} })
	one, two, big := lora(t, "one", `{"r":8}`), lora(t, "two", `{"r":8}`), lora(t, "big", `{"r":9}`)
	const (
		gen, load, unload = "/v1/completions", "/load_lora_adapter", "/unload_lora_adapter"
		msg               = "/v1/messages"
		head              = `"model":"claude-test","max_tokens":9,"messages":[{"role":"user","content":"hi"}`
		call              = `,{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"f","input":{}}]}`
		result            = `{"type":"tool_result","tool_use_id":"c","content":"4"}`
	)
	for _, step := range []struct { // in order: a step sees what the earlier ones loaded
		server                   http.Handler
		path, body, status, want string
	}{
		{start(t, VLLM, loraFlags, echo), "/v1" + load, one, "404", "Not Found"},
		{start(t, VLLM, "serve m --api-key other", echo), gen, `"prompt":[1]`, "401", "Unauthorized"},
		{v, gen, `"prompt":[1],"top_p":1,"top_k":0`, "200", ". false 16"},
		{v, gen, `"prompt":[1,2],"max_tokens":20,"top_p":1,"top_k":0,"repetition_penalty":1`, "200", ". true 18"},
		{v, gen, `"prompt":[1],"max_tokens":21`, "400", "max_model_len"},
		{v, gen, `"prompt":[1],"logprobs":true`, "400", "logprobs"},
		{v, gen, `"prompt":[1],"model":"a"`, "404", "NotFoundError"},
		{v, "/v1" + load, big, "500", "max_lora_rank"},
		{v, "/v1" + load, one, "200", "200 Success"},
		{v, "/v1" + load, two, "400", "already been loaded"},
		{v, "/v1" + unload, two, "200", "removed"},
		{v, "/v1" + load, two, "200", "added"},
		{v, gen, `"prompt":[1],"model":"a"`, "200", "one false"},

		{start(t, SGLang, "serve --model-path m --api-key k", echo), load, one, "403", "admin"},
		{s, gen, `"prompt":[1],"top_k":0`, "400", "top_k"},
		{s, gen, `"prompt":[1],"max_tokens":20`, "400", "maximum context length"},
		{s, gen, `"prompt":[1],"lora_path":"a"`, "400", "never been loaded"},
		{s, load, big, "400", `"success":false`},
		{s, load, lora(t, "granite", `{"r":8,"target_modules":["input_linear"]}`), "400", "incompatible"},
		{s, load, one, "200", `"success":true`},
		{s, load, two, "400", "already loaded"},
		{s, gen, `"prompt":[1],"model":"a"`, "200", ". true"},
		{s, unload, one, "200", `"success":true`},
		{s, gen, `"prompt":[1],"model":"m:a","lora_path":"b"`, "200", "one true"},

		{a, msg, head + call + `,{"role":"user","content":[` + result + `]}]`, "200", "[4]"},
		{a, msg, head + call + `,{"role":"user","content":[{"type":"text","text":"x"},` + result + `]}]`, "400",
			"without `tool_result`"},
		{a, msg, head + call + `,{"role":"user","content":[` + result + `]}` + call + `]`, "400", "unique"},
		{a, msg, head + `,{"role":"assistant","content":" "}]`, "400", "non-whitespace"},
		{a, msg, head + `,{"role":"user","content":"` + strings.Repeat("x", 20000) + `"}]`, "400",
			"prompt is too long"},
		{a, msg, head + `],"seed":1`, "400", "seed: Extra inputs"},
		{a, msg, head + `],"stop_sequences":["\n"]`, "400", "stop_sequences"},
		{a, msg, head + `],"tools":[{"name":"f","input_schema":{}}]`, "400", "input_schema"},
		{a, msg, head + `],"temperature":1,"top_p":1`, "400", "cannot both"},
		{a, msg, head + `],"temperature":0,"model":"claude-fixed"`, "400", "deprecated"},
		{a, msg, head + `],"model":"gpt"`, "404", "not_found_error"},
	} {
		got := post(step.server, step.path, step.body)
		if !strings.HasPrefix(got, step.status) || !strings.Contains(got, step.want) {
			t.Errorf("%s %.200s\ngot %s\nwant %s with %q", step.path, step.body, got, step.status, step.want)
		}
	}
}

func TestSGLangUnloadWaitsForRequests(t *testing.T) {
	started, finish, unloaded := make(chan bool), make(chan bool), make(chan string, 1)
	s := start(t, SGLang, loraFlags+"--lora-target-modules all --admin-api-key k",
		func(context.Context, Sample) Sampled {
			close(started)
			return Sampled{CutOff: <-finish}
		})
	post(s, "/load_lora_adapter", lora(t, "one", `{"r":8}`))
	go post(s, "/v1/completions", `"prompt":[1],"lora_path":"a"`)
	<-started
	go func() { unloaded <- post(s, "/unload_lora_adapter", `"lora_name":"a"`) }()
	select {
	case got := <-unloaded:
		t.Fatal("unloaded during a request:", got)
	case <-time.After(50 * time.Millisecond):
	}
	close(finish)
	if got := <-unloaded; !strings.HasPrefix(got, "200") || len(s.Loaded()) > 0 {
		t.Error(got, s.Loaded())
	}
}
