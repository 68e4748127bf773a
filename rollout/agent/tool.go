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
	if !b.InWorld && (len(b.Tools) == 0 || b.MaxTurns < 2) {
		name := b.path[len(b.path)-1]
		return nil, usage.Errorf("the %s agent needs a tool, and --max-turns of 2 or more: "+
			"one to call and one to answer", name)
	}
	return toolUser(b.Options), nil
}

func (a toolUser) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	a = a.inWorld(ctx)
	request := rollout.Request{Messages: slices.Clone(prompt), Tools: specsOf(a.Tools)}
	if rollout.WorldOf(ctx) != nil {
		return a.solveInWorld(ctx, model, request)
	}
	for turn := 1; ; turn++ {
		reply, err := model.Chat(ctx, request)
		if err != nil || reply.CutOff || len(reply.ToolCalls) == 0 || turn == a.MaxTurns {
			return reply, err
		}
		request.Messages = append(request.Messages, reply.Message)
		for _, call := range reply.ToolCalls {
			result, _, err := a.result(ctx, call)
			if err != nil {
				return reply, err
			}
			request.Messages = append(request.Messages, result)
		}
	}
}

func specsOf(tools []rollout.Tool) (specs []rollout.ToolSpec) {
	for _, tool := range tools {
		specs = append(specs, tool.Spec())
	}
	return specs
}

// result returns a call's outcome for the model to read, and whether it has ended the episode in a world.
// It fails only if the tool is unavailable.
func (a toolUser) result(ctx context.Context, call rollout.ToolCall) (result rollout.Message, done bool, err error) {
	// A tool may be an agent, whose replies are no actions in the world.
	outcome, err := a.run(rollout.WithWorld(ctx, nil), call)
	if errors.Is(err, rollout.ErrUnavailable) {
		return result, false, err
	} else if err != nil {
		outcome.Observation = "Error: " + err.Error()
	}
	result = rollout.Message{
		Role:       rollout.RoleTool,
		Content:    truncateResult(outcome.Observation),
		ToolCallID: call.ID,
		ToolFailed: err != nil,
	}
	rollout.Observe(ctx, result)
	return result, outcome.Done, nil
}

func (a toolUser) run(ctx context.Context, call rollout.ToolCall) (outcome rollout.Outcome, err error) {
	if call.Malformed != "" {
		return outcome, errors.New(call.Malformed)
	}
	tool, err := findTool(a.Tools, call.Name)
	if err == nil && a.Screen != nil {
		call.Name = tool.Spec().Name
		call, err = a.Screen(ctx, call)
	}
	if err != nil {
		return outcome, err
	}
	arguments := json.RawMessage(call.Arguments)
	if acting, ofWorld := tool.(rollout.ActingTool); ofWorld {
		return acting.Act(ctx, arguments)
	}
	if slices.Contains(a.Untimed, tool.Spec().Name) {
		outcome.Observation, err = tool.Call(ctx, arguments)
	} else {
		outcome.Observation, err = a.callWithTimeout(ctx, tool, arguments)
	}
	return outcome, err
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
