package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout"
)

// A toolUser runs the model's tool calls and shows it the results, until it answers.
type toolUser Options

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
			result, err := a.run(ctx, call)
			if err != nil {
				result = "Error: " + err.Error()
			}
			request.Messages = append(request.Messages,
				rollout.Message{Role: rollout.RoleTool, Content: capped(result), ToolCallID: call.ID, ToolFailed: err != nil})
		}
	}
}

func (a toolUser) run(ctx context.Context, call rollout.ToolCall) (string, error) {
	if call.Malformed != "" {
		return "", errors.New(call.Malformed)
	}
	var names []string
	for _, tool := range a.Tools {
		if tool.Spec().Name == call.Name {
			return a.within(ctx, tool, json.RawMessage(call.Arguments))
		}
		names = append(names, tool.Spec().Name)
	}
	return "", usage.Unknown("tool", call.Name, names...)
}

// within gives up on a tool at its deadline, even on one that ignores its context.
func (a toolUser) within(ctx context.Context, tool rollout.Tool, arguments json.RawMessage) (string, error) {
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
const mostResultCharacters = 8000

func capped(result string) string {
	if characters := []rune(result); len(characters) > mostResultCharacters {
		return fmt.Sprintf("%s\n[%d more characters are left out]", string(characters[:mostResultCharacters]), len(characters)-mostResultCharacters)
	}
	return result
}
