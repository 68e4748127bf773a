package doubles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// A Message is one turn of the conversation that Anthropic was sent.
type Message struct {
	Role, Text  string
	ToolResults []string
}

// Asked is a request that Anthropic accepted.
type Asked struct {
	Model, System string
	Messages      []Message
	Tools         []string
	Stop          []string
}

// An Answer is what the model says, or how the service fails.
type Answer struct {
	Text       string
	Calls      []struct{ Name, Input string } // Input is a JSON object
	StopReason string                         // by default end_turn, or tool_use if there are calls
	Status     int                            // if set, the request fails with this status
}

// Anthropic serves POST /v1/messages and GET /v1/models to the holder of key. Its models are
// claude-test and claude-fixed, which refuses sampling settings and prefill. A prompt may have
// 20,000 characters, and four of them count as a token. Calls to answer may be concurrent.
func Anthropic(key string, answer func(Asked) Answer) http.Handler {
	var ids atomic.Int64
	return route(func(r *http.Request) reply {
		path := r.Method + " " + r.URL.Path
		switch {
		case r.Header.Get("x-api-key") == "":
			return anthropicError(401, "x-api-key header is required")
		case r.Header.Get("x-api-key") != key:
			return anthropicError(401, "invalid x-api-key")
		case r.Header.Get("anthropic-version") == "":
			return anthropicError(400, "anthropic-version: header is required")
		case path == "GET /v1/models":
			return modelList()
		case path != "POST /v1/messages":
			return anthropicError(404, "Not found")
		}
		var req messagesRequest
		data, err := io.ReadAll(r.Body)
		if err = cmp.Or(err, decodeStrictly(data, &req)); err != nil {
			return anthropicError(400, err.Error())
		}
		if req.Model != "" && !slices.Contains(claudes, req.Model) {
			return anthropicError(404, "model: "+req.Model)
		}
		asked, size := req.asked()
		if fault := cmp.Or(req.settingsFault(), req.messagesFault()); fault != "" {
			return anthropicError(400, fault)
		}
		if size > maxPrompt {
			message := fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens(size), maxPrompt/4)
			return anthropicError(400, message)
		}
		return answer(asked).reply(asked, size, ids.Add(1))
	})
}

func modelList() reply {
	var cards []object
	for _, id := range claudes {
		cards = append(cards, object{
			"type":             "model",
			"id":               id,
			"display_name":     id,
			"created_at":       "2026-01-01T00:00:00Z",
			"max_input_tokens": maxPrompt / 4,
		})
	}
	return reply{200, object{"data": cards, "has_more": false, "first_id": claudes[0], "last_id": claudes[1]}}
}

const maxPrompt = 20000 // characters

var (
	claudes  = []string{"claude-test", "claude-fixed"}
	toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)
	toolID   = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
)

func tokens(characters int) int { return (characters + 3) / 4 }

func blank(s string) bool { return strings.TrimSpace(s) == "" }

var errorTypes = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	403: "permission_error",
	404: "not_found_error",
	413: "request_too_large",
	429: "rate_limit_error",
	529: "overloaded_error",
}

func anthropicError(status int, message string) reply {
	detail := object{"type": cmp.Or(errorTypes[status], "api_error"), "message": message}
	return reply{status, object{"type": "error", "error": detail, "request_id": "req_1"}}
}

