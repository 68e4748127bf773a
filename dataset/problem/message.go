package problem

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
