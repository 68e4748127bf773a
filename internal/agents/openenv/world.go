package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rltool/rltool/rollout"
)

// A world is one instance on the server.
type world struct {
	env        *Env
	connection *connection
	prompt     []rollout.Message
	tools      []rollout.Tool
}

// connect opens the world's connection and resets its instance. After an error, nothing is left open.
func (w *world) connect(ctx context.Context, arguments map[string]any) (first result, err error) {
	limit := w.env.StartTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v (--agent-timeout)", limit))
	defer cancel()
	if w.connection, err = dial(ctx, w.env.client, w.env.url+"/ws"); err != nil {
		return first, err
	}
	err = w.connection.request(ctx, "reset", arguments, &first)
	if err == nil && w.env.action.callsTools() {
		err = w.listTools(ctx)
	}
	if err != nil {
		w.connection.close()
	}
	return first, err
}

// A listedTool has its schema under either name, by the way in which it was asked for.
type listedTool struct {
	Name, Description string
	StepSchema        json.RawMessage `json:"input_schema"`
	MCPSchema         json.RawMessage `json:"inputSchema"`
}

// listTools asks by an action. A server whose action type refuses that one is asked by MCP's own method.
func (w *world) listTools(ctx context.Context) error {
	var listing struct{ Observation, Result struct{ Tools []listedTool } }
	err := w.connection.request(ctx, "step", map[string]string{"type": "list_tools"}, &listing)
	if _, refused := errors.AsType[*serverError](err); refused {
		rpc := map[string]any{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
		err = w.connection.request(ctx, "mcp", rpc, &listing)
	}
	if err != nil {
		return err
	}
	for _, listed := range append(listing.Observation.Tools, listing.Result.Tools...) {
		spec := rollout.ToolSpec{Name: listed.Name, Description: listed.Description, Parameters: listed.StepSchema}
		if spec.Parameters == nil {
			spec.Parameters = listed.MCPSchema
		}
		w.tools = append(w.tools, tool{world: w, spec: spec})
	}
	if w.tools == nil {
		return errors.New("its actions are calls of tools, and it lists none")
	}
	return nil
}

func (w *world) Prompt() []rollout.Message { return w.prompt }

func (w *world) Tools() []rollout.Tool { return w.tools }

// Step takes the reply as an action. Where actions are calls of tools, a reply without one ends the episode.
func (w *world) Step(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	if w.env.action.callsTools() {
		return rollout.Outcome{Done: true}, nil
	}
	action, err := w.env.action.read(rollout.AfterThinking(reply.Content))
	if err != nil {
		return rollout.Outcome{}, err
	}
	r, err := w.act(ctx, action)
	return rollout.Outcome{Observation: r.text(), Reward: float64(r.Reward), Done: r.Done}, err
}

// act sends an action, and tells the errors that it has caused from those of the server.
func (w *world) act(ctx context.Context, action any) (r result, err error) {
	timed, cancel := context.WithTimeout(ctx, w.env.StepTimeout)
	defer cancel()
	err = w.connection.request(timed, "step", action, &r)
	_, refused := errors.AsType[*serverError](err)
	switch {
	case hasCode(err, codeSessionError): // the server hangs up after some invalid actions
		return r, fmt.Errorf("%w: %w", rollout.ErrStuck, err)
	case err == nil, refused:
		return r, err
	case timed.Err() != nil && w.connection.answersPing(ctx):
		return r, fmt.Errorf("%w within %v", rollout.ErrStuck, w.env.StepTimeout)
	}
	return r, fmt.Errorf("%w: the OpenEnv server %s: %w", rollout.ErrUnavailable, w.env.url, err)
}

func (w *world) Close() error {
	w.connection.close()
	w.env.places.free()
	return nil
}

// A tool is called by an action, and not by MCP's own method, since only an action brings a reward.
type tool struct {
	world *world
	spec  rollout.ToolSpec
}

func (t tool) Spec() rollout.ToolSpec { return t.spec }

func (t tool) Call(ctx context.Context, arguments json.RawMessage) (string, error) {
	outcome, err := t.Act(ctx, arguments)
	return outcome.Observation, err
}

func (t tool) Act(ctx context.Context, arguments json.RawMessage) (rollout.Outcome, error) {
	if !json.Valid(arguments) {
		return rollout.Outcome{}, errors.New("the arguments are not JSON")
	}
	r, err := t.world.act(ctx, map[string]any{"type": "call_tool", "tool_name": t.spec.Name, "arguments": arguments})
	if err != nil {
		return rollout.Outcome{}, err
	}
	// A call that fails may still earn a reward, or end the episode.
	output, err := r.toolOutput()
	if err != nil {
		output = "Error: " + err.Error()
	}
	return rollout.Outcome{Observation: output, Reward: float64(r.Reward), Done: r.Done}, nil
}
