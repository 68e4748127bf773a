package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/server"
)

// scripted returns a client of a server that answers by a request's path and body. It also returns the requests.
func scripted(t *testing.T, answer func(path, body string) (int, string)) (*server.Client, *[]string) {
	var requests []string
	served := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(testkit.Must(io.ReadAll(r.Body)))
		requests = append(requests, r.URL.Path+" "+body)
		status, reply := answer(r.URL.Path, body)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(served.Close)
	return testkit.Must(server.New(server.Config{URL: served.URL})), &requests
}

// thinkAndCalculate runs an episode in which the model is to think, call the calculator, and answer 6.
func thinkAndCalculate(t *testing.T, policy rollout.Policy) rollout.Episode {
	t.Helper()
	sampling := rollout.Sampling{MaxTokens: 4000, Think: true}
	runner := rollout.Runner{Agent: calculates, Policy: policy, Sampling: sampling}
	episode := runner.Episode(t.Context(), dataset.Problem{Question: "2*3?"}, 0)
	if episode.Output != "6" || len(episode.Turns) != 2 || episode.Turns[1].Input[0].Content != "6" {
		t.Fatalf("got %+v", episode)
	}
	return episode
}

func needs(t *testing.T, request string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(request, part) {
			t.Errorf("%s is not in %s", part, request)
		}
	}
}

const twoTimesThree = `{"expression": "2*3"}`

func TestAChatServersThinkingIsKeptAndGoesBackWithItsCall(t *testing.T) {
	for thinking, goesBack := range map[string]string{
		`"reasoning_content": "Hmm."`: `"reasoning_content":"Hmm."`,
		`"reasoning": "Hmm."`:         "",
		`"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]`: "",
	} {
		client, requests := scripted(t, func(_, body string) (int, string) {
			if strings.Contains(body, `"role":"tool"`) {
				return testkit.Say("6")
			}
			return 200, `{"choices": [{"message": {` + thinking + `, "tool_calls": [{"id": "a", "extra_content":
				{"google":{"thought_signature":"s"}},
				"function": {"name": "calculator", "arguments": ` + twoTimesThree + `}}]}}]}`
		})
		reply := thinkAndCalculate(t, client.Chat("m")).Turns[0].Reply
		if reply.Thinking != "Hmm." || reply.Content != "" {
			t.Errorf("%s gave %+v", thinking, reply)
		}
		needs(t, (*requests)[1], goesBack, `"extra_content":{"google":{"thought_signature":"s"}}`)
	}
}

func TestAnthropicThinksAndGetsItsSignedThinkingBack(t *testing.T) {
	for model, wanted := range map[string]string{"new": `"type":"adaptive"`, "old": `"budget_tokens":2000`} {
		client, requests := scripted(t, func(_, body string) (int, string) {
			switch {
			case strings.Contains(body, `"temperature"`):
				return 400, `{"error": {"message": "it may only be set to 1 when thinking is enabled"}}`
			case model == "old" && strings.Contains(body, "adaptive"):
				return 400, `{"error": {"message": "adaptive thinking is not supported on this model"}}`
			case strings.Contains(body, "tool_result"):
				return 200, `{"stop_reason": "end_turn", "content": [{"type": "text", "text": "6"}]}`
			}
			return 200, `{"stop_reason": "tool_use", "content": [
				{"type": "thinking", "thinking": "Hmm.", "signature": "s"},
				{"type": "tool_use", "id": "a", "name": "calculator", "input": ` + twoTimesThree + `}]}`
		})
		if got := thinkAndCalculate(t, client.Anthropic(model)).Turns[0].Reply.Thinking; got != "Hmm." {
			t.Errorf("the thinking is %q", got)
		}
		last := (*requests)[len(*requests)-1]
		needs(t, last, wanted, `"content":[{"signature":"s","thinking":"Hmm.","type":"thinking"},{"id":`)
	}
}

const fromOllama = `{"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "By OpenAI's API."}}]}`

func TestOllamaIsAskedThroughItsOwnAPI(t *testing.T) {
	client, requests := scripted(t, func(path, body string) (int, string) {
		switch {
		case path != "/api/chat":
			return 200, fromOllama
		case strings.Contains(body, `"role":"tool"`):
			return 200, `{"done": true, "done_reason": "stop", "message": {"content": "6"}}`
		}
		return 200, `{"done": true, "message": {"thinking": "Hmm.",
			"tool_calls": [{"function": {"name": "calculator", "arguments": ` + twoTimesThree + `}}]}}`
	})
	thinkAndCalculate(t, client.Chat("m"))
	if len(*requests) != 3 {
		t.Fatalf("got %q", *requests)
	}
	needs(t, (*requests)[2], `"think":true`, `"truncate":false`, `"num_predict":4000`, `"thinking":"Hmm."`,
		`"tool_name":"calculator"`)
}

func TestOllamaBehindAProxyIsToldNotToThink(t *testing.T) {
	client, requests := scripted(t, func(path, _ string) (int, string) {
		if path == "/api/chat" {
			return 404, ""
		}
		return 200, fromOllama
	})
	if turn, err := client.Chat("m").Sample(t.Context(), rollout.Call{}); turn.Reply.Content != "By OpenAI's API." {
		t.Fatalf("got %+v, %v", turn, err)
	}
	needs(t, (*requests)[2], `"reasoning_effort":"none"`)
}

func TestAToolsNameIsOneThatTheAPITakes(t *testing.T) {
	names := []string{"files.read", "files_read", strings.Repeat("x", 128)}
	var call rollout.Call
	for _, name := range names {
		call.Tools = append(call.Tools, rollout.ToolSpec{Name: name, Parameters: json.RawMessage("{}")})
	}
	client, _ := scripted(t, func(path, body string) (int, string) {
		var calls []string
		for _, found := range regexp.MustCompile(`"name":"([\w-]{1,64})"`).FindAllStringSubmatch(body, -1) {
			const inBothAPIs = `{"type": "tool_use", "name": %q, "function": {"name": %[1]q}}`
			calls = append(calls, fmt.Sprintf(inBothAPIs, found[1]))
		}
		if path == "/v1/messages" {
			return 200, `{"stop_reason": "tool_use", "content": [` + strings.Join(calls, ",") + `]}`
		}
		return 200, `{"choices": [{"message": {"tool_calls": [` + strings.Join(calls, ",") + `]}}]}`
	})
	for _, policy := range []rollout.Policy{client.Chat("m"), client.Anthropic("m")} {
		turn, err := policy.Sample(t.Context(), call)
		var got []string
		for _, made := range turn.Reply.ToolCalls {
			got = append(got, made.Name)
		}
		if fmt.Sprint(got) != fmt.Sprint(names) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}
