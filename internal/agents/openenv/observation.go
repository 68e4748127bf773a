package openenv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// A result is the server's answer to a reset or a step.
type result struct {
	Observation json.RawMessage
	Reward      reward
	Done        bool
}

// A reward is a number, a boolean or null.
type reward float64

func (r *reward) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "true":
		*r = 1
	case "false":
		*r = 0
	default:
		return json.Unmarshal(text, (*float64)(r))
	}
	return nil
}

// A field is one of an observation's, as the model reads it.
type field struct{ name, text string }

// fieldsOf returns an object's fields in the server's order, without the empty ones.
func fieldsOf(object json.RawMessage) (fields []field) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		token, _ := decoder.Token() // the object has been read as JSON before
		name, _ := token.(string)
		var value json.RawMessage
		_ = decoder.Decode(&value)
		if text := textOf(value); !slices.Contains([]string{"", "[]", "{}"}, text) {
			fields = append(fields, field{name: name, text: text})
		}
	}
	return fields
}

// textOf returns a string without its quotes, nothing for null, and any other value as JSON.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// text returns the observation with a line for each field, or a single field's bare value.
// The metadata is for the environment's author, and may hold the solution, so it is left out.
func (r result) text() string {
	fields := slices.DeleteFunc(fieldsOf(r.Observation), func(f field) bool { return f.name == "metadata" })
	return render(fields)
}

// firstText is the text of a reset. An environment that has no observation type of its own can state its task
// only in the metadata, so there the model reads that.
func (r result) firstText() string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(r.Observation, &fields) == nil && len(fields) == 1 && fields["metadata"] != nil {
		return render(fieldsOf(fields["metadata"]))
	}
	return r.text()
}

func render(fields []field) string {
	if len(fields) == 1 {
		return fields[0].text
	}
	var lines []string
	for _, f := range fields {
		lines = append(lines, f.name+": "+f.text)
	}
	return strings.Join(lines, "\n")
}

// toolOutput returns what a tool gave, or its error.
func (r result) toolOutput() (string, error) {
	var call struct {
		Result json.RawMessage
		Error  *struct{ Message string }
	}
	if json.Unmarshal(r.Observation, &call) != nil || call.Result == nil && call.Error == nil {
		return r.text(), nil // the environment answers with an observation of its own type
	}
	if call.Error != nil {
		return "", errors.New(call.Error.Message)
	}
	var mcp struct {
		Content []struct{ Text string }
		IsError bool `json:"is_error"`
	}
	if json.Unmarshal(call.Result, &mcp) != nil || mcp.Content == nil {
		return textOf(call.Result), nil
	}
	var parts []string
	for _, content := range mcp.Content {
		parts = append(parts, cmp.Or(content.Text, "[content that is not text]"))
	}
	if mcp.IsError {
		return "", errors.New(strings.Join(parts, "\n"))
	}
	return strings.Join(parts, "\n"), nil
}
