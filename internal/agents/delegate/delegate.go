// Package delegate lets a model hand a task to a sub-agent, which works in a fresh context and returns a summary.
package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// Toolmaker opens "delegate", or "delegate:AGENT" for a pattern or a named agent.
var Toolmaker = kit.Maker{Argument: "[AGENT]", Open: open}

const (
	// A reply of up to maxReplyBytes bytes is its own summary.
	maxReplyBytes = 800
	summaryTokens = 160
)

const summaryPrompt = "Task: %s\n\nReport: %s\n\n" +
	"Summarise the report in a few sentences. Keep its result, names and numbers."

const (
	description = "Hands a task to an assistant, who sees nothing else, and returns a summary of its result."
	parameters  = `{"type": "object", "properties": {` +
		`"task": {"type": "string", "description": "The task, complete in itself"}}, "required": ["task"]}`
)

type subAgent struct{ rollout.Agent }

func open(_ context.Context, name string, _ kit.Setting) (kit.Kit, error) {
	sub := &subAgent{}
	tool := kit.NewTool("delegate", description, parameters, sub.run)
	bind := func(build func(string) (rollout.Agent, error)) (err error) {
		sub.Agent, err = build(name)
		return err
	}
	return kit.Kit{Tools: []rollout.Tool{tool}, CallsModel: true, Bind: bind}, nil
}

func (s *subAgent) run(ctx context.Context, call struct{ Task string }) (string, error) {
	if strings.TrimSpace(call.Task) == "" {
		return "", errors.New("the task is empty")
	}
	model := kit.Model(ctx)
	reply, err := s.Solve(ctx, model, []rollout.Message{{Role: rollout.RoleUser, Content: call.Task}})
	unfinished := err == nil && (reply.CutOff || len(reply.ToolCalls) > 0)
	if err == nil && !unfinished && len(reply.Content) > maxReplyBytes {
		reply.Content, err = kit.Ask(ctx, model, fmt.Sprintf(summaryPrompt, call.Task, reply.Content), summaryTokens)
	}
	switch {
	case unfinished, errors.Is(err, rollout.ErrOutOfTurns), errors.Is(err, rollout.ErrContextFull):
		return "", errors.New("the assistant did not finish; give it a smaller task")
	case err != nil:
		return "", fmt.Errorf("the sub-agent is %w: %w", rollout.ErrUnavailable, err)
	}
	return cmp.Or(reply.Content, "The assistant said nothing."), nil
}
