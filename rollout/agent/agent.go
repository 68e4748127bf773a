// Package agent holds the built-in agent patterns.
package agent

import (
	"context"
	"time"

	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout"
)

// Options configure a pattern.
type Options struct {
	Tools []rollout.Tool
	// MaxTurns bounds the replies in an episode.
	MaxTurns int
	// ToolTimeout bounds one call of a tool. Zero means a minute.
	ToolTimeout time.Duration
}

// New returns the pattern "direct", which asks once, or "tool", which runs the model's native tool calls.
func New(name string, options Options) (rollout.Agent, error) {
	switch name {
	case "direct":
		if len(options.Tools) > 0 {
			return nil, usage.Errorf("the direct agent has no tools; leave --tools out, or use --agent tool")
		}
		return direct{}, nil
	case "tool":
		if len(options.Tools) == 0 || options.MaxTurns < 2 {
			return nil, usage.Errorf("the tool agent needs a tool, and --max-turns of 2 or more: one to call and one to answer")
		}
		return toolUser(options), nil
	}
	return nil, usage.Unknown("agent", name, "direct", "tool")
}

type direct struct{}

func (direct) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return model.Chat(ctx, rollout.Request{Messages: prompt})
}
