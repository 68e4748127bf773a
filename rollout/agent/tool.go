package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// A toolUser runs the model's tool calls and shows it the results, until it answers.
type toolUser Options

func newToolUser(b builder, _ Spec) (rollout.Agent, error) {
	if len(b.Tools) == 0 || b.MaxTurns < 2 {
		name := b.path[len(b.path)-1]
		return nil, usage.Errorf("the %s agent needs a tool, and --max-turns of 2 or more: "+
			"one to call and one to answer", name)
	}
	return toolUser(b.Options), nil
}

func (a toolUser) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	request := rollout.Request{Messages: slices.Clone(prompt)}
	for _, tool := range a.Tools {
		request.Tools = append(request.Tools, tool.Spec())
	}
	for turn := 1; ; turn++ {
		reply, err := model.Chat(ctx, request)
		if err != nil || reply.CutOff || len(reply.ToolCalls) == 0 || turn == a.MaxTurns {
			return reply, err
		}
		request.Messages = append(request.Messages, reply.Message)
		for _, call := range reply.ToolCalls {
			result, err := a.result(ctx, call)
			if err != nil {
				return reply, err
			}
			request.Messages = append(request.Messages, result)
		}
	}
}

// result returns a call's outcome for the model to read. It fails only if the tool is unavailable.
func (a toolUser) result(ctx context.Context, call rollout.ToolCall) (rollout.Message, error) {
	text, err := a.run(ctx, call)
	if errors.Is(err, rollout.ErrUnavailable) {
		return rollout.Message{}, err
	} else if err != nil {
		text = "Error: " + err.Error()
	}
	return rollout.Message{
		Role:       rollout.RoleTool,
		Content:    truncateResult(text),
		ToolCallID: call.ID,
		ToolFailed: err != nil,
	}, nil
}

func (a toolUser) run(ctx context.Context, call rollout.ToolCall) (string, error) {
	if call.Malformed != "" {
		return "", errors.New(call.Malformed)
	}
	tool, err := findTool(a.Tools, call.Name)
	if err == nil && a.Screen != nil {
		call.Name = tool.Spec().Name
		call, err = a.Screen(ctx, call)
	}
	if err != nil {
		return "", err
	}
	if slices.Contains(a.Untimed, tool.Spec().Name) {
		return tool.Call(ctx, json.RawMessage(call.Arguments))
	}
	return a.callWithTimeout(ctx, tool, json.RawMessage(call.Arguments))
}

// findTool returns the named tool. If no name matches exactly, it ignores case.
func findTool(tools []rollout.Tool, name string) (rollout.Tool, error) {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Spec().Name)
	}
	if at := slices.Index(names, name); at >= 0 {
		return tools[at], nil
	}
	for at, candidate := range names {
		if strings.EqualFold(candidate, name) {
			return tools[at], nil
		}
	}
	return nil, usage.Unknown("tool", name, names...)
}

// callWithTimeout gives up on a tool at its deadline, even on one that ignores its context.
func (a toolUser) callWithTimeout(ctx context.Context, tool rollout.Tool, arguments json.RawMessage) (string, error) {
	limit := cmp.Or(a.ToolTimeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the tool gave no result within %v", limit))
	defer cancel()
	var result string
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = tool.Call(ctx, arguments)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// One result must not fill the model's context.
const maxResultCharacters = 8000

func truncateResult(result string) string {
	characters := []rune(result)
	excess := len(characters) - maxResultCharacters
	if excess <= 0 {
		return result
	}
	return fmt.Sprintf("%s\n[%d more characters are left out]", string(characters[:maxResultCharacters]), excess)
}
