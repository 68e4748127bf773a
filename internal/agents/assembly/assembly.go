// Package assembly puts an agent together from its options: its pattern or program, its tools, its outside
// models and its guardrails.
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
	Agent, Tools, Approve              string
	Agents                             agent.Specs
	Available                          toolbox.Available
	Guards                             config.Guards
	Models                             config.Models
	MaxTurns, ContextBudget            int
	AgentTimeout, ToolTimeout, Timeout time.Duration

	// InWorld says that each episode will have a world, with tools of its own.
	InWorld bool
	// User is the simulated user. A model named "user" under Models takes the place of its Policy.
	User rollout.SimulatedUser
	// Benchmark is that of the data, or zero.
	Benchmark benchmark.Benchmark
	Setting   kit.Setting
	// Examples are shown before each problem.
	Examples []dataset.Problem
	// Trains is true in training, where an outside model's fallbacks never answer.
	Trains bool
	// Ask puts an escalation to the person, if one is there.
	Ask func(ctx context.Context, question string) bool
}

// An Agent is ready to solve problems. It is to be closed after use.
type Agent struct {
	rollout.Agent
	Tools []rollout.Tool
	User  rollout.SimulatedUser
	// HasProcesses is true if each episode keeps a tool's process running.
	HasProcesses bool
	// core is the agent without the wrappers that leave its wording alone.
	core    rollout.Agent
	guards  *guard.Guard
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
	a.Tools = box.Tools
	a.HasProcesses = box.PerEpisodeProcesses()
	a.closers = append(a.closers, box.Close)
	outside := a.outsideModels(ctx, o)
	highRisk, err := needingApproval(o, box)
	if err != nil {
		return err
	}
	guards, err := guard.New(o.Guards, highRisk, outside, o.Ask)
	if err != nil {
		return err
	}
	a.guards = guards
	if outside, err = a.openUser(o, outside); err != nil {
		return err
	}
	err = a.build(o, box, guards, outside)
	// The examples are the user's own, so the guards do not see them.
	if err == nil && o.Examples != nil {
		a.Agent = agent.WithExamples(a.Agent, exampleMessages(ctx, o.Examples, box.Tools))
	}
	a.wrap(o, box, guards)
	return err
}

// A modelOpener returns the outside model of a name.
type modelOpener = func(name string) (rollout.Policy, error)

// build makes the agent and the agents that serve as its tools, and checks the guards against the tools.
func (a *Agent) build(o Options, box *toolbox.Box, guards *guard.Guard, outside modelOpener) error {
	usesProgram := false
	options := agent.Options{
		MaxTurns:    o.MaxTurns,
		ToolTimeout: o.ToolTimeout,
		Untimed:     box.Untimed,
		InWorld:     o.InWorld,
		Screen:      guards.Screen,
		Specs:       o.Agents,
		Outside:     outside,
		Answer:      answerIn,
		Program: func(name string) (rollout.Agent, error) {
			usesProgram = true
			return a.openProgram(name, o, guards)
		},
	}
	newAgent := func(name string, tools []rollout.Tool) (rollout.Agent, error) {
		options.Tools = tools
		return agent.New(name, options)
	}
	var err error
	if a.Agent, err = newAgent(o.Agent, box.Tools); err != nil {
		return err
	}
	if err := box.Bind(newAgent); err != nil {
		return err
	}
	if usesProgram || o.InWorld {
		return nil // either brings its own tools, whose names are not known here
	}
	return a.CheckTools(nil)
}

// CheckTools checks the guards against the agent's tools and those of its worlds, and that no two share a name.
func (a *Agent) CheckTools(ofWorld []rollout.Tool) error {
	var names []string
	for _, tool := range a.Tools {
		names = append(names, tool.Spec().Name)
	}
	for _, tool := range ofWorld {
		name := tool.Spec().Name
		if slices.Contains(names, name) {
			return usage.Errorf("the environment's tool %s has the name of another; "+
				"rename it, or leave the other out of --tools", name)
		}
		names = append(names, name)
	}
	return a.guards.CheckTools(names)
}

// openProgram opens an agent that is the user's own program, which Close then stops.
func (a *Agent) openProgram(name string, o Options, guards *guard.Guard) (rollout.Agent, error) {
	p, err := program.Open(name, program.Options{
		MaxTurns: o.MaxTurns,
		Timeout:  o.AgentTimeout,
		Screen:   guards.Screen,
		Secrets:  o.Setting.Secrets,
		User:     a.User,
	})
	if err == nil {
		a.closers = append(a.closers, p.Close)
	}
	return p, err
}

// wrap adds the guards, the tools' state for each episode, the benchmark's wrapper and the context budget.
func (a *Agent) wrap(o Options, box *toolbox.Box, guards *guard.Guard) {
	a.core = a.Agent
	a.Agent = equipped{guards.Wrap(a.core), box}
	if o.Benchmark.Wrap != nil {
		a.Agent = o.Benchmark.Wrap(a.Agent)
	}
	if o.ContextBudget > 0 { // last, so that it counts the tools that a benchmark offers
		a.Agent = budget.Wrap(a.Agent, o.ContextBudget)
	}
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
func (a *Agent) outsideModels(ctx context.Context, o Options) modelOpener {
	opened := map[string]rollout.Policy{}
	return func(name string) (rollout.Policy, error) {
		if !o.Models.Has("", name) {
			return nil, usage.Unknown("model under models in --config", name, slices.Sorted(maps.Keys(o.Models))...)
		}
		if opened[name] == nil {
			patience := models.Patience{RetryFor: 30 * time.Second, Timeout: o.Timeout}
			chain, err := models.Open(ctx, o.Models, models.Choice{Model: name}, patience, !o.Trains)
			if err != nil {
				return nil, err
			}
			opened[name] = chain
			a.closers = append(a.closers, chain.Close)
		}
		return opened[name], nil
	}
}

// answerIn extracts a reply's answer for a majority vote, which must not know even the kind of the gold answer.
// It takes a marked answer, else a number, else what the last line states.
func answerIn(reply string) string {
	number := reward.Grade(reply, "0")
	text := reward.Grade(reply, "text")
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

// exampleMessages returns examples as a conversation. If there is a calculator, their calculations become calls.
func exampleMessages(ctx context.Context, examples []dataset.Problem, tools []rollout.Tool) []rollout.Message {
	var messages []rollout.Message
	for _, p := range examples {
		for _, tool := range tools {
			if tool.Spec().Name == "calculator" {
				p, _ = demo.WithCalls(ctx, p, tool) // or else it stays as text
			}
		}
		messages = append(messages, rollout.Message{Role: rollout.RoleUser, Content: p.Question})
		messages = append(messages, p.Demonstration()...)
	}
	return messages
}
