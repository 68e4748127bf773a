package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/rltool/rltool/internal/testkit"
)

// replyWith is a chat server's answer whose message has these fields.
func replyWith(fields string) (int, string) {
	return http.StatusOK, `{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", ` + fields + `}}]}`
}

func TestAServerThatWantsMaxCompletionTokensGetsThem(t *testing.T) {
	inProject(t)
	url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
		switch {
		case strings.Contains(r.Body, `"max_tokens"`):
			return http.StatusBadRequest, `{"error": {"message": "'max_tokens' is not supported with this model. ` +
				`Use 'max_completion_tokens' instead."}}`
		case strings.Contains(r.Body, "chat_template_kwargs"):
			return http.StatusBadRequest, "Unknown parameter: chat_template_kwargs"
		}
		contains(t, r.Body, `"max_completion_tokens":99`)
		return replyWith(`"content": [{"type": "text", "text": "It is "}, {"type": "text", "text": "7."}]`)
	})
	result := decode(t, rltool(t, 0, "ask Q --max-tokens 99 --json --server "+url).stdout)
	has(t, result, map[string]any{"answer": "It is 7."})
}

func TestACallIsReadHoweverItsArgumentsAreWrapped(t *testing.T) {
	inProject(t)
	quoted := func(text string) string { return string(testkit.Must(json.Marshal(text))) }
	for _, fields := range []string{
		`"tool_calls": [{"id": "a", "function": {"name": "calculator", "arguments": ` +
			quoted(quoted(`{"expression": "3+4"}`)) + `}}]`,
		`"content": ` + quoted(`<tool_call>{"name": "calculator", `+
			`"arguments": {"note": "</tool_call>", "expression": "3+4"}}</tool_call>`),
	} {
		url := testkit.ChatServer(t, func(r testkit.ChatRequest) (int, string) {
			if r.Last() == "Q" {
				return replyWith(fields)
			}
			return testkit.Say(r.Last())
		})
		result := decode(t, rltool(t, 0, "ask Q --tools calculator --json --server "+url).stdout)
		has(t, result, map[string]any{"answer": "7", "tool_calls": 1})
	}
}
