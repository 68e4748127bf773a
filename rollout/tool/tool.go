// Package tool holds the built-in tools.
package tool

import (
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout"
)

// New returns the tool of that name. There is one: "calculator".
func New(name string) (rollout.Tool, error) {
	if name == "calculator" {
		return calculator{}, nil
	}
	return nil, usage.Unknown("tool", name, "calculator")
}
