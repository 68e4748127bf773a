package dataset

import "encoding/json"

// Messages as TRL and chat templates take them. A set without tools or weights has no columns for them.

type textMessage struct {
	Role    string `json:"role" parquet:"role"`
	Content string `json:"content" parquet:"content"`
}

type toolMessage struct {
	Role       string        `json:"role" parquet:"role"`
	Content    string        `json:"content" parquet:"content"`
	ToolCalls  []writtenCall `json:"tool_calls,omitempty" parquet:"tool_calls,list,optional"`
	ToolCallID string        `json:"tool_call_id,omitempty" parquet:"tool_call_id,optional"`
	// Weight is 0 for a reply that is not to be taught, as in OpenAI's fine-tuning files.
	Weight *int32 `json:"weight,omitempty" parquet:"weight,optional"`
}

type writtenCall struct {
	ID       string          `json:"id,omitempty" parquet:"id"`
	Type     string          `json:"type" parquet:"type"`
	Function writtenFunction `json:"function" parquet:"function"`
}

type writtenFunction struct {
	Name      string    `json:"name" parquet:"name"`
	Arguments arguments `json:"arguments" parquet:"arguments"`
}

// arguments are an object in JSON, and text in Parquet, whose columns have one shape.
type arguments string

func (a arguments) MarshalJSON() ([]byte, error) { return json.RawMessage(a).MarshalJSON() }

func asText(messages []Message) (written []textMessage) {
	for _, m := range messages {
		written = append(written, textMessage{m.Role, m.Content})
	}
	return written
}

func withTools(messages []Message) (written []toolMessage) {
	for _, m := range messages {
		message := toolMessage{Role: m.Role, Content: m.Content, ToolCallID: m.ToolCallID}
		if m.Untrained {
			message.Weight = new(int32)
		}
		for _, call := range m.ToolCalls {
			function := writtenFunction{call.Name, arguments(call.Arguments)}
			message.ToolCalls = append(message.ToolCalls, writtenCall{call.ID, "function", function})
		}
		written = append(written, message)
	}
	return written
}
