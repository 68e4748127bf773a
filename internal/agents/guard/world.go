package guard

import (
	"context"
	"errors"

	"github.com/rltool/rltool/rollout"
)

// solveInWorld checks each reply on its way to the world. An agent cannot start again there, so a refused reply
// costs it a turn, in which it reads why.
func (a guarded) solveInWorld(
	ctx context.Context, model rollout.Model, prompt []rollout.Message, inner rollout.World,
) (rollout.Reply, error) {
	world := &guardedWorld{World: inner, guard: a.Guard}
	reply, err := a.agent.Solve(rollout.WithWorld(ctx, world), model, prompt)
	if err != nil {
		return reply, err
	}
	if world.ended != nil {
		if world.wasModified {
			reply.Content = *world.ended
		}
		return reply, nil
	}
	// What stands beside a last call, or is cut off, has not been through Step, and may still be shown.
	reply.Content, err = a.apply(ctx, output, "", reply.Content)
	if errors.As(err, new(refusal)) {
		return reply, nil
	}
	return reply, err
}

// A guardedWorld takes the model's replies as output, and its own answers to them as input.
type guardedWorld struct {
	rollout.World
	guard *Guard
	// ended is the reply that has ended the episode, as the world got it.
	ended       *string
	wasModified bool
}

func (w *guardedWorld) Step(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	passed, err := w.guard.apply(ctx, output, "", reply.Content)
	if err != nil {
		return rollout.Outcome{}, err
	}
	w.wasModified = passed != reply.Content
	reply.Content = passed
	outcome, err := w.World.Step(ctx, reply)
	if outcome.Done {
		w.ended = &passed
	}
	if err == nil && outcome.Observation != "" {
		outcome.Observation, err = w.guard.apply(ctx, input, "", outcome.Observation)
	}
	return outcome, err
}
