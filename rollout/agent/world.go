package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// CheckActs refuses an agent that cannot act in an environment. Those patterns try a task several times over, or
// hand out its parts, and a world has one state, in which no action can be taken back.
func (all Specs) CheckActs(name string) error {
	seen := map[string]bool{"": true} // which is direct or tool
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if seen[next] {
			continue
		}
		seen[next] = true
		spec := all[next]
		if _, known := patterns()[spec.pattern(next)]; !known {
			continue // building it says so
		}
		if isProgram(next) {
			return usage.Errorf("the agent %s is a program, which brings its own tools, and cannot act in --env; "+
				"use one or the other", next)
		}
		if !slices.Contains([]string{"direct", "tool", "react", "cot", "router"}, spec.pattern(next)) {
			return usage.Errorf("the agent %s cannot act in an environment, since the pattern %s needs several "+
				"conversations, and a world has one; use direct, tool, react, cot or router", next, spec.pattern(next))
		}
		spec.Adviser = "" // it does not act
		queue = append(queue, spec.Inner()...)
	}
	return nil
}

// inWorld returns the tool user with the tools of the episode's world, if there is one, after its own.
func (a toolUser) inWorld(ctx context.Context) toolUser {
	if world := rollout.WorldOf(ctx); world != nil {
		a.Tools = slices.Concat(a.Tools, world.Tools())
	}
	return a
}

// takeStep gives the world a reply that calls no tool.
// It returns what the model reads next, unless the episode is over.
func takeStep(ctx context.Context, reply rollout.Message) (observation rollout.Message, done bool, err error) {
	reply.Content = strings.TrimSpace(rollout.AfterThinking(reply.Content)) // a move that it only thinks of is not made
	outcome, err := rollout.WorldOf(ctx).Step(ctx, reply)
	if errors.Is(err, rollout.ErrUnavailable) {
		return observation, false, err
	} else if err != nil {
		outcome.Observation = "Error: " + err.Error()
	}
	observation = user(truncateResult(outcome.Observation))
	if observation.Content != "" || !outcome.Done {
		rollout.Observe(ctx, observation)
	}
	return observation, outcome.Done, nil
}

// solveInWorld is Solve for an episode that has a world. There even the last turn's action is carried out.
func (a toolUser) solveInWorld(
	ctx context.Context, model rollout.Model, request rollout.Request,
) (rollout.Reply, error) {
	for turn := 1; ; turn++ {
		reply, err := model.Chat(ctx, request)
		if err != nil || reply.CutOff {
			return reply, err
		}
		observations, done, err := a.carryOut(ctx, reply.Message)
		if err != nil || done {
			return reply, err
		}
		if turn >= a.MaxTurns {
			return reply, rollout.ErrOutOfTurns
		}
		request.Messages = slices.Concat(request.Messages, []rollout.Message{reply.Message}, observations)
	}
}

// carryOut runs a reply's calls in order, until one ends the episode. A reply without calls is a step.
func (a toolUser) carryOut(
	ctx context.Context, reply rollout.Message,
) (observations []rollout.Message, done bool, err error) {
	if len(reply.ToolCalls) == 0 {
		observation, done, err := takeStep(ctx, reply)
		return []rollout.Message{observation}, done, err
	}
	for _, call := range reply.ToolCalls {
		result, done, err := a.result(ctx, call)
		if err != nil || done {
			return nil, done, err
		}
		observations = append(observations, result)
	}
	return observations, false, nil
}

// solveInWorld takes a final answer as a step. An action may be repeated, since the world may have changed.
func (a react) solveInWorld(ctx context.Context, model rollout.Model, request rollout.Request) (rollout.Reply, error) {
	reminded := false
	for turn := 1; ; turn++ {
		reply, err := model.Chat(ctx, request)
		if err != nil || reply.CutOff {
			return reply, err
		}
		request.Messages = append(request.Messages, reply.Message)
		next := user(a.prompts["reminder"])
		done := false
		switch m := a.read(reply.Content); {
		case m.call != nil:
			next.Content, done, err = a.callAndNote(ctx, *m.call)
			next.Content = a.prompts.fill("observation", "result", next.Content)
		case m.final:
			next, done, err = takeStep(ctx, assistant(m.answer))
			reply.Content = "Final Answer: " + m.answer
		case reminded || turn >= a.MaxTurns:
			next, done, err = takeStep(ctx, reply.Message)
		default:
			reminded = true
			rollout.Observe(ctx, next)
		}
		if err != nil || done {
			return reply, err
		}
		if turn >= a.MaxTurns {
			return reply, rollout.ErrOutOfTurns
		}
		request.Messages = append(request.Messages, next)
	}
}
