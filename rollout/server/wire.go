package server

import (
	"cmp"
	"encoding/json"

	"github.com/rltool/rltool/rollout"
)

// Messages are written here because go-openai omits empty content, which llama-server refuses.
type wireMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []wireItem `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// A wireItem is a tool, or a call to one.
type wireItem struct {
	ID       string `json:"id,omitempty"`
	Type     string `json:"type"`
	Function any    `json:"function"`
}

// OpenAI's API takes a call's arguments as text, and chat templates take an object.
func argumentsAsText(arguments string) any   { return arguments }
func argumentsAsObject(arguments string) any { return json.RawMessage(arguments) }

func wireMessages(messages []rollout.Message, arguments func(string) any) []wireMessage {
	wire := make([]wireMessage, len(messages))
	for i, message := range messages {
		wire[i] = wireMessage{Role: message.Role, Content: message.Content, ToolCallID: message.ToolCallID}
		for _, call := range message.ToolCalls {
			if !json.Valid([]byte(call.Arguments)) {
				call.Arguments = "{}" // a server refuses a history that holds broken JSON
			}
			wire[i].ToolCalls = append(wire[i].ToolCalls, wireItem{call.ID, "function", struct {
				Name      string `json:"name"`
				Arguments any    `json:"arguments"`
			}{cmp.Or(call.Name, "unknown"), arguments(call.Arguments)}})
		}
	}
	return wire
}

func wireTools(specs []rollout.ToolSpec) []wireItem {
	tools := make([]wireItem, len(specs))
	for i, spec := range specs {
		tools[i] = wireItem{Type: "function", Function: spec}
	}
	return tools
}

func templateOptions(sampling rollout.Sampling) map[string]any {
	return map[string]any{"enable_thinking": sampling.Think}
}
