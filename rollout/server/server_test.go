package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/rollout/server"
	"github.com/rltool/rltool/rollout/tool"
)

var calculates = testkit.Must(agent.New("tool", agent.Options{
	Tools: []rollout.Tool{testkit.Must(tool.New("calculator"))}, MaxTurns: 3,
}))

func TestSampledIDsAreContinuedAndTrainedUnchanged(t *testing.T) {
	var prompts [][]int
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request map[string]json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&request)
		if r.URL.Path == "/tokenize" {
			// Rendering the whole history would spell the first reply as the one id 99.
			fmt.Fprintf(w, `{"tokens": %s}`, map[string]string{"": "[1, 2]", "1": "[5]"}[string(request["after"])])
			return
		}
		fields := map[string]string{
			"temperature": "0", "top_p": "1", "top_k": "-1", "min_p": "0", "logprobs": "0", "max_tokens": "9",
			"model": `"o1-v3"`,
		}
		for field, want := range fields {
			if string(request[field]) != want {
				t.Errorf("%s is %s, want %s", field, request[field], want)
			}
		}
		prompts = append(prompts, nil)
		_ = json.Unmarshal(request["prompt"], &prompts[len(prompts)-1])
		if len(prompts) == 1 {
			fmt.Fprint(w,
				`{"choices": [{"text": "<tool_call>{\"name\": \"calculator\", \"arguments\": {\"expression\": `+
					`\"2*3\"}}</tool_call>",
				"token_ids": [3, 4], "logprobs": {"token_logprobs": [-1, -2]}}]}`)
		} else {
			fmt.Fprint(w,
				`{"choices": [{"text": "6", "token_ids": [6, 7], "logprobs": {"token_logprobs": [null, -2]}}]}`)
		}
	}))
	defer scripted.Close()
	client := testkit.Must(server.New(server.Config{URL: scripted.URL}))
	policy := server.TokenPolicy{Server: client, Renderer: client, Model: "o1-v3", Version: 3}
	runner := rollout.Runner{Agent: calculates, Policy: policy, Sampling: rollout.Sampling{MaxTokens: 9}}
	episode := runner.Episode(t.Context(), dataset.Problem{}, 0)
	if episode.Output != "6" || !slices.Equal(prompts[1], []int{1, 2, 3, 4, 5}) || episode.Turns[1].PolicyVersion != 3 {
		t.Fatalf("prompts %v gave %+v", prompts, episode)
	}
	var batch grpo.Batch
	batch.Add(episode, 1)
	want := `[{"tokens":[1,2,3,4,5,6,7],"trained":[false,false,true,true,false,true,true],` +
		`"advantages":[0,0,1,1,0,1,1],"logprobs":[null,null,-1,-2,null,null,null]}]`
	if got := string(testkit.Must(json.Marshal(batch.Rows))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

type answer struct {
	status int
	body   string
}

func chatWith(t *testing.T, config server.Config, answers ...answer) (rollout.Policy, *[]string) {
	var requests []string
	config.URL = testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if requests = append(requests, r.Body); len(requests) > len(answers) {
			return testkit.Say("done")
		}
		return answers[len(requests)-1].status, answers[len(requests)-1].body
	}) + "/v1/"
	return testkit.Must(server.New(config)).Chat("gpt-5"), &requests
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for _, fault := range []answer{{503, "busy"}, {429, ""}, {200, "{not json"}, {200, `{"choices": []}`},
		{200, `{"choices": [{"message": {}, "finish_reason": "abort"}]}`},
		{400, "Unrecognized argument: chat_template_kwargs"}} {
		policy, requests := chatWith(t, server.Config{RetryFor: time.Minute}, fault)
		turn, err := policy.Sample(t.Context(), rollout.Call{})
		if turn.Reply.Content != "done" || len(*requests) != 2 {
			t.Errorf("%v gave %v after %d requests", fault, err, len(*requests))
		}
	}
}

