// Package agent holds the built-in agent patterns.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

// Options configure a pattern.
type Options struct {
	Tools []rollout.Tool
	// MaxTurns bounds the replies in one conversation with tools.
	MaxTurns int
	// ToolTimeout bounds one call of a tool. Zero means a minute.
	ToolTimeout time.Duration
	// Untimed names the tools that it does not bound.
	Untimed []string
	// InWorld says that each episode will have a world, so that the agent needs no tool of its own.
	InWorld bool
	// Screen, if set, sees each call before it runs, and may change it. If it fails, the tool is not called, and the
	// model is shown the error as the result.
	Screen func(context.Context, rollout.ToolCall) (rollout.ToolCall, error)

	// Specs are agents by name. One with a pattern's name changes that pattern's options.
	Specs Specs
	// Outside returns the model that a Spec names.
	Outside func(name string) (rollout.Policy, error)
	// Program returns the external agent with a name such as "cmd:python3 agent.py".
	Program func(name string) (rollout.Agent, error)
	// Answer reads the answer out of a reply, for a vote. Without it, whole replies are compared.
	Answer func(reply string) string
}

// A pattern is a way to build an agent.
type pattern struct {
	build func(b builder, s Spec) (rollout.Agent, error)
	// fields lists the Spec fields that the pattern reads, beside those that every pattern reads.
	fields  string
	prompts prompts
}

// patterns returns the built-in patterns by name. A variable would be an initialisation cycle, because patterns nest.
func patterns() map[string]pattern {
	return map[string]pattern{
		"direct":  {newDirect, "", nil},
		"tool":    {newToolUser, "", nil},
		"react":   {newReact, "", reactPrompts},
		"cot":     {newCoT, "agent", cotPrompts},
		"plan":    {newPlanner, "agent adviser rounds", planPrompts},
		"reflect": {newReflector, "agent adviser rounds threshold", reflectPrompts},
		"router":  {newRouter, "agent adviser routes by threshold", routerPrompts},
		"vote":    {newVote, "agent samples", nil},
		"tot":     {newTree, "agent adviser samples search depth beam threshold", treePrompts},
		"team":    {newTeam, "roles pair rounds stop", teamPrompts},
	}
}

// Patterns lists the built-in ones.
func Patterns() []string { return slices.Sorted(maps.Keys(patterns())) }

// New returns a pattern, or an agent of the options' Specs.
func New(name string, options Options) (rollout.Agent, error) {
	spec, hasSpec := options.Specs[name]
	isDirect := (hasSpec || name == "direct") && spec.pattern(name) == "direct"
	if isDirect && len(options.Tools) > 0 {
		return nil, usage.Errorf("the direct agent has no tools; leave --tools out, or use --agent tool")
	}
	return builder{Options: options}.agent(name)
}

// A builder builds an agent and the agents nested in it.
type builder struct {
	Options
	// path names the agents being built, the outermost first. It is how a cycle is found.
	path []string
}

// agent builds the named agent. An empty name means "tool" if there are tools, and else "direct".
func (b builder) agent(name string) (rollout.Agent, error) {
	if name == "" {
		name = "direct"
		if len(b.Tools) > 0 {
			name = "tool"
		}
	}
	if isProgram(name) && b.Program != nil {
		return b.Program(name)
	}
	spec, hasSpec := b.Specs[name]
	p, known := patterns()[spec.pattern(name)]
	isPatternName := spec.pattern(name) == name
	if !known || (!hasSpec && !isPatternName) {
		specNames := slices.Sorted(maps.Keys(b.Specs))
		choices := slices.Concat(Patterns(), specNames, []string{"cmd:PROGRAM", "lines:PROGRAM"})
		return nil, usage.Unknown("agent", name, choices...)
	}
	if slices.Contains(b.path, name) {
		return nil, usage.Errorf("the agent %s is within itself: %s", name, strings.Join(append(b.path, name), " > "))
	}
	b.path = append(slices.Clip(b.path), name)
	if err := b.keepTools(spec.Tools); err != nil {
		return nil, err
	}
	spec.Prompts = p.prompts.with(spec.Prompts)
	built, err := p.build(b, spec)
	if err == nil && spec.System != "" {
		built = instructed{built, spec.System}
	}
	if err != nil || spec.Model == "" {
		return built, err
	}
	if b.Outside == nil {
		return nil, usage.Errorf("the agent %s names a model, and there are none", name)
	}
	policy, err := b.Outside(spec.Model)
	return otherModel{built, policy}, err
}

func isProgram(name string) bool { return strings.Contains(name, ":") }

// agents makes several, and fails if one does.
func (b builder) agents(names ...string) (built []rollout.Agent, err error) {
	for _, name := range names {
		a, err := b.agent(name)
		if err != nil {
			return nil, err
		}
		built = append(built, a)
	}
	return built, nil
}

// workerAndAdviser builds a spec's two inner agents. By default the adviser has no tools.
func (b builder) workerAndAdviser(s Spec) (worker, adviser rollout.Agent, err error) {
	both, err := b.agents(s.Agent, cmp.Or(s.Adviser, "direct"))
	if err != nil {
		return nil, nil, err
	}
	return both[0], both[1], nil
}

// keepTools narrows the builder's tools to the named ones. Nil keeps all.
func (b *builder) keepTools(names []string) error {
	if names == nil {
		return nil
	}
	all := b.Tools
	b.Tools = nil
	for _, name := range names {
		tool, err := findTool(all, name)
		if err != nil {
			return fmt.Errorf("the agent %s, whose tools must be among --tools: %w", b.path[len(b.path)-1], err)
		}
		b.Tools = append(b.Tools, tool)
	}
	return nil
}

// direct asks the model once, with no tools. In a world it is a tool user that has only the world's tools.
type direct struct{ inWorld toolUser }

func newDirect(b builder, _ Spec) (rollout.Agent, error) {
	b.Tools = nil
	return &direct{toolUser(b.Options)}, nil
}

func (a *direct) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	if rollout.WorldOf(ctx) != nil {
		return a.inWorld.Solve(ctx, model, prompt)
	}
	return model.Chat(ctx, rollout.Request{Messages: prompt})
}
