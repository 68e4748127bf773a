package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

const tooLong = `{"error": {"message": "This model's maximum context length is 8 tokens."}}`

func choice(finish, message string) string {
	const body = `{"choices": [{"finish_reason": %q, "message": %s}], "usage": {"completion_tokens": 5}}`
	return fmt.Sprintf(body, finish, message)
}

// firstAnswered is a server that gives the first count problems this answer, and solves the rest.
func firstAnswered(t *testing.T, count, status int, body string) (url string, asked *atomic.Int32) {
	asked = new(atomic.Int32)
	return testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if numberOf(r) >= count {
			return testkit.Say("It is 7.")
		}
		asked.Add(1)
		return status, body
	}), asked
}

func TestOnlyTheModelsOwnDoingIsScored(t *testing.T) {
	failed := map[string]any{"n": 38, "correct": 38, "errors": 2}
	wrong := map[string]any{"n": 40, "correct": 38, "errors": 0, "cut_off": 0}
	cutOff := map[string]any{"n": 40, "correct": 38, "errors": 0, "cut_off": 0.05}
	right := map[string]any{"n": 40, "correct": 40, "errors": 0}
	const thinks = `{"content": null, "reasoning_content": "Let me see"}`
	for name, c := range map[string]struct {
		status int
		body   string
		want   map[string]any
		said   string
	}{
		"long prompt":       {400, tooLong, failed, "maximum context length"},
		"filtered reply":    {200, choice("content_filter", `{"content": "It is 7"}`), failed, "content filter"},
		"filter's refusal":  {200, choice("content_filter", `{"refusal": "No."}`), failed, "content filter"},
		"withheld message":  {200, choice("content_filter", `null`), failed, "content filter"},
		"reasoning_content": {200, choice("stop", thinks), failed, "reasoning and no content"},
		"reasoning": {200, choice("stop", `{"content": "", "reasoning": "7"}`),
			failed, "reasoning and no content"},
		"unknown finish":    {200, choice("quota", `{"content": "It is"}`), failed, `"quota"`},
		"unknown content":   {200, choice("stop", `{"content": {"value": 7}}`), failed, "not understood"},
		"own refusal":       {200, choice("stop", `{"content": null, "refusal": "I will not."}`), wrong, ""},
		"empty reply":       {200, choice("stop", `{"content": ""}`), wrong, ""},
		"thinks to the end": {200, choice("length", thinks), cutOff, ""},
		"uses all tokens":   {200, strings.Replace(choice("stop", thinks), ": 5", ": 50", 1), cutOff, ""},
		"parts": {200, choice("stop", `{"content": [{"type": "thinking", "thinking": []},
			{"type": "text", "text": "Not 8, "}, {"type": "text", "text": "but 7."}]}`), right, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inProject(t)
			url, asked := firstAnswered(t, 2, c.status, c.body)
			out := rltool(t, 0, "eval --data sevens.jsonl --limit 40 --max-tokens 50 --json --server "+url)
			has(t, decode(t, out.stdout), c.want)
			contains(t, out.stderr, c.said)
			if asked.Load() != 2 {
				t.Errorf("two problems took %d requests", asked.Load())
			}
		})
	}
}

func TestAnthropicsRefusalIsAnError(t *testing.T) {
	inProject(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reason := "end_turn"
		if strings.Contains(string(testkit.Must(io.ReadAll(r.Body))), `"Q3"`) {
			reason = "refusal"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"stop_reason": %q, "content": [{"type": "text", "text": "It is 7."}]}`, reason)
	}))
	defer server.Close()
	write(t, "c.yaml", "models:\n  m: {api: anthropic, model: m, server: "+server.URL+"}")
	out := rltool(t, 0, "eval --config c.yaml --model m --data sevens.jsonl --limit 8 --json")
	has(t, decode(t, out.stdout), map[string]any{"n": 7, "errors": 1})
}

func TestAFullContextIsACutOffOnlyAfterTheModelHasWritten(t *testing.T) {
	inProject(t)
	const eval = "eval --data sevens.jsonl --limit 4 --json --server "
	refuses, _ := firstAnswered(t, 1, 400, tooLong)
	for _, agent := range []string{"vote", "reflect", "direct --context-budget 500"} {
		has(t, decode(t, rltool(t, 0, eval+refuses+" --agent "+agent).stdout), map[string]any{"n": 3, "errors": 1})
	}
	fills := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		if r.Messages[len(r.Messages)-1].Role == "tool" {
			return 400, tooLong
		}
		return testkit.Say(`<tool_call>{"name": "calculator", "arguments": {"expression": "1+1"}}</tool_call>`)
	})
	out := rltool(t, 0, eval+fills+" --tools calculator")
	has(t, decode(t, out.stdout), map[string]any{"n": 4, "errors": 0, "cut_off": 1})
}

func TestAProgramCannotTurnARefusalIntoAWrongAnswer(t *testing.T) {
	testkit.NeedProgram(t, "curl")
	for status, body := range map[int]string{400: tooLong, 200: choice("content_filter", `{"content": ""}`)} {
		inProject(t)
		write(t, "agent.sh", `curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -H "Content-Type: application/json" \
			-d '{"messages": [{"role": "user", "content": "'"$(cat)"'"}]}' `+
			`"$OPENAI_BASE_URL/chat/completions" >/dev/null
			echo 7`)
		url, _ := firstAnswered(t, 1, status, body)
		out := rltool(t, 0, "eval --data sevens.jsonl --limit 4 --json --server "+url, "--agent", "cmd:sh agent.sh")
		has(t, decode(t, out.stdout), map[string]any{"n": 3, "errors": 1})
	}
}

func TestRefusalsEndAnEvaluationOnlyIfTheyAreMostOfIt(t *testing.T) {
	const filtered = `{"error": {"message": "The prompt was stopped by the content management policy."}}`
	for _, body := range []string{tooLong, filtered} {
		inProject(t)
		const eval = "eval --data sevens.jsonl --limit 40 --concurrency 1 --json --server "
		some, _ := firstAnswered(t, 10, 400, body)
		has(t, decode(t, rltool(t, 0, eval+some).stdout), map[string]any{"n": 30, "errors": 10})
		all, _ := firstAnswered(t, 40, 400, body)
		contains(t, rltool(t, exitFailed, eval+all).stderr, "episodes failed", "HTTP 400")
	}
}

func TestAPromptThatIsTooLongDoesNotEndARun(t *testing.T) {
	withScriptedWorker(t)
	url := testkit.StartEngine(t, testkit.VLLM+" --max-model-len 2000", testkit.Coin).URL
	long := fmt.Sprintf(`{"question": %q, "answer": "7"}`+"\n", strings.Repeat("long ", 500))
	writeSevens(t, 7)
	write(t, "mixed.jsonl", read("sevens.jsonl")+long)
	write(t, "others.jsonl", strings.NewReplacer("Q", "R", "long ", "wide ").Replace(read("mixed.jsonl")))
	train := "train --gen 4 --no-validate --server " + url

	rltool(t, 0, train+" --data mixed.jsonl --eval-data others.jsonl --batch 8 --steps 2 --out r")
	has(t, metricsOf(t, "r")[1], map[string]any{"errors": 4})
	// Here the long prompt is the whole of a step.
	rltool(t, 0, train+" --data mixed.jsonl --no-eval --batch 1 --steps 8 --out single")

	write(t, "long.jsonl", strings.Repeat(long, 8))
	out := rltool(t, exitFailed, train+" --data long.jsonl --no-eval --batch 8 --steps 2 --out none")
	contains(t, out.stderr, "64 of 64 episodes failed", "context")
}
