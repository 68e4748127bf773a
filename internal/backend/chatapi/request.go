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

// A stopList may arrive as a list of strings, or as one bare string.
type stopList []string

func (l *stopList) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*l = stopList{one}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(l))
}

// invalid returns the error for a request's field that this server cannot accept.
func invalid(param, format string, args ...any) error {
	return &apiError{status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...), Param: &param}
}

// orDefault returns a field's value, or the fallback if the request left the field out.
func orDefault[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

// toCall returns what to ask the model. What the request leaves out is as the model was trained.
func (r chatRequest) toCall(m Model) (call rollout.Call, err error) {
	call.Seed = orDefault(r.Seed, rand.Int64())
	call.Sampling = rollout.Sampling{
		Temperature: orDefault(r.Temperature, 1),
		TopP:        orDefault(r.TopP, 1),
		Think:       m.Think,
		MaxTokens:   orDefault(cmp.Or(r.MaxCompletionTokens, r.MaxTokens), m.MaxTokens),
	}
	call.Stop = slices.DeleteFunc(r.Stop, func(stop string) bool { return stop == "" })
	if call.TopP == 0 { // only the likeliest token is left, which is greedy sampling
		call.Temperature = 0
	}
	if err := r.checkLimits(call.Sampling, m); err != nil {
		return call, err
	}
	call.Tools, err = r.offeredTools()
	if err != nil {
		return call, err
	}
	if r.Tools == nil && r.ToolChoice != "none" {
		call.Tools = m.Tools
	}
	call.Messages, err = readMessages(r.Messages, m.System)
	return call, err
}

// checkLimits refuses the first field whose value this server does not support.
func (r chatRequest) checkLimits(sampling rollout.Sampling, m Model) error {
	hasLongStop := slices.ContainsFunc(r.Stop, func(stop string) bool { return len(stop) > 1000 })
	limits := []struct {
		param, allowed string
		met            bool
	}{
		{"messages", "a list of one or more", len(r.Messages) > 0},
		{"temperature", "0 to 2", sampling.Temperature >= 0 && sampling.Temperature <= 2},
		{"top_p", "0 to 1", sampling.TopP >= 0 && sampling.TopP <= 1},
		{"max_tokens", "1 or more", sampling.MaxTokens > 0 || m.AnyName},
		{"stop", "up to 16 strings of up to 1,000 bytes", len(r.Stop) <= 16 && !hasLongStop},
		{"tool_choice", `"auto" or "none"`, r.ToolChoice == nil || r.ToolChoice == "auto" || r.ToolChoice == "none"},
		{"n", "1", orDefault(r.N, 1) == 1},
		{"logprobs", "false", !r.Logprobs},
		{"logit_bias", "empty", len(r.LogitBias) == 0},
		{"presence_penalty", "0", r.PresencePenalty == 0 || m.AnyName},
		{"frequency_penalty", "0", r.FrequencyPenalty == 0 || m.AnyName},
		{"response_format", `of the type "text"`, cmp.Or(r.ResponseFormat.Type, "text") == "text"},
	}
	for _, limit := range limits {
		if !limit.met {
			return invalid(limit.param, "on this server, %s must be %s", limit.param, limit.allowed)
		}
	}
	return nil
}

// offeredTools checks the request's tools, and returns those that the model is shown.
func (r chatRequest) offeredTools() (offered []rollout.ToolSpec, err error) {
	for i, tool := range r.Tools {
		if tool.Type != "function" || tool.Function.Name == "" {
			return nil, invalid("tools", `tools[%d] must have the type "function", and a function with a name`, i)
		}
		if tool.Function.Parameters == nil {
			tool.Function.Parameters = json.RawMessage(`{"type": "object", "properties": {}}`)
		}
		if r.ToolChoice != "none" {
			offered = append(offered, tool.Function)
		}
	}
	return offered, nil
}

// readMessages converts a request's messages. If none is a system message, defaultSystem is put first.
func readMessages(sent []openai.ChatCompletionMessage, defaultSystem string) (messages []rollout.Message, err error) {
	hasSystem := false
	for i, m := range sent {
		message, err := readMessage(i, m)
		if err != nil {
			return nil, err
		}
		if message.Role == rollout.RoleSystem {
			hasSystem = true
		}
		messages = append(messages, message)
	}
	if !hasSystem && defaultSystem != "" {
		messages = slices.Insert(messages, 0, rollout.Message{Role: rollout.RoleSystem, Content: defaultSystem})
	}
	return messages, nil
}

// readMessage converts one message. Its index is for the errors.
func readMessage(index int, m openai.ChatCompletionMessage) (rollout.Message, error) {
	message := rollout.Message{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
	switch m.Role {
	case openai.ChatMessageRoleDeveloper:
		message.Role = rollout.RoleSystem
	case rollout.RoleSystem, rollout.RoleUser, rollout.RoleAssistant, rollout.RoleTool:
	default:
		return message, invalid("messages",
			"messages[%d] has the role %q; use system, user, assistant or tool", index, m.Role)
	}
	for i, part := range m.MultiContent {
		if part.Type != openai.ChatMessagePartTypeText {
			return message, invalid("messages",
				"messages[%d] has a part of the type %q, and this model reads only text", index, part.Type)
		}
		if i > 0 {
			message.Content += "\n"
		}
		message.Content += part.Text
	}
	for _, call := range m.ToolCalls {
		toolCall := rollout.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}
		message.ToolCalls = append(message.ToolCalls, toolCall)
	}
	return message, nil
}
