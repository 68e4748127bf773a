package chatapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/sashabaranov/go-openai"

	"github.com/rltool/rltool/rollout"
)

// A chatRequest has pointers where go-openai's cannot tell a zero from a field that is absent.
type chatRequest struct {
	Model    string
	Messages []openai.ChatCompletionMessage
	Tools    []struct {
		Type     string
		Function rollout.ToolSpec
	}
	ToolChoice          any `json:"tool_choice"`
	Temperature         *float64
	TopP                *float64 `json:"top_p"`
	MaxTokens           *int     `json:"max_tokens"`
	MaxCompletionTokens *int     `json:"max_completion_tokens"`
	Seed                *int64
	Stop                stopList
	Stream              bool
	StreamOptions       openai.StreamOptions `json:"stream_options"`

	// These are read only to be refused, since ignoring them would give another reply than was asked for.
	N                *int
	Logprobs         bool
	LogitBias        map[string]any        `json:"logit_bias"`
	PresencePenalty  float64               `json:"presence_penalty"`
	FrequencyPenalty float64               `json:"frequency_penalty"`
	ResponseFormat   struct{ Type string } `json:"response_format"`
}

type stopList []string

func (l *stopList) UnmarshalJSON(text []byte) error {
	if one := ""; json.Unmarshal(text, &one) == nil {
		*l = stopList{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(l))
}

func invalid(param, format string, args ...any) error {
	return &failure{status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...), Param: &param}
}

func or[T any](given *T, usual T) T { return *cmp.Or(given, &usual) }

// call returns what to ask the model. What the request leaves out is as the model was trained.
func (r chatRequest) call(m Model) (call rollout.Call, err error) {
	call.Seed, call.Sampling = or(r.Seed, rand.Int64()), rollout.Sampling{
		Temperature: or(r.Temperature, 1), TopP: or(r.TopP, 1), Think: m.Think,
		MaxTokens: or(cmp.Or(r.MaxCompletionTokens, r.MaxTokens), m.MaxTokens),
	}
	if call.Stop = slices.DeleteFunc(r.Stop, func(stop string) bool { return stop == "" }); call.TopP == 0 {
		call.Temperature = 0
	}
	for _, limit := range []struct {
		param, allowed string
		met            bool
	}{
		{"messages", "a list of one or more", len(r.Messages) > 0},
		{"temperature", "0 to 2", call.Temperature >= 0 && call.Temperature <= 2},
		{"top_p", "0 to 1", call.TopP >= 0 && call.TopP <= 1},
		{"max_tokens", "1 or more", call.MaxTokens > 0 || m.AnyName},
		{"stop", "up to 16 strings of up to 1,000 bytes", len(r.Stop) <= 16 && !slices.ContainsFunc(r.Stop, func(s string) bool { return len(s) > 1000 })},
		{"tool_choice", `"auto" or "none"`, r.ToolChoice == nil || r.ToolChoice == "auto" || r.ToolChoice == "none"},
		{"n", "1", or(r.N, 1) == 1},
		{"logprobs", "false", !r.Logprobs},
		{"logit_bias", "empty", len(r.LogitBias) == 0},
		{"presence_penalty", "0", r.PresencePenalty == 0 || m.AnyName},
		{"frequency_penalty", "0", r.FrequencyPenalty == 0 || m.AnyName},
		{"response_format", `of the type "text"`, cmp.Or(r.ResponseFormat.Type, "text") == "text"},
	} {
		if !limit.met {
			return call, invalid(limit.param, "on this server, %s must be %s", limit.param, limit.allowed)
		}
	}
	for i, tool := range r.Tools {
		if tool.Type != "function" || tool.Function.Name == "" {
			return call, invalid("tools", `tools[%d] must have the type "function", and a function with a name`, i)
		}
		if tool.Function.Parameters == nil {
			tool.Function.Parameters = json.RawMessage(`{"type": "object", "properties": {}}`)
		}
		if r.ToolChoice != "none" {
			call.Tools = append(call.Tools, tool.Function)
		}
	}
	call.Messages, err = messages(r.Messages, m.System)
	return call, err
}

func messages(sent []openai.ChatCompletionMessage, system string) (read []rollout.Message, err error) {
	for i, m := range sent {
		message := rollout.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		switch m.Role {
		case rollout.RoleSystem, openai.ChatMessageRoleDeveloper:
			message.Role, system = rollout.RoleSystem, ""
		case rollout.RoleUser, rollout.RoleAssistant, rollout.RoleTool:
		default:
			return nil, invalid("messages", "messages[%d] has the role %q; use system, user, assistant or tool", i, m.Role)
		}
		for j, part := range m.MultiContent {
			if part.Type != openai.ChatMessagePartTypeText {
				return nil, invalid("messages", "messages[%d] has a part of the type %q, and this model reads only text", i, part.Type)
			}
			if j > 0 {
				message.Content += "\n"
			}
			message.Content += part.Text
		}
		for _, call := range m.ToolCalls {
			message.ToolCalls = append(message.ToolCalls, rollout.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		read = append(read, message)
	}
	if system != "" {
		read = slices.Insert(read, 0, rollout.Message{Role: rollout.RoleSystem, Content: system})
	}
	return read, nil
}
