package server

import (
	"cmp"
	"encoding/json"
	"slices"
)

// A chatMessage is a chat server's reply, in any of the shapes that servers give it.
type chatMessage struct {
	// Content is text, or a list of parts.
	Content json.RawMessage
	// Refusal is the model's own words where it declines. They are its answer.
	Refusal          string
	Reasoning        any
	ReasoningContent any `json:"reasoning_content"`
	ToolCalls        []struct {
		ID       string
		Function writtenCall
	} `json:"tool_calls"`
}

// text returns what the model said, and whether the server has set any reasoning apart from that.
func (m chatMessage) text() (text string, reasoned bool, err error) {
	reasoned = slices.ContainsFunc([]any{m.Reasoning, m.ReasoningContent}, func(reasoning any) bool {
		return reasoning != nil && reasoning != ""
	})
	if m.Content == nil || json.Unmarshal(m.Content, &text) == nil {
		return cmp.Or(text, m.Refusal), reasoned, nil
	}
	var parts []struct{ Type, Text, Refusal string }
	if json.Unmarshal(m.Content, &parts) != nil {
		return "", false, notUnderstood("its content is neither text nor a list of parts")
	}
	for _, part := range parts {
		switch part.Type {
		case "text", "output_text", "refusal":
			text += part.Text + part.Refusal
		case "thinking", "reasoning":
			reasoned = true
		default:
			return "", false, notUnderstood("its content has a part of the type %.40q", part.Type)
		}
	}
	return cmp.Or(text, m.Refusal), reasoned, nil
}