func (a Answer) reply(asked Asked, size int, id int64) reply {
	if a.Status != 0 {
		return anthropicError(a.Status, cmp.Or(http.StatusText(a.Status), "Overloaded"))
	}
	blocks := []object{}
	reason := "end_turn"
	written := len(a.Text)
	if a.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": a.Text})
	}
	for i, call := range a.Calls {
		blocks = append(blocks, object{
			"type":  "tool_use",
			"id":    fmt.Sprintf("toolu_%d_%d", id, i),
			"name":  call.Name,
			"input": json.RawMessage(cmp.Or(call.Input, "{}")),
		})
		reason = "tool_use"
		written += len(call.Name) + len(call.Input)
	}
	var matched any
	if a.StopReason == "stop_sequence" && len(asked.Stop) > 0 {
		matched = asked.Stop[0]
	}
	return reply{200, object{
		"id":            fmt.Sprint("msg_", id),
		"type":          "message",
		"role":          "assistant",
		"model":         asked.Model,
		"content":       blocks,
		"stop_reason":   cmp.Or(a.StopReason, reason),
		"stop_sequence": matched,
		"usage": object{
			"input_tokens":                tokens(size),
			"output_tokens":               max(1, tokens(written)),
			"cache_creation_input_tokens": 0,
			"cache_read_input_tokens":     0,
		},
	}}
}

type messagesRequest struct {
	Model       string   `json:"model"`
	MaxTokens   *int     `json:"max_tokens"`
	System      content  `json:"system"`
	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
	TopK        *int     `json:"top_k"`
	Stop        []string `json:"stop_sequences"`
	Stream      bool     `json:"stream"`
	Messages    []struct {
		Role    string  `json:"role"`
		Content content `json:"content"`
	} `json:"messages"`
	Tools []struct {
		Type, Name, Description string
		Schema                  object `json:"input_schema"`
		Cache                   object `json:"cache_control"`
	} `json:"tools"`

	// These are accepted and have no effect.
	Metadata, Thinking object
	ToolChoice         object `json:"tool_choice"`
	Output             object `json:"output_config"`
	Cache              object `json:"cache_control"`
}

type block struct {
	Type, Text, ID, Name string
	Input                any
	ToolUseID            string  `json:"tool_use_id"`
	Content              content `json:"content"`
	IsError              bool    `json:"is_error"`
	Cache                object  `json:"cache_control"`
}

// A content is a list of blocks, or a string that stands for one text block.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return decodeStrictly(data, (*[]block)(c))
	}
	if text != "" {
		*c = content{{Type: "text", Text: text}}
	}
	return nil
}

func (c content) text() (s string) {
	for _, b := range c {
		s += b.Text
	}
	return s
}

func (c content) hasBlankText() bool {
	return slices.ContainsFunc(c, func(b block) bool { return b.Type == "text" && blank(b.Text) })
}

func decodeStrictly(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	err := d.Decode(v)
	if field, ok := strings.CutPrefix(fmt.Sprint(err), "json: unknown field "); ok {
		return errors.New(strings.Trim(field, `"`) + ": Extra inputs are not permitted")
	}
	return err
}

// asked also returns the size of the prompt in characters.
func (req messagesRequest) asked() (Asked, int) {
	a := Asked{Model: req.Model, System: req.System.text(), Stop: req.Stop}
	prompt := a.System
	for _, tool := range req.Tools {
		a.Tools = append(a.Tools, tool.Name)
		prompt += tool.Name + tool.Description
	}
	for _, m := range req.Messages {
		message := Message{Role: m.Role, Text: m.Content.text()}
		for _, b := range m.Content {
			if b.Type == "tool_result" {
				message.ToolResults = append(message.ToolResults, b.Content.text())
			}
		}
		a.Messages = append(a.Messages, message)
		prompt += message.Text + strings.Join(message.ToolResults, "")
	}
	return a, len([]rune(prompt))
}

