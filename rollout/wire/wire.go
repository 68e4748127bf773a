// Package wire writes conversations as OpenAI's API and chat templates take them.
package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/rltool/rltool/rollout"
)

// A Message is written here because go-openai omits empty content, which llama-server refuses.
type Message struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	ToolCalls  []Item `json:"tool_calls,omitempty"`
	ToolCallID string `json:"tool_call_id,omitempty"`
	// ToolName is for Ollama, which does not look it up by the id.
	ToolName string `json:"tool_name,omitempty"`
	// A reply's thinking goes back under the name by which it came.
	ReasoningContent string `json:"reasoning_content,omitempty"`
	Thinking         string `json:"thinking,omitempty"`
}

// An Item is a tool, or a call to one.
type Item struct {
	ID       string `json:"id,omitempty"`
	Type     string `json:"type"`
	Function any    `json:"function"`
	// ExtraContent is Gemini's signature of the thinking that led to a call.
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// Messages returns messages for OpenAI's API, which takes a call's arguments as text.
func Messages(messages []rollout.Message) []Message {
	return convert(messages, func(arguments string) any { return arguments })
}

// ObjectMessages returns messages for a chat template or for Ollama, which take a call's arguments as an object.
func ObjectMessages(messages []rollout.Message) []Message {
	return convert(messages, func(arguments string) any { return json.RawMessage(arguments) })
}

// TemplateInput returns a conversation for a chat template.
func TemplateInput(request rollout.Request, sampling rollout.Sampling) map[string]any {
	input := map[string]any{
		"messages":             ObjectMessages(request.Messages),
		"tools":                templateTools(request.Tools),
		"chat_template_kwargs": TemplateOptions(sampling),
	}
	if request.Prefill != "" {
		input["prefill"] = request.Prefill
	}
	return input
}

type functionCall struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"`
}

func convert(messages []rollout.Message, encodeArguments func(string) any) []Message {
	wire := make([]Message, len(messages))
	for i, message := range messages {
		wire[i] = Message{Role: message.Role, Content: message.Content, ToolCallID: message.ToolCallID}
		for _, call := range message.ToolCalls {
			if !json.Valid([]byte(call.Arguments)) {
				call.Arguments = "{}" // a server refuses a history that holds broken JSON
			}
			function := functionCall{Name: cmp.Or(call.Name, "unknown"), Arguments: encodeArguments(call.Arguments)}
			wire[i].ToolCalls = append(wire[i].ToolCalls, Item{ID: call.ID, Type: "function", Function: function})
		}
	}
	return wire
}

// Tools returns the tools on offer for OpenAI's API, which has no field for what they return.
func Tools(specs []rollout.ToolSpec) []Item {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Returns = nil
	}
	return templateTools(specs)
}

func templateTools(specs []rollout.ToolSpec) []Item {
	tools := make([]Item, len(specs))
	for i, spec := range specs {
		tools[i] = Item{Type: "function", Function: spec}
	}
	return tools
}

// TemplateOptions returns chat_template_kwargs.
func TemplateOptions(sampling rollout.Sampling) map[string]any {
	return map[string]any{"enable_thinking": sampling.Think}
}
