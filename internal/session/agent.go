package session

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/agents/demo"
	"github.com/rltool/rltool/internal/agents/guard"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/tools/kit"
	"github.com/rltool/rltool/rollout"
)

// A Setting is what an agent meets beside its options.
type Setting struct {
	// Examples are the worked problems of --shots.
	Examples []dataset.Problem
	// Training keeps an outside model's fallbacks from answering.
	Training bool
	// Ask puts a guardrail's escalation to a person. Without it, each is denied.
	Ask func(ctx context.Context, question string) bool
	// Keeps lets memories and notes outlast an episode. Otherwise each has its own copy.
	Keeps bool
	// Private lists more files and folders with golds than the options name, which no tool may show to the model.
	Private []string
}

// ResolveAgent fills in the agent's defaults, and refuses what can be refused without starting anything.
func ResolveAgent(o *config.Options) error {
	if err := addBenchmarkTools(o); err != nil {
		return err
	}
	if err := o.ResolveAgent(); err != nil {
		return err
	}
	return cmp.Or(
		checkPassEnv(o),
		o.Agents.Check(),
		checkEnv(o),
		checkUser(o),
		o.Commands.Check(),
		guard.Check(o.Guards),
		o.Models.Check(),
		catalog.Standard().Tools(o.Commands).Check(o.Tools),
	)
}

// addBenchmarkTools adds them to the user's, if the agent can have any.
func addBenchmarkTools(o *config.Options) error {
	benchmark := catalog.Standard().Benchmark(o.Data)
	toolless := config.IsToolless(o.Agent)
	switch {
	case benchmark.Name != "" && benchmark.Tools == "" && o.Tools != "":
		return usage.Errorf("each problem of %s offers its own functions; leave --tools out", benchmark.Name)
	case toolless && benchmark.Guards != nil:
		return usage.Errorf("the attacks of %s come through its tools, which the agent %s cannot have; "+
			"use a pattern such as tool or react", benchmark.Name, o.Agent)
	case !toolless && benchmark.Tools != "" && !slices.Contains(strings.Split(o.Tools, ","), benchmark.Tools):
		o.Tools = strings.TrimSuffix(benchmark.Tools+","+o.Tools, ",")
	}
	return nil
}

// OpenAgent starts the agent's programs and servers, and returns a greedy runner that lacks only its policy.
func (s *Session) OpenAgent(ctx context.Context) (runner rollout.Runner, err error) {
	o := &s.Options
	if err := ResolveAgent(o); err != nil {
		return runner, err
	}
	s.Agent, err = assembly.Open(ctx, assembly.Options{
		Agent:         o.Agent,
		Tools:         o.Tools,
		Approve:       o.Approve,
		Agents:        o.Agents,
		Available:     catalog.Standard().Tools(o.Commands),
		Guards:        o.Guards,
		Models:        o.Models,
		MaxTurns:      o.MaxTurns,
		ContextBudget: o.ContextBudget,
		AgentTimeout:  o.AgentTimeout,
		ToolTimeout:   o.ToolTimeout,
		Timeout:       o.Timeout,
		InWorld:       o.Env != "" || converses(o),
		User:          rollout.SimulatedUser{Policy: baseModel{s}, Column: o.User},
		Benchmark:     catalog.Standard().Benchmark(o.Data),
		Setting:       s.toolSetting(),
		Examples:      s.Setting.Examples,
		Trains:        s.Setting.Training,
		Ask:           s.Setting.Ask,
	})
	if err != nil {
		return runner, err
	}
	if err := s.openEnv(ctx); err != nil {
		_ = s.Agent.Close() // it cannot fail
		return runner, err
	}
	return rollout.Runner{
		Agent:       s.Agent,
		Env:         s.envWithUser(),
		ToolTimeout: o.ToolTimeout,
		System:      o.System,
		Sampling:    rollout.Sampling{MaxTokens: o.MaxTokens, Think: o.Think},
	}, nil
}

func (s *Session) toolSetting() kit.Setting {
	return kit.Setting{
		Keeps:     s.Setting.Keeps,
		SharesMCP: s.Options.ShareMCP,
		Python:    s.Options.Python,
		Secrets:   secrets(&s.Options),
		Private:   append(DataPaths(&s.Options), s.Setting.Private...),
		Notice:    s.Show.Notice,
	}
}

// ListTools returns the agent's tools, for their descriptions. Without an agent it starts their servers for a moment.
func (s *Session) ListTools(ctx context.Context) ([]rollout.Tool, error) {
	if s.Agent != nil && s.OfferedTools() != nil {
		return s.OfferedTools(), nil
	}
	box, err := catalog.Standard().Tools(s.Options.Commands).Open(ctx, s.Options.Tools, s.toolSetting())
	if err != nil {
		return nil, err
	}
	defer box.Close()
	return box.Tools, nil
}

// ChooseExamples returns the first --shots training problems that have a reply to show, and the other problems.
func ChooseExamples(o *config.Options, train []dataset.Problem) (examples, rest []dataset.Problem, err error) {
	if o.Shots <= 0 {
		return nil, train, nil
	}
	if name := catalog.Standard().Benchmark(o.Data).Name; name != "" {
		return nil, nil, usage.Errorf("a problem of %s has tools or instructions of its own, "+
			"so it cannot be an example; leave --shots out", name)
	}
	for _, p := range train {
		if len(examples) < o.Shots && p.Demonstration() != nil && p.Context == nil {
			examples = append(examples, p)
		}
	}
	rest = demo.Unseen(examples, train)
	if len(examples) < o.Shots || len(rest) == 0 {
		return nil, nil, usage.Errorf("--shots %d needs more training problems than that, "+
			"each a single question with a solution or a gold", o.Shots)
	}
	return examples, rest, nil
}

// FindExamples takes those of --shots from the training problems of the run, or else of the data.
func (s *Session) FindExamples(ctx context.Context) error {
	if s.Options.Shots <= 0 || s.Setting.Examples != nil {
		return nil
	}
	o := s.Options
	o.Split, o.NoEval = "", true
	if s.Run != nil && !s.Given("data") {
		o = s.Run.Options
	}
	o.Shots, o.Limit = s.Options.Shots, 0
	past, err := s.History()
	if err != nil {
		return err
	}
	data, err := LoadData(ctx, &o, GoldOptional, past)
	if err != nil {
		return err
	}
	s.Setting.Examples, _, err = ChooseExamples(&o, data.Train)
	return err
}
