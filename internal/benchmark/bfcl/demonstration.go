package bfcl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// demonstration returns a reply for SFT, which has each argument's first accepted value, and no optional one.
func demonstration(expected []call, functions []function, m mode) dataset.Message {
	reply := dataset.Message{Role: rollout.RoleAssistant}
	if expected == nil {
		reply.Content = "None of the functions can do that."
		return reply
	}
	var python []string
	for i, want := range expected {
		required := functionNamed(functions, want.name).Parameters.Required
		arguments := chooseArguments(want.arguments, required)
		var written []string
		for _, name := range slices.Concat(required, slices.Sorted(maps.Keys(arguments))) {
			if value, given := arguments[name]; given {
				written = append(written, m.argument(name)+m.literal(value))
				delete(arguments, name)
			}
		}
		joined := strings.Join(written, ", ")
		if m == native {
			reply.ToolCalls = append(reply.ToolCalls, dataset.ToolCall{
				ID:        fmt.Sprint("call_", i),
				Name:      m.name(want.name),
				Arguments: "{" + joined + "}",
			})
		} else {
			python = append(python, want.name+"("+joined+")")
		}
	}
	if m == prompted {
		reply.Content = "[" + strings.Join(python, ", ") + "]"
	}
	return reply
}

// chooseArguments takes the first accepted value of each argument that may not be left out.
func chooseArguments(expected map[string]any, required []string) map[string]any {
	arguments := map[string]any{}
	for name, value := range expected {
		accepted := listOf(value)
		at := slices.IndexFunc(accepted, func(value any) bool { return !equal(value, "") })
		isOptional := containsEqual("", accepted) && !slices.Contains(required, name)
		if at < 0 || isOptional {
			continue
		}
		arguments[name] = chooseEntries(accepted[at])
		if items, isList := accepted[at].([]any); isList {
			items = slices.Clone(items)
			for i := range items {
				items[i] = chooseEntries(items[i])
			}
			arguments[name] = items
		}
	}
	return arguments
}

// chooseEntries does the same for a value that is a map of accepted values. BFCL looks no deeper.
func chooseEntries(value any) any {
	expected, isMap := value.(map[string]any)
	if !isMap {
		return value
	}
	entries := map[string]any{}
	for key, accepted := range expected {
		if values := listOf(accepted); len(values) > 0 && !containsEqual("", values) {
			entries[key] = values[0]
		}
	}
	return entries
}

func (m mode) argument(name string) string {
	if m == native {
		return jsonText(name) + ": "
	}
	return name + "="
}

// literal writes a value as JSON or as Python, where a whole float keeps its point.
func (m mode) literal(value any) string {
	var parts []string
	switch v := value.(type) {
	case float64:
		if text := jsonText(v); !strings.ContainsAny(text, ".e") {
			return text + ".0"
		}
	case []any:
		for _, item := range v {
			parts = append(parts, m.literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, jsonText(key)+": "+m.literal(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case nil, bool:
		for name, constant := range constants {
			if m == prompted && constant == v {
				return name
			}
		}
	}
	return jsonText(value)
}
