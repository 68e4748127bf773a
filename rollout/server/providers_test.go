package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

func TestAModelIsSentOnlyWhatItTakes(t *testing.T) {
	type refusal struct{ field, body string }
	openAI := func(field, message string) refusal {
		return refusal{field, fmt.Sprintf(`{"error": {"message": %q}}`, message)}
	}
	for name, c := range map[string]struct {
		refusals []refusal
		kept     []string
	}{
		"a reasoning model of OpenAI's": {[]refusal{
			openAI("chat_template_kwargs", "Unknown parameter: 'chat_template_kwargs'."),
			openAI("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
			openAI("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
			openAI("top_p", "Unsupported parameter: 'top_p' is not supported with this model."),
			openAI("stop", "Unsupported parameter: 'stop' is not supported with this model."),
		}, []string{`"max_completion_tokens":9`, `"seed":5`}},
		"Gemini, whose error is a list": {[]refusal{
			{"seed", `[{"error": {"message": "Unknown name \"seed\". Unknown name \"chat_template_kwargs\"."}}]`},
		}, []string{`"max_tokens":9`, `"temperature":0`, `"stop":["END"]`}},
	} {
		var requests []string
		url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			requests = append(requests, r.Body)
			var fields map[string]any
			_ = json.Unmarshal([]byte(r.Body), &fields)
			for _, refused := range c.refusals {
				if fields[refused.field] != nil {
					return http.StatusBadRequest, refused.body
				}
			}
			return testkit.Say("7 END more")
		})
		policy := testkit.Must(server.New(server.Config{URL: url})).Chat("m")
		var call rollout.Call
		call.MaxTokens = 9
		call.Seed = 5
		call.Stop = []string{"END"}
		for range 2 {
			if turn, err := policy.Sample(t.Context(), call); turn.Reply.Content != "7 " {
				t.Fatalf("%s: got %q, %v", name, turn.Reply.Content, err)
			}
		}
		if want := len(c.refusals) + 2; len(requests) != want {
			t.Errorf("%s: two calls took %d requests, want %d", name, len(requests), want)
		}
		for _, field := range c.kept {
			if last := requests[len(requests)-1]; !strings.Contains(last, field) {
				t.Errorf("%s: the request lacks %s: %s", name, field, last)
			}
		}
	}
}

func TestAnErrorThatQuotesTheRequestCostsNoField(t *testing.T) {
	quotes := answer{400, "Unsupported role in the request {'temperature': 0, 'seed': 0}"}
	policy, requests := chatWith(t, server.Config{}, quotes)
	if _, err := policy.Sample(t.Context(), rollout.Call{}); err == nil {
		t.Fatal("the refusal was lost")
	}
	_, _ = policy.Sample(t.Context(), rollout.Call{})
	if !strings.Contains((*requests)[1], `"temperature":0`) {
		t.Errorf("the next call is no longer greedy: %s", (*requests)[1])
	}
}

func TestABaseURLWithAVersionIsUsedAsGiven(t *testing.T) {
	var asked string
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = r.URL.Path
		_, body := testkit.Say("7")
		_, _ = io.WriteString(w, body)
	}))
	defer scripted.Close()
	for given, want := range map[string]string{
		"":                "/v1",
		"/v1/":            "/v1",
		"/proxy":          "/proxy/v1",
		"/v100-node":      "/v100-node/v1",
		"/v1beta/openai/": "/v1beta/openai",
		"/api/paas/v4":    "/api/paas/v4",
		"/v1/openai":      "/v1/openai",
	} {
		client := testkit.Must(server.New(server.Config{URL: scripted.URL + given}))
		if _, err := client.Chat("m").Sample(t.Context(), rollout.Call{}); asked != want+"/chat/completions" {
			t.Errorf("%q was asked at %s: %v", given, asked, err)
		}
	}
}
