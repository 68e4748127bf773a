package openenv

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// An actionType is the JSON schema of an environment's actions. It turns the model's replies into them.
type actionType struct {
	Properties map[string]json.RawMessage `json:"properties"`
	Required   []string                   `json:"required,omitempty"`
	Defs       json.RawMessage            `json:"$defs,omitempty"`
}

// withoutMetadata leaves out the field that every action has, and that is not the model's to fill.
func (a actionType) withoutMetadata() actionType {
	a.Properties = maps.Clone(a.Properties)
	delete(a.Properties, "metadata")
	return a
}

// callsTools is true of MCP's actions, and of the base class, under which the server takes those too.
func (a actionType) callsTools() bool {
	onlyListsTools := len(a.Properties) == 1 && strings.Contains(string(a.Properties["type"]), "list_tools")
	return len(a.Properties) == 0 || a.Properties["tool_name"] != nil || onlyListsTools
}

// mainField returns the one field that makes an action, or "" if it takes several.
func (a actionType) mainField() string {
	names := a.Required
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(a.Properties))
	}
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

// isText reports whether an action is one free text, such as a move in words or a program.
func (a actionType) isText() bool {
	var field struct {
		Type string
		Enum []any
	}
	_ = json.Unmarshal(a.Properties[a.mainField()], &field) // without such a field, it has no type
	return len(a.Properties) == 1 && field.Type == "string" && field.Enum == nil
}

// instructions tell the model how to write an action, unless any text is one.
func (a actionType) instructions() string {
	if a.isText() {
		return ""
	}
	schema, _ := json.Marshal(a) // it was read from JSON
	return "Reply with your next action, as one JSON object that fits this schema:\n" + string(schema)
}

var errNoAction = errors.New("the reply holds no action; write one JSON object")

// read returns the action in a reply: its first JSON object, or else the whole reply as the main field's value.
func (a actionType) read(reply string) (any, error) {
	reply = strings.TrimSpace(reply)
	if a.isText() {
		return map[string]string{a.mainField(): reply}, nil
	}
	for at, c := range reply {
		var object json.RawMessage
		if c == '{' && json.NewDecoder(strings.NewReader(reply[at:])).Decode(&object) == nil {
			return object, nil
		}
	}
	if a.mainField() == "" {
		return nil, errNoAction
	}
	isString := strings.Contains(string(a.Properties[a.mainField()]), `"string"`)
	if json.Valid([]byte(reply)) && !isString {
		return map[string]any{a.mainField(): json.RawMessage(reply)}, nil
	}
	return map[string]any{a.mainField(): reply}, nil
}
