package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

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
				rollout.Message{Role: rollout.RoleTool, Content: result, ToolCallID: call.ID, ToolFailed: err != nil})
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
			return tool.Call(ctx, json.RawMessage(call.Arguments))
		}
		names = append(names, tool.Spec().Name)
	}
	return "", usage.Unknown("tool", call.Name, names...)
}
