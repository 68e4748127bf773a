package server

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

var parsed = []struct {
	parse      toolParser
	text, want string
}{
	{parseHermes, "Just text. ", "Just text. "},
	{parseHermes, `So: <tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>`, `So:|f {"a": 1}`},
	{parseHermes, `<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call><tool_call>{"name": "g"}`,
		`|f {"a": 1}|g {}`},
	{parseHermes, `<tool_call>{"name": "f", "arguments": {"expression": "17*6</tool_call>`,
		"|the call is invalid JSON"},
	{parseHermes, `<tool_call>{"name": "f", "arguments": "{\"a\""}</tool_call>`, "|the arguments are invalid JSON"},
	{parseHermes, `<tool_call>{"name": "f", "arguments": [1]}</tool_call>`, "|the arguments must be a JSON object"},
	{parseHermes, `2*3 = {"name": "f", "arguments": {}}</tool_call><tool_call>{"name": "g"}`, `2*3 =|f {}|g {}`},
	{parseHermes, `<tool_call>{"name": "f", "arguments": {"a": "</tool_call>"}} </tool_call><tool_call>{"name": "g"}`,
		`|f {"a": "</tool_call>"}|g {}`},
	{parseHermes, `<tool_call>{"name": "f", "arguments": "\"{\\\"a\\\": 1}\""}</tool_call>`, `|f {"a": 1}`},
	{parseHermes, `<tool_call>{"name": "f"} and more</tool_call>`, "|the call is invalid JSON"},
	{parseHermes, `<tool_call>null</tool_call>`, `|the call has no "name"`},
	{parseHermes, `<think>Perhaps <tool_call>?</think>4`, `<think>Perhaps <tool_call>?</think>4`},
	{parseLlama3, `<|python_tag|>{"name": "f", "parameters": {"a": 1}}`, `|f {"a": 1}`},
	{parseLlama3, `{"name": "f", "parameters": {"a": 1}}`, `|f {"a": 1}`},
	{parseLlama3, `<think>Hm.</think> {"name": "f", "parameters": {}}`, `<think>Hm.</think>|f {}`},
	{parseLlama3, `{"answer": 4}`, `{"answer": 4}`},
}

func TestParsers(t *testing.T) {
	for _, c := range parsed {
		got, calls := c.parse(c.text)
		for _, call := range calls {
			if reason, _, _ := strings.Cut(call.Malformed, ":"); reason != "" {
				got += "|" + reason
			} else {
				got += "|" + call.Name + " " + call.Arguments
			}
		}
		if got != c.want {
			t.Errorf("%s gave %s, want %s", c.text, got, c.want)
		}
	}
}

func FuzzToolCalls(f *testing.F) {
	for _, c := range parsed {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []toolParser{parseHermes, parseLlama3} {
			content, calls := parse(text)
			for _, call := range calls {
				if call.Malformed == "" && (call.Name == "" || !json.Valid([]byte(call.Arguments))) {
					t.Errorf("%+v passed as sound", call)
				}
			}
			request := rollout.Request{Messages: []rollout.Message{{Content: content, ToolCalls: calls}}}
			if _, err := json.Marshal(wire.TemplateInput(request, rollout.Sampling{})); err != nil {
				t.Errorf("the reply cannot be sent back: %v", err)
			}
		}
	})
}
