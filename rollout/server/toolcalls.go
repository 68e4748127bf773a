package server

import (
	"encoding/json"
	"strings"

	"github.com/rltool/rltool/rollout"
)

// A toolParser splits a reply into its text and its calls. A broken call is kept, marked as malformed.
type toolParser func(text string) (content string, calls []rollout.ToolCall)

// parseHermes reads <tool_call>{"name": ..., "arguments": ...}</tool_call>, as Qwen and Granite write it.
func parseHermes(text string) (string, []rollout.ToolCall) {
	content, rest := splitThinking(text)
	var calls []rollout.ToolCall
	for {
		before, inside, found := strings.Cut(rest, "<tool_call>")
		// After some text, Granite often leaves the opening tag out.
		if unopened, _, closed := strings.Cut(before, "</tool_call>"); closed && strings.Contains(unopened, `{"name"`) {
			at := strings.Index(unopened, `{"name"`)
			before, inside = rest[:at], rest[at:]
			found = true
		}
		content += before
		if !found {
			break
		}
		inside, rest = cutCall(inside)
		calls = append(calls, parseCall(inside))
	}
	if calls == nil {
		return text, nil
	}
	return strings.TrimSpace(content), calls
}

// cutCall ends a call at the first closing tag after its JSON, which may hold such a tag in a string.
func cutCall(text string) (call, rest string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	from := 0
	if decoder.Decode(new(json.RawMessage)) == nil {
		from = int(decoder.InputOffset())
	}
	call, rest, _ = strings.Cut(text[from:], "</tool_call>")
	return text[:from] + call, rest
}

// parseLlama3 reads a reply that is nothing but {"name": ..., "parameters": ...}, after any thinking.
func parseLlama3(text string) (string, []rollout.ToolCall) {
	thinking, answer := splitThinking(text)
	body, tagged := strings.CutPrefix(strings.TrimSpace(answer), "<|python_tag|>")
	looksLikeCall := strings.HasPrefix(body, "{") &&
		strings.Contains(body, `"name"`) && strings.Contains(body, `"parameters"`)
	if !tagged && !looksLikeCall {
		return text, nil
	}
	return thinking, []rollout.ToolCall{parseCall(body)}
}

// splitThinking sets the think block apart: a call that the model only considers is not made.
func splitThinking(text string) (thinking, answer string) {
	answer = rollout.AfterThinking(text)
	return text[:len(text)-len(answer)], answer
}

func parseCall(text string) rollout.ToolCall {
	var written writtenCall
	if err := json.Unmarshal([]byte(text), &written); err != nil {
		return rollout.ToolCall{
			Arguments: strings.TrimSpace(text),
			Malformed: "the call is invalid JSON: " + err.Error(),
		}
	}
	return written.toolCall()
}

// A writtenCall is a tool call as a model or a server wrote it, not yet checked.
type writtenCall struct {
	Name                  string
	Arguments, Parameters json.RawMessage
}

// toolCall checks the call. The arguments may be an object or a string that holds one: models write both, and a
// server may encode the string again.
func (w writtenCall) toolCall() rollout.ToolCall {
	written := w.Arguments
	if written == nil {
		written = w.Parameters
	}
	call := rollout.ToolCall{Name: w.Name, Arguments: string(written)}
	for {
		var inner string
		if json.Unmarshal([]byte(call.Arguments), &inner) != nil {
			break
		}
		call.Arguments = inner
	}
	if strings.TrimSpace(call.Arguments) == "" {
		call.Arguments = "{}"
	}
	var object map[string]json.RawMessage
	switch {
	case call.Name == "":
		call.Malformed = `the call has no "name"`
	case !json.Valid([]byte(call.Arguments)):
		call.Malformed = "the arguments are invalid JSON"
	case json.Unmarshal([]byte(call.Arguments), &object) != nil:
		call.Malformed = "the arguments must be a JSON object"
	}
	return call
}
