// Package assembly puts an agent together from its options: its pattern or program, its tools, its outside models and its guardrails.
package assembly

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/budget"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/agents/guard"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/backend/models"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/benchmark"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/internal/tools/toolbox"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

// Options are the flags and the config file's sections, under the same names.
type Options struct {
	Agent, Tools                       string
	Agents                             agent.Specs
	Available                          toolbox.Available
	Guards                             config.Guards
	Models                             config.Models
	MaxTurns, ContextBudget            int
	AgentTimeout, ToolTimeout, Timeout time.Duration

	// Benchmark is that of the data, or zero.
	Benchmark benchmark.Benchmark
	Setting   kit.Setting
	// Examples are shown before each problem.
	Examples []dataset.Problem
	// FallsBack lets an outside model's fallbacks answer, which in training they never do.
	FallsBack bool
	// Ask puts an escalation to the person, if one is there.
	Ask func(ctx context.Context, question string) bool
}

// An Agent is ready to solve problems. It is to be closed after use.
type Agent struct {
	rollout.Agent
	Tools []rollout.Tool
	// core is the agent without the wrappers that leave its wording alone.
	core    rollout.Agent
	closers []func()
}

// Shape implements [agent.Shaper].
func (a *Agent) Shape(conversation rollout.Request) rollout.Request {
	return agent.Shape(a.core, conversation)
}

// Close stops its programs and servers.
func (a *Agent) Close() error {
	for _, stop := range slices.Backward(a.closers) {
		stop()
	}
	a.closers = nil
	return nil
}

// Open starts the tools' servers, and reaches the outside models.
func Open(ctx context.Context, o Options) (*Agent, error) {
	a := &Agent{}
	if err := a.open(ctx, o); err != nil {
		_ = a.Close() // it cannot fail
		return nil, err
	}
	return a, nil
}

func (a *Agent) open(ctx context.Context, o Options) error {
	if config.IsProgram(o.Agent) && o.Tools != "" {
		return usage.Errorf("a program brings its own tools; leave --tools out")
	}
	box, err := o.Available.Open(ctx, o.Tools, o.Setting)
	if err != nil {
		return err
	}
	a.Tools, a.closers = box.Tools, append(a.closers, box.Close)
	outside := a.outsideModels(ctx, o)
	guards, err := guard.New(o.Guards, box.HighRisk, outside, o.Ask)
	if err != nil {
		return err
	}
	programs := 0
	options := agent.Options{
		MaxTurns: o.MaxTurns, ToolTimeout: o.ToolTimeout, Untimed: box.Untimed, Screen: guards.Screen, Specs: o.Agents, Outside: outside, Answer: answerIn,
		Program: func(name string) (rollout.Agent, error) {
			p, err := program.Open(name, program.Options{MaxTurns: o.MaxTurns, Timeout: o.AgentTimeout, Screen: guards.Screen, Secrets: o.Setting.Secrets})
			if programs++; err == nil {
				a.closers = append(a.closers, p.Close)
			}
			return p, err
		},
	}
	build := func(name string, tools []rollout.Tool) (rollout.Agent, error) {
		options.Tools = tools
		return agent.New(name, options)
	}
	if a.Agent, err = build(o.Agent, box.Tools); err == nil {
		err = box.Bind(build)
	}
	if err == nil && programs == 0 { // a program's tools are its own
		var names []string
		for _, tool := range box.Tools {
			names = append(names, tool.Spec().Name)
		}
		err = guards.CheckTools(names)
	}
	// The examples are the user's own, so the guards do not see them.
	if err == nil && o.Examples != nil {
		a.Agent = agent.WithExamples(a.Agent, worked(ctx, o.Examples, box.Tools))
	}
	a.core = a.Agent
	a.Agent = equipped{guards.Wrap(a.core), box}
	if o.Benchmark.Wrap != nil {
		a.Agent = o.Benchmark.Wrap(a.Agent)
	}
	if o.ContextBudget > 0 { // last, so that it counts the tools that a benchmark offers
		a.Agent = budget.Wrap(a.Agent, o.ContextBudget)
	}
	return err
}

// An equipped agent's tools have a state of their own in each episode.
type equipped struct {
	rollout.Agent
	box *toolbox.Box
}

func (a equipped) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	ctx, end, err := a.box.Begin(ctx, model)
	defer end()
	if err != nil {
		return rollout.Reply{}, err
	}
	return a.Agent.Solve(ctx, model, prompt)
}

// outsideModels opens each model once, so that its roles share its rate limit.
func (a *Agent) outsideModels(ctx context.Context, o Options) func(string) (rollout.Policy, error) {
	opened := map[string]rollout.Policy{}
	return func(name string) (rollout.Policy, error) {
		if !o.Models.Has("", name) {
			return nil, usage.Unknown("model under models in --config", name, slices.Sorted(maps.Keys(o.Models))...)
		}
		if opened[name] == nil {
			chain, err := models.Open(ctx, o.Models, models.Choice{Model: name}, models.Patience{RetryFor: 30 * time.Second, Timeout: o.Timeout}, o.FallsBack)
			if err != nil {
				return nil, err
			}
			opened[name], a.closers = chain, append(a.closers, chain.Close)
		}
		return opened[name], nil
	}
}

// answerIn is for a vote, which may not see even the kind of the gold:
// a marked answer, else a number, else what the last line states.
func answerIn(reply string) string {
	number, text := reward.Grade(reply, "0"), reward.Grade(reply, "text")
	answer := number.Answer
	if answer == "" || text.Marked() && !number.Marked() {
		answer = text.Answer
	}
	if answer == "" {
		reply = strings.TrimSpace(reply)
		answer = reply[strings.LastIndexByte(reply, '\n')+1:]
	}
	return strings.ToLower(strings.TrimSuffix(answer, "."))
}

// worked returns examples as a conversation, with their calculations as calls where there is a calculator.
func worked(ctx context.Context, examples []dataset.Problem, tools []rollout.Tool) (messages []rollout.Message) {
	for _, p := range examples {
		for _, tool := range tools {
			if tool.Spec().Name == "calculator" {
				p, _ = demo.WithCalls(ctx, p, tool) // or else it stays as text
			}
		}
		messages = append(append(messages, rollout.Message{Role: rollout.RoleUser, Content: p.Question}), p.Demonstration()...)
	}
	return messages
}
