// Package rollout runs agents on problems, and records every call that they make to a model.
//
// An [Agent] talks to a [Model]. The Model that a [Runner] hands it records each call to a [Policy]
// as a [Turn]. The turns are an [Episode], and the episodes of one problem are a [Group].
package rollout

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rltool/rltool/dataset/problem"
)

// An Agent is any code that talks to a model in order to solve a problem.
// It must be safe for concurrent use.
type Agent interface {
	// Solve returns the reply to grade. Its error is the machinery's failure, never a wrong answer.
	Solve(ctx context.Context, model Model, prompt []Message) (Reply, error)
}

// A Model writes the next assistant message. It is safe for concurrent use.
type Model interface {
	Chat(ctx context.Context, request Request) (Reply, error)
}

// A Tool is something that a model may call. It must be safe for concurrent use.
type Tool interface {
	Spec() ToolSpec
	// Call returns the result. The model is shown an error in its place, and goes on, unless that is [ErrUnavailable].
	Call(ctx context.Context, arguments json.RawMessage) (string, error)
}

// ErrUnavailable marks a tool's error that is none of the model's doing. The episode then fails.
var ErrUnavailable = errors.New("unavailable")

// ErrOutOfTurns is an agent's error for a conversation that would go on past its limit. The episode has no answer.
var ErrOutOfTurns = errors.New("the conversation has reached --max-turns")

// A ToolSpec describes a tool to the model.
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameters is a JSON schema. It stays raw because the order of its keys reaches the prompt.
	Parameters json.RawMessage `json:"parameters"`
	// Returns is the schema of the result, if any. Only a chat template gets it, as it does from TRL.
	Returns json.RawMessage `json:"return,omitempty"`
}

// A Request is a conversation so far, and the tools on offer.
type Request struct {
	Messages []Message
	Tools    []ToolSpec
	// Reworded is the question that the last message asks, where the agent has put that in its own words.
	Reworded string
	// Prefill is how the reply begins. The model goes on from there, and the reply holds both.
	Prefill string
	// Stop ends the reply before any of these strings, in its ids as in its text.
	Stop []string
	// End, if set, returns how many bytes of the reply's text to keep. The ids are cut there too.
	End func(text string) int
	// Limit, if above 0, lowers the token limit.
	Limit int
	// Varied samples at temperature 1, also where the run is greedy.
	Varied bool
	// Outside, if set, answers in the policy's place, and its turn is not trained. It must be comparable.
	Outside Policy
}

// A Reply is an assistant message.
type Reply struct {
	Message
	// CutOff is true if the token limit ended it.
	CutOff bool `json:"cut_off,omitempty"`
	// Thinking is what an API has set apart from the content. A model that rltool runs has it in the content.
	Thinking string `json:"thinking,omitempty"`
}

// The roles of messages.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// A Message is one entry of a conversation.
type Message = problem.Message

// A ToolCall is a model's attempt to call a tool.
type ToolCall = problem.ToolCall
