package rollout

import (
	"slices"

	"github.com/rltool/rltool/dataset/problem"
)

// A Group is the episodes of one problem.
type Group struct {
	Problem  problem.Problem
	Episodes []Episode
}

// An Episode is the record of one attempt at a problem.
type Episode struct {
	// Output is the text to grade. It is empty unless the episode stopped with an answer.
	Output string `json:"output"`
	Stop   Stop   `json:"stop"`
	// Error says why a failed episode failed.
	Error string `json:"error,omitempty"`
	// Refused is true if it failed because the server would not take this problem, which is no outage.
	Refused bool `json:"refused,omitempty"`
	// Turns form a tree, in which a parent comes before its children.
	Turns []Turn `json:"turns"`
	// UserTurns are a simulated user's. They stand apart, so that nothing trains them or counts them as the policy's.
	UserTurns []UserTurn `json:"user_turns,omitempty"`
	// World is nil unless the episode acted in an environment.
	World *Visit `json:"world,omitempty"`
	Notes
}

// A Stop is the way in which an episode ended.
type Stop string

// The ways to end. Only a failed episode is not the model's doing, and it is never scored.
const (
	StopAnswer   Stop = "answer"
	StopCutOff   Stop = "cut_off"   // at the token limit, or with the context filled after the model wrote
	StopToolCall Stop = "tool_call" // out of turns, still calling tools or acting in its world
	StopFailed   Stop = "failed"
)

// A Move says that a version of the policy sampled a turn's tokens from an index on.
type Move struct {
	From          int `json:"from"`
	PolicyVersion int `json:"policy_version"`
}

// A Turn is one call to the model. Its ids are absent where a server offers only chat.
type Turn struct {
	// Parent is the index of the turn that this one continues, or -1.
	Parent int `json:"parent"`
	// Input is the messages that are new since the parent, and PromptIDs the ids.
	Input     []Message `json:"input"`
	PromptIDs []int     `json:"prompt_ids,omitempty"`

	Reply      Reply `json:"reply"`
	SampledIDs []int `json:"sampled_ids,omitempty"`
	// Logprobs has an entry for each sampled id, or is empty.
	Logprobs []float64 `json:"logprobs,omitempty"`
	// AtStop is true if a stop string ended the ids, which then lack an end-of-turn token.
	AtStop bool `json:"at_stop,omitempty"`
	// Model is a chat server's name for the model that answered.
	Model string `json:"model,omitempty"`
	// InPlaceOf names the model that was asked for, if its fallback answered.
	InPlaceOf string `json:"in_place_of,omitempty"`
	// Echo is what the policy's API wants back with the reply in later calls, such as signed thinking.
	Echo any `json:"-"`
	// PromptTokens is a chat server's own count of the whole prompt, if it gives one.
	PromptTokens int `json:"prompt_tokens,omitempty"`
	// Tokens counts the sampled tokens, also where their ids are absent.
	Tokens        int  `json:"tokens"`
	PolicyVersion int  `json:"policy_version"`
	Trained       bool `json:"trained"`
	// Moves lists the later versions that took over, if the policy was updated before the reply had ended.
	Moves []Move `json:"moves,omitempty"`
	// Outside is true if another model than the policy answered.
	Outside bool `json:"outside,omitempty"`

	// Reward is what the reply earned in an environment. The last turn that acted also has the score of the end state.
	Reward float64 `json:"reward,omitempty"`
	// Observation is what followed the reply in an environment: a result for each call, or the answer to its text.
	Observation []Message `json:"observation,omitempty"`
}

// Return is the sum of what the turns earned.
func (e Episode) Return() (sum float64) {
	for _, turn := range e.Turns {
		sum += turn.Reward
	}
	return sum
}

// Path returns the indexes of the turns from a root down to the given turn. Turn -1 has none.
func (e Episode) Path(turn int) []int {
	var path []int
	// A parent that is not an earlier turn ends the path, so a damaged record cannot make it endless.
	child := len(e.Turns)
	for turn >= 0 && turn < child {
		path = append(path, turn)
		child = turn
		turn = e.Turns[turn].Parent
	}
	slices.Reverse(path)
	return path
}

// Messages returns the conversation as it stood after the given turn.
func (e Episode) Messages(turn int) []Message {
	var messages []Message
	for _, i := range e.Path(turn) {
		messages = append(messages, e.Turns[i].Input...)
		messages = append(messages, e.Turns[i].Reply.Message)
	}
	return messages
}

// Tokens counts the tokens that the policy sampled in all turns.
func (e Episode) Tokens() int {
	total := 0
	for _, turn := range e.Turns {
		if !turn.Outside {
			total += turn.Tokens
		}
	}
	return total
}

// ToolCalls returns the calls of all turns, malformed ones too.
func (e Episode) ToolCalls() []ToolCall {
	var calls []ToolCall
	for _, turn := range e.Turns {
		calls = append(calls, turn.Reply.ToolCalls...)
	}
	for _, action := range e.Actions {
		calls = append(calls, action.ToolCall)
	}
	return calls
}
