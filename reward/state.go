package reward

import "context"

// A TrainerState tells a user's program or function how far training has come, by TRL's names.
type TrainerState struct {
	// GlobalStep counts the steps of the stage that are finished, and MaxSteps all that it is to take.
	GlobalStep int `json:"global_step"`
	MaxSteps   int `json:"max_steps"`
}

type trainerStateKey struct{}

// WithTrainerState returns a context under which rewards are told that state.
func WithTrainerState(ctx context.Context, state TrainerState) context.Context {
	return context.WithValue(ctx, trainerStateKey{}, state)
}

// trainerStateOf is step 0 of 1 outside training. A function may divide by MaxSteps, so that is never 0.
func trainerStateOf(ctx context.Context) TrainerState {
	state, _ := ctx.Value(trainerStateKey{}).(TrainerState)
	state.MaxSteps = max(state.MaxSteps, state.GlobalStep+1)
	return state
}
