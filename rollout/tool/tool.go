// Package tool holds the built-in tools.
package tool

import (
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// Parse returns the tools in a list of names, as --tools takes it.
func Parse(list string) (tools []rollout.Tool, err error) {
	for _, name := range slices.Compact(strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })) {
		tool, err := New(name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// New returns the tool of that name. There is one: "calculator".
func New(name string) (rollout.Tool, error) {
	if name == "calculator" {
		return calculator{}, nil
	}
	return nil, usage.Unknown("tool", name, "calculator")
}