func TestARefusalIsQuotedAndNotRetried(t *testing.T) {
	for words, fault := range map[string]answer{
		"no such model (HTTP 404)": {404, `{"error": {"message": "no such model"}}`},
		"maximum context length":   {400, `{"object": "error", "message": "over the maximum context length"}`},
	} {
		policy, _ := chatWith(t, server.Config{RetryFor: time.Minute}, fault)
		_, err := policy.Sample(t.Context(), rollout.Call{})
		if err == nil || !strings.Contains(err.Error(), words) ||
			errors.Is(err, rollout.ErrContextFull) != (fault.status == 400) {
			t.Errorf("%v gave %v", fault, err)
		}
	}
}

func TestRetryAfterIsHonouredBeyondTheUsualPatience(t *testing.T) {
	var calls []time.Time
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status, body := testkit.Say("done")
		if calls = append(calls, time.Now()); len(calls) < 3 {
			w.Header().Set("Retry-After", []string{"1", "3600"}[len(calls)-1])
			status = http.StatusTooManyRequests
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer busy.Close()
	client := testkit.Must(server.New(server.Config{URL: busy.URL, RetryFor: 500 * time.Millisecond}))
	_, err := client.Chat("m").Sample(t.Context(), rollout.Call{})
	if err == nil || len(calls) != 2 || calls[1].Sub(calls[0]) < time.Second {
		t.Errorf("it must wait a second, and not an hour; got %v after the calls %v", err, calls)
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	url := testkit.ChatServer(t, func(testkit.ChatRequest) (int, string) {
		<-t.Context().Done()
		return testkit.Say("late")
	})
	client := testkit.Must(server.New(server.Config{URL: url, Timeout: 20 * time.Millisecond}))
	_, err := client.Chat("m").Sample(t.Context(), rollout.Call{})
	if err == nil || !strings.Contains(err.Error(), "no reply within 20ms") {
		t.Errorf("got %v", err)
	}
}

func TestNativeToolCallsOverChat(t *testing.T) {
	policy, requests := chatWith(t, server.Config{},
		answer{200, `{"choices": [{"message": {"content": null, "tool_calls": [
		{"id": "x", "function": {"name": "calculator", "arguments": {"expression": "17*6"}}},
		{"id": "y", "function": {"name": "calculator", "arguments": "{\"expression\": \"17*6"}}]}}]}`})
	runner := rollout.Runner{Agent: calculates, Policy: policy}
	if episode := runner.Episode(t.Context(), dataset.Problem{}, 0); episode.Output != "done" {
		t.Fatalf("got %+v", episode)
	}
	for _, want := range []string{`"temperature":0`, `"model":"gpt-5"`, `"content":"102","tool_call_id":"x"`,
		`"arguments":"{}"`,
		`"content":"Error: the arguments are invalid JSON","tool_call_id":"y"`,
		`"parameters":{"type":"object","properties"`} {
		if !strings.Contains((*requests)[1], want) {
			t.Errorf("the second request lacks %s: %s", want, (*requests)[1])
		}
	}
}

func TestAStreamTakesAnEventWithALongPromptsIDs(t *testing.T) {
	ids := "[" + strings.Repeat("100000,", 20_000) + "1]"
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tokenize" {
			fmt.Fprintf(w, `{"tokens": %s}`, ids)
			return
		}
		const event = `{"choices": [{"text": "6", "finish_reason": "stop", "prompt_token_ids": %s}]}`
		fmt.Fprintf(w, "data: "+event+"\n\n", ids)
	}))
	defer scripted.Close()
	client := testkit.Must(server.New(server.Config{URL: scripted.URL}))
	policy := server.TokenPolicy{Server: client, Renderer: client}
	turn, err := policy.Stream(t.Context(), rollout.Call{}, func(string) {})
	if err != nil || turn.Reply.Content != "6" {
		t.Errorf("got %q, %v", turn.Reply.Content, err)
	}
}
