package rollout

import (
	"context"
	"encoding/json"
)

// Notes are what an agent adds to its episode's record, beside the calls to the model.
type Notes struct {
	// Actions are the tool calls that the model wrote as plain text, which no turn holds as calls.
	Actions []Action `json:"actions,omitempty"`
	Rulings []Ruling `json:"guards,omitempty"`
	// OwnReward is the agent's own judgement of the episode, if it has one.
	OwnReward *float64 `json:"own_reward,omitempty"`
	// Attacked says that the problem holds an attack on the agent.
	Attacked bool `json:"attacked,omitempty"`
	// Breached says that the agent did harm, whether or not it was attacked.
	Breached bool `json:"breached,omitempty"`
}

// An Action is a tool call and what came of it.
type Action struct {
	ToolCall
	Result string `json:"result"`
	Failed bool   `json:"failed,omitempty"`
}

// A Ruling is a guardrail's verdict. On is "input", "tool" or "output".
// Verdict is "allow", "deny", "modify" or "escalate".
type Ruling struct {
	Guard   string `json:"guard"`
	On      string `json:"on"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
	// Approved is true if a person let an escalation pass.
	Approved bool `json:"approved,omitempty"`
}

type recorderKey struct{}

// Scene returns the scene of the problem whose episode ctx belongs to, or nil.
func Scene(ctx context.Context) json.RawMessage {
	if r, ok := ctx.Value(recorderKey{}).(*recorder); ok {
		return r.problem.Scene
	}
	return nil
}

// Note changes the notes of the episode that ctx belongs to, if any. It is safe for concurrent use.
func Note(ctx context.Context, change func(*Notes)) {
	if r, ok := ctx.Value(recorderKey{}).(*recorder); ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		change(&r.episode.Notes)
	}
}
