package server

import (
	"cmp"
	"encoding/json"
)

// A chatMessage is a chat server's reply, in any of the shapes that servers give it.
type chatMessage struct {
	// Content is text, or a list of parts.
	Content json.RawMessage
	// Refusal is the model's own words where it declines. They are its answer.
	Refusal          string
	Reasoning        any
	ReasoningContent any        `json:"reasoning_content"`
	ToolCalls        []chatCall `json:"tool_calls"`
}

type chatCall struct {
	ID           string
	Function     writtenCall
	ExtraContent json.RawMessage `json:"extra_content"`
}

type contentPart struct {
	Type, Text, Refusal string
	// Thinking is text, or a list of text parts.
	Thinking json.RawMessage
}

// text returns what the model said, without any thinking that the server has set apart.
func (m chatMessage) text() (text string, err error) {
	if m.Content == nil || json.Unmarshal(m.Content, &text) == nil {
		return cmp.Or(text, m.Refusal), nil
	}
	var parts []contentPart
	if json.Unmarshal(m.Content, &parts) != nil {
		return "", notUnderstood("its content is neither text nor a list of parts")
	}
	for _, part := range parts {
		switch part.Type {
		case "text", "output_text", "refusal":
			text += part.Text + part.Refusal
		case "thinking", "reasoning":
		default:
			return "", notUnderstood("its content has a part of the type %.40q", part.Type)
		}
	}
	return cmp.Or(text, m.Refusal), nil
}

// thinking returns the text of that thinking. A server may also show only that there was some.
func (m chatMessage) thinking() (text string, found bool) {
	for _, field := range []any{m.ReasoningContent, m.Reasoning} {
		if field != nil && field != "" {
			text, _ = field.(string)
			return text, true
		}
	}
	var parts []contentPart
	_ = json.Unmarshal(m.Content, &parts) // plain text has none
	for _, part := range parts {
		if part.Type == "thinking" || part.Type == "reasoning" {
			inner, _ := chatMessage{Content: part.Thinking}.text() // any other shape is left out
			text += part.Text + inner
			found = true
		}
	}
	return text, found
}

// A chatEcho goes back with a reply that made calls. Without it, DeepSeek and Gemini refuse the calls' results.
type chatEcho struct {
	reasoningContent string
	extraByCall      map[string]json.RawMessage
}

func (m chatMessage) echo() chatEcho {
	echo := chatEcho{extraByCall: map[string]json.RawMessage{}}
	for _, made := range m.ToolCalls {
		echo.reasoningContent, _ = m.ReasoningContent.(string)
		echo.extraByCall[made.ID] = made.ExtraContent
	}
	return echo
}