// settingsFault describes the first fault outside the messages, or returns "".
func (req messagesRequest) settingsFault() string {
	fixed := req.Model == "claude-fixed"
	switch {
	case req.Stream:
		return "stream: this double does not stream"
	case req.Model == "":
		return "model: Field required"
	case req.MaxTokens == nil:
		return "max_tokens: Field required"
	case *req.MaxTokens < 0:
		return "max_tokens: Input should be greater than or equal to 0"
	case req.Temperature != nil && (*req.Temperature < 0 || *req.Temperature > 1):
		return "temperature: range: 0..1"
	case fixed && req.Temperature != nil:
		return "`temperature` is deprecated for this model."
	case fixed && (req.TopK != nil || req.TopP != nil && *req.TopP < 0.99):
		return "`top_p` and `top_k` are deprecated for this model."
	case req.Temperature != nil && req.TopP != nil:
		return "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
	case slices.ContainsFunc(req.Stop, blank):
		return "stop_sequences: each stop sequence must contain non-whitespace"
	case req.System.hasBlankText():
		return "system: text content blocks must contain non-whitespace text"
	}
	names := map[string]bool{}
	for i, tool := range req.Tools {
		switch {
		case !toolName.MatchString(tool.Name):
			return fmt.Sprintf("tools.%d.custom.name: String should match pattern '%s'", i, toolName)
		case tool.Schema["type"] != "object":
			return fmt.Sprintf("tools.%d.custom.input_schema.type: Input should be 'object'", i)
		case names[tool.Name]:
			return "tools: Tool names must be unique."
		}
		names[tool.Name] = true
	}
	return ""
}

// messagesFault describes the first fault in the conversation, or returns "".
func (req messagesRequest) messagesFault() string {
	if len(req.Messages) == 0 {
		return "messages: at least one message is required"
	}
	const unanswered = "messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s."
	used := map[string]bool{}
	var open []string // the calls of the message before
	for i, m := range req.Messages {
		prefill := i == len(req.Messages)-1 && m.Role == "assistant"
		text := m.Content.text()
		switch {
		case m.Role != "user" && m.Role != "assistant":
			return fmt.Sprintf("messages.%d: Unexpected role %q", i, m.Role)
		case len(m.Content) == 0 && !prefill:
			return fmt.Sprintf("messages.%d: all messages must have non-empty content", i)
		case m.Content.hasBlankText():
			return "messages: text content blocks must contain non-whitespace text"
		case prefill && req.Model == "claude-fixed":
			return "This model does not support assistant message prefill."
		case prefill && text != strings.TrimRight(text, " \t\r\n"):
			return "messages: final assistant content cannot end with trailing whitespace"
		}
		var calls []string
		for j, b := range m.Content {
			at := fmt.Sprintf("messages.%d.content.%d", i, j)
			_, isObject := b.Input.(object)
			isResult := b.Type == "tool_result" && m.Role == "user"
			switch {
			case isResult && !slices.Contains(open, b.ToolUseID):
				return at + ": unexpected `tool_use_id` found in `tool_result` blocks: " + b.ToolUseID
			case isResult && (b.Content.hasBlankText() || b.IsError && len(b.Content) == 0):
				return at + ".tool_result: text content blocks must contain non-whitespace text"
			case isResult:
				open = slices.DeleteFunc(open, func(id string) bool { return id == b.ToolUseID })
			case len(open) > 0:
				return fmt.Sprintf(unanswered, i-1, strings.Join(open, ", "))
			case b.Type == "text":
			case b.Type != "tool_use" || m.Role != "assistant":
				return fmt.Sprintf("%s: unexpected %q block in a message from the %s", at, b.Type, m.Role)
			case !toolID.MatchString(b.ID):
				return fmt.Sprintf("%s.tool_use.id: String should match pattern '%s'", at, toolID)
			case used[b.ID]:
				return at + ": `tool_use` ids must be unique"
			case b.Name == "":
				return at + ".tool_use.name: Field required"
			case !isObject:
				return at + ".tool_use.input: Input should be a valid dictionary"
			default:
				used[b.ID] = true
				calls = append(calls, b.ID)
			}
		}
		if len(open) > 0 {
			return fmt.Sprintf(unanswered, i-1, strings.Join(open, ", "))
		}
		open = calls
	}
	if len(open) > 0 {
		return fmt.Sprintf(unanswered, len(req.Messages)-1, strings.Join(open, ", "))
	}
	return ""
}
