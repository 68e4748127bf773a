package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
)

// A Message is one entry of a conversation. Its role is "system", "user", "assistant" or "tool".
type Message struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// ToolCallID names the call that a tool's message answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
	// ToolFailed is true if a tool's message reports an error.
	ToolFailed bool `json:"tool_failed,omitempty"`
	// Untrained is true of a reply that the data shows and does not teach, as by a weight of 0.
	Untrained bool `json:"untrained,omitempty"`
}

// A ToolCall is a model's attempt to call a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is a JSON object, or in a malformed call whatever the model wrote.
	Arguments string `json:"arguments"`
	// Malformed says why the call cannot be run, or is empty.
	Malformed string `json:"malformed,omitempty"`
}

func said(role, content string) Message { return Message{Role: role, Content: content} }

func (m Message) usesTools() bool { return m.Role == "tool" || len(m.ToolCalls) > 0 }

var roles = map[string]string{
	"system": "system", "developer": "system", "user": "user", "human": "user",
	"assistant": "assistant", "gpt": "assistant", "model": "assistant", "bot": "assistant", "functioncall": "assistant",
	"tool": "tool", "function": "tool", "observation": "tool",
}

// conversation reads OpenAI's or ShareGPT's messages, and returns nil for any other value.
func conversation(value any) (messages []Message, err error) {
	list, _ := value.([]any)
	if len(list) == 1 && notObject(list[0]) {
		return conversation(list[0])
	}
	if len(list) == 0 || slices.ContainsFunc(list, notObject) {
		return nil, nil
	}
	for i, item := range list {
		message, err := readMessage(columnsOf(item.(map[string]any)))
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		messages = append(messages, message)
	}
	return messages, nil
}

func readMessage(fields Columns) (message Message, err error) {
	_, role, _ := find(fields, findAny(fields, "role", "from"))
	_, content, _ := find(fields, findAny(fields, "content", "value"))
	if message.Role = roles[plainName(cellText(role))]; message.Role == "" {
		return message, fmt.Errorf("it has the role %q; only system, user, assistant and tool are read", cellText(role))
	}
	calls := fields.Get("tool_calls")
	if plainName(cellText(role)) == "functioncall" { // ShareGPT's call is the whole message
		calls, content = content, nil
	}
	if message.ToolCalls, err = readCalls(calls); err != nil {
		return message, err
	}
	if _, isObject := content.(map[string]any); isObject && message.Role == "tool" {
		content = jsonText(content)
	}
	message.ToolCallID = cellText(fields.Get("tool_call_id"))
	message.Content, err = contentText(content)
	return message, err
}

// readCalls reads a call or a list of them, as JSON or as text that holds it.
func readCalls(value any) (calls []ToolCall, err error) {
	if text, isText := value.(string); isText && text != "" {
		if _, err := json.Parse([]byte(text), &value, json.UseNumber); err != nil {
			return nil, fmt.Errorf("its tool call is not JSON: %w", err)
		}
	}
	list, _ := value.([]any)
	if !notObject(value) {
		list = []any{value}
	}
	for _, item := range list {
		call, _ := item.(map[string]any)
		function, nested := call["function"].(map[string]any)
		if !nested {
			function = call
		}
		arguments, isText := function["arguments"].(string)
		if !isText {
			arguments = jsonText(function["arguments"])
		}
		if arguments == "" || arguments == "null" {
			arguments = "{}"
		}
		if cellText(function["name"]) == "" || json.Unmarshal([]byte(arguments), new(map[string]any)) != nil {
			return nil, errors.New(`a tool call needs a "name", and "arguments" that are a JSON object`)
		}
		calls = append(calls, ToolCall{ID: cellText(call["id"]), Name: cellText(function["name"]), Arguments: arguments})
	}
	return calls, nil
}

func jsonText(value any) string {
	text, _ := json.Append(nil, value, json.SortMapKeys) // the value was read from JSON
	return string(text)
}

// contentText reads text, or a list of text parts.
func contentText(content any) (string, error) {
	if text, ok := scalarText(content); ok {
		return text, nil
	}
	parts, _ := content.([]any)
	var texts []string
	for _, part := range parts {
		if object, ok := part.(map[string]any); ok && object["type"] == "text" {
			texts = append(texts, cellText(object["text"]))
		}
	}
	if texts == nil || len(texts) < len(parts) {
		return "", errors.New("its content is not all text, and only text is read")
	}
	return strings.Join(texts, "\n"), nil
}

// afterQuestion returns the index that follows the last user's message, or 0.
func afterQuestion(messages []Message) int {
	for i, message := range slices.Backward(messages) {
		if message.Role == "user" {
			return i + 1
		}
	}
	return 0
}
