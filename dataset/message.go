package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
)

func newMessage(role, content string) Message { return Message{Role: role, Content: content} }

func usesTools(m Message) bool { return m.Role == "tool" || len(m.ToolCalls) > 0 }

func isUntrained(m Message) bool { return m.Untrained }

func isTrained(m Message) bool { return m.Role == "assistant" && !m.Untrained }

// conversation reads OpenAI's, ShareGPT's or ms-swift's messages, and returns nil for any other value.
func (e *edition) conversation(value any) (messages []Message, err error) {
	list, _ := value.([]any)
	if len(list) == 1 && notObject(list[0]) {
		return e.conversation(list[0])
	}
	if len(list) == 0 || slices.ContainsFunc(list, notObject) {
		return nil, nil
	}
	for i, item := range list {
		fields := item.(map[string]any)
		message, err := e.readMessage(fields)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		// ms-swift gives a reply's text and each of its calls a message of their own.
		last := len(messages) - 1
		if last >= 0 && messages[last].Role == "assistant" && plainName(roleOf(fields)) == "toolcall" {
			messages[last].ToolCalls = append(messages[last].ToolCalls, message.ToolCalls...)
			messages[last].Untrained = messages[last].Untrained || message.Untrained
			continue
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// fieldOf returns a message's field under OpenAI's name or ShareGPT's.
func fieldOf(fields map[string]any, name, otherName string) any {
	if value, ok := fields[name]; ok {
		return value
	}
	columns := columnsOf(fields)
	return valueAt(columns, findAny(columns, name, otherName))
}

func roleOf(fields map[string]any) string { return cellText(fieldOf(fields, "role", "from")) }

func (e *edition) readMessage(fields map[string]any) (message Message, err error) {
	role := plainName(roleOf(fields))
	content := fieldOf(fields, "content", "value")
	message.Role = e.roles[role]
	if message.Role == "" {
		return message, fmt.Errorf("it has the role %q; only system, user, assistant and tool are read", roleOf(fields))
	}
	if e.mediaColumn != nil {
		for name, value := range fields {
			if name != "role" && name != "content" && e.mediaColumn.MatchString(name) && holdsMedia(value) {
				return message, errMedia
			}
		}
	}
	calls := fields["tool_calls"]
	if call := fields[e.oneCallField]; e.oneCallField != "" && isEmpty(calls) && !isEmpty(call) {
		calls = call
	}
	if role == "functioncall" || role == "toolcall" { // the call is the whole message
		calls, content = content, nil
	}
	if message.ToolCalls, err = readCalls(calls); err != nil {
		return message, err
	}
	if _, isObject := content.(map[string]any); isObject && message.Role == "tool" {
		content = jsonText(content)
	}
	message.ToolCallID = cellText(fields["tool_call_id"])
	if message.Role != "assistant" {
		message.Content, err = contentText(content)
		return message, err
	}
	reasoning, content := e.takeReasoning(fields, content)
	message.Content, err = contentText(content)
	message.Content = withReasoning(reasoning, message.Content)
	message.Untrained = slices.ContainsFunc(e.weightFields, func(name string) bool {
		taught, given := parseBool(fields[name])
		return given && !taught
	})
	return message, err
}

// takeReasoning returns a reply's reasoning, from a field or from parts of its content, and the content without it.
func (e *edition) takeReasoning(fields map[string]any, content any) (reasoning string, rest any) {
	for _, name := range e.reasoningNames {
		if text, isText := fields[name].(string); isText && reasoning == "" {
			reasoning = cellText(text)
		}
	}
	parts, _ := content.([]any)
	var others []any
	for _, part := range parts {
		object, _ := part.(map[string]any)
		if kind := cellText(object["type"]); slices.Contains(e.reasoningNames, kind) {
			reasoning = strings.TrimSpace(reasoning + "\n" + cmp.Or(cellText(object[kind]), cellText(object["text"])))
		} else {
			others = append(others, part)
		}
	}
	switch len(others) {
	case len(parts):
		return reasoning, content
	case 0:
		return reasoning, nil
	}
	return reasoning, others
}

const thinkOpen, thinkClose = "<think>", "</think>"

// withReasoning puts reasoning at the start of a reply, which is where chat templates look for it.
func withReasoning(reasoning, reply string) string {
	if reasoning == "" || strings.HasPrefix(reply, thinkOpen) {
		return reply
	}
	reasoning = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(reasoning, thinkOpen), thinkClose))
	return strings.TrimSpace(thinkOpen + "\n" + reasoning + "\n" + thinkClose + "\n\n" + reply)
}

// afterReasoning returns what a reply says once it has thought. One that says nothing then is returned whole.
func afterReasoning(reply string) string {
	_, after, _ := strings.Cut(reply, thinkClose)
	return cmp.Or(strings.TrimSpace(after), reply)
}

// readCalls reads a call or a list of them, as JSON or as text that holds it.
func readCalls(value any) (calls []ToolCall, err error) {
	if text, isText := value.(string); isText && text != "" {
		if _, err := json.Parse([]byte(text), &value, json.UseNumber); err != nil {
			return nil, fmt.Errorf("its tool call is not JSON: %w", err)
		}
	}
	list, _ := value.([]any)
	if isJSONObject(value) {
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
		name := cellText(function["name"])
		if name == "" || json.Unmarshal([]byte(arguments), new(map[string]any)) != nil {
			return nil, errors.New(`a tool call needs a "name", and "arguments" that are a JSON object`)
		}
		calls = append(calls, ToolCall{ID: cellText(call["id"]), Name: name, Arguments: arguments})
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
		object, _ := part.(map[string]any)
		if kind := cellText(object["type"]); kind == "text" {
			texts = append(texts, cellText(object["text"]))
		} else if mediaPart.MatchString(kind) {
			return "", errMedia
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
