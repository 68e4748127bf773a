package agent

import (
	"context"
	"slices"

	"github.com/rltool/rltool/rollout"
)

// A Shaper is an agent that words a conversation in its own way.
type Shaper interface {
	// Shape takes a prompt and its replies, with native tool calls, and returns them as the agent would have had them.
	Shape(conversation rollout.Request) rollout.Request
}

// Shape returns a worked conversation as the agent would have had it, so that SFT teaches what the agent will ask for.
func Shape(a rollout.Agent, conversation rollout.Request) rollout.Request {
	if shaper, ok := a.(Shaper); ok {
		return shaper.Shape(conversation)
	}
	return conversation
}

// An adjustedModel changes each request before it passes it on.
type adjustedModel struct {
	rollout.Model
	change func(*rollout.Request)
}

func (m adjustedModel) Chat(ctx context.Context, request rollout.Request) (rollout.Reply, error) {
	m.change(&request)
	return m.Model.Chat(ctx, request)
}

// varied returns a model that samples with some randomness, even where the run is greedy.
func varied(model rollout.Model) rollout.Model {
	return adjustedModel{model, func(r *rollout.Request) { r.Varied = true }}
}

// An otherModel agent has another model answer in the policy's place.
type otherModel struct {
	rollout.Agent
	policy rollout.Policy
}

func (a otherModel) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return a.Agent.Solve(ctx, adjustedModel{model, func(r *rollout.Request) {
		if r.Outside == nil { // an agent within this one may have a model of its own
			r.Outside = a.policy
		}
	}}, prompt)
}

// An instructed agent adds to the system prompt.
type instructed struct {
	rollout.Agent
	system string
}

func (a instructed) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	return a.Agent.Solve(ctx, model, withSystem(prompt, a.system))
}

func (a instructed) Shape(conversation rollout.Request) rollout.Request {
	conversation.Messages = withSystem(conversation.Messages, a.system)
	return Shape(a.Agent, conversation)
}

// WithExamples shows an agent worked examples, as a conversation that comes before its problem.
func WithExamples(a rollout.Agent, examples []rollout.Message) rollout.Agent {
	return fewShotAgent{a, examples}
}

type fewShotAgent struct {
	rollout.Agent
	examples []rollout.Message
}

func (a fewShotAgent) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	at := slices.IndexFunc(prompt, func(m rollout.Message) bool { return m.Role != rollout.RoleSystem })
	return a.Agent.Solve(ctx, model, slices.Concat(prompt[:at], a.examples, prompt[at:]))
}

// Shape leaves the examples out, or every row would train them again.
func (a fewShotAgent) Shape(conversation rollout.Request) rollout.Request {
	return Shape(a.Agent, conversation)
}

var cotPrompts = prompts{"question": "{question}\n\nThink step by step, and then give the final answer."}

// cot asks for a chain of thought (Kojima et al., 2022).
type cot struct {
	worker  rollout.Agent
	prompts prompts
}

func newCoT(b builder, s Spec) (rollout.Agent, error) {
	worker, err := b.agent(s.Agent)
	return cot{worker, s.Prompts}, err
}

func (a cot) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	reworded := a.prompts.fill("question", "question", question(prompt))
	model = adjustedModel{model, func(r *rollout.Request) {
		if r.Messages[len(r.Messages)-1].Content == reworded {
			r.Reworded = question(prompt)
		}
	}}
	return a.worker.Solve(ctx, model, withQuestion(prompt, reworded))
}

func (a cot) Shape(conversation rollout.Request) rollout.Request {
	for i, message := range slices.Backward(conversation.Messages) {
		if message.Role == rollout.RoleUser {
			conversation.Messages = slices.Clone(conversation.Messages)
			conversation.Messages[i].Content = a.prompts.fill("question", "question", message.Content)
			break
		}
	}
	return Shape(a.worker, conversation)
}
