package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rltool/rltool/grpo"
	"github.com/rltool/rltool/internal/agents/openenv"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout"
)

// ChooseRun takes the named run, or the newest if no model or server is named, and the options
// that it was trained with wherever the user has set none.
func (s *Session) ChooseRun(name string) (err error) {
	if name == "" {
		if s.OverChat() || s.Given("model") {
			return nil
		}
		newest, found := run.Newest(s.Show.Notice)
		if !found {
			return nil
		}
		name = string(newest)
	}
	if s.OverChat() {
		return usage.Errorf("a run and a chat server both say which model to use; " +
			"give one, or --server llama, vllm or sglang")
	}
	if s.Run, err = OpenRun(name); err != nil {
		return err
	}
	s.Options.InheritAgent(s.Run.Options, s.Given)
	if len(s.Run.Examples) == s.Options.Shots {
		s.Setting.Examples = s.Run.Examples
	}
	if s.Options.Model == s.Run.Options.Model {
		s.Revision = s.Run.ModelRevision
	}
	return nil
}

// Name is the run's folder, or else the model.
func (s *Session) Name() string {
	if s.Run != nil {
		return s.Run.String()
	}
	return s.Options.Model
}

// System is the system prompt for a question that brings none: the options', or else that of the run's data.
func (s *Session) System() string {
	if s.Run == nil {
		return s.Options.System
	}
	return cmp.Or(s.Options.System, s.Run.DataSystem)
}

// History returns what the model has been trained on. A model's folder may be that of a run too.
func (s *Session) History() (History, error) {
	if s.OverChat() {
		return History{}, nil
	}
	return HistoryOf(s.Name(), s.Options.Model)
}

// A UseFunc runs episodes.
type UseFunc func(context.Context, rollout.Runner) error

// Use opens the agent and the model of a command that does not train, calls do with their runner, and closes them.
func (s *Session) Use(ctx context.Context, do UseFunc) error {
	defer s.Close()
	o := &s.Options
	if o.Concurrency < 0 || o.Concurrency == 0 && s.Given("concurrency") {
		return usage.Errorf("--concurrency must be 1 or more")
	}
	if s.Run != nil {
		if s.Run.Options.TrainsRewardModel() {
			return RefuseRewardModel(s.Run.String())
		}
		if err := s.Run.CheckTrust(*o, s.Given); err != nil {
			return err
		}
		s.Setting.Private = append(s.Setting.Private, DataPaths(&s.Run.Options)...)
	}
	if err := s.FindExamples(ctx); err != nil {
		return err
	}
	runner, err := s.OpenAgent(ctx)
	if err != nil {
		return err
	}
	s.NoteUnusedByAgent(s.Run != nil)
	if !s.OverChat() {
		return s.serveResult(ctx, runner, do)
	}
	if err := s.checkUsersModel(); err != nil {
		return err
	}
	chain, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	defer chain.Close()
	runner.Policy = chain
	runner.Concurrency = cmp.Or(o.Concurrency, ChatConcurrency)
	return do(ctx, runner)
}

// NoteUnused tells the user that these options, where they are given, have no effect.
// It is for those that a script may well give to every run, and that cannot mislead about the result.
func (s *Session) NoteUnused(why string, names ...string) {
	for _, name := range names {
		if s.Given(name) {
			s.Show.Notice(fmt.Sprintf("--%s has no effect here: it %s.", name, why))
		}
	}
}

// NoteUnusedByAgent covers the options whose use depends on the agent, as it has been opened.
func (s *Session) NoteUnusedByAgent(usesRun bool) {
	if s.Agent.Tools == nil && s.Env == nil {
		s.NoteUnused("is for tools, and the agent has none", "tool-timeout")
	}
	if s.Agent.Tools == nil {
		s.NoteUnused("is for high-risk tools, and --tools names none", "approve")
	}
	if !slices.Contains(catalog.Standard().Tools(s.Options.Commands).KindsIn(s.Options.Tools), "mcp") {
		s.NoteUnused("is for MCP servers, and --tools names none", "share-mcp")
	}
	hasServer := openenv.IsURL(s.Options.Env)
	if !config.IsProgram(s.Options.Agent) && s.Options.Agents == nil && s.Agent.Tools == nil && !hasServer {
		s.NoteUnused("is for an agent that is a program", "agent-timeout")
	}
	if !usesRun {
		s.NoteUnused("is for what a stored run names, and no run is used", "trust-run")
	}
}

// InheritInit takes what --init was trained with, so that the first score is that run's last.
func (s *Session) InheritInit() error {
	o := &s.Options
	adapter, err := run.FindAdapter(o.Init)
	if err != nil {
		return fmt.Errorf("--init: %w", err)
	}
	if adapter.IsRewardModel() && !o.TrainsRewardModel() {
		return RefuseRewardModel(o.Init)
	}
	if s.Given("lora-rank") && o.LoRARank != adapter.Rank {
		return usage.Errorf("the adapter of --init has rank %d, which cannot change; leave --lora-rank out",
			adapter.Rank)
	}
	if s.Given("lora-alpha") && o.LoRAAlpha != adapter.Alpha {
		return usage.Errorf("the adapter of --init has the alpha %v, which cannot change; leave --lora-alpha out",
			adapter.Alpha)
	}
	if adapter.Run == "" {
		if !s.Given("model") {
			o.Model = adapter.Base
		}
		return nil
	}
	stored, err := OpenRun(string(adapter.Run))
	if err != nil {
		return err
	}
	o.InheritAgent(stored.Options, s.Given)
	o.InheritReward(withoutShaping(stored.Options), s.Given)
	o.InheritTeaching(stored.Options, s.Given)
	if s.Given("data") || o.Env != "" && stored.Options.Env == "" { // a new environment has problems of its own
		s.SuitAgentToData(stored.Options)
	} else {
		o.Inherit(stored.Options, config.InheritedWithData, s.Given)
	}
	return stored.CheckTrust(*o, s.Given)
}

// withoutShaping takes out the reward that a run's algorithm has added, since the next run may have another.
func withoutShaping(o config.Options) config.Options {
	if preset, _ := grpo.FindPreset(o.LastAlgo()); preset.Shaping != "" {
		o.Reward = strings.TrimSuffix(o.Reward, ","+preset.Shaping+"=1")
	}
	return o
}

// SuitAgentToData leaves the agent and the reward to a benchmark on which a run was not trained,
// and the other way round.
func (s *Session) SuitAgentToData(trained config.Options) {
	benchmarks := catalog.Standard()
	if benchmarks.Benchmark(s.Options.Data).Name != benchmarks.Benchmark(trained.Data).Name {
		s.Options.Inherit(config.Options{}, config.SuitsData, s.Given)
		s.Options.InheritReward(config.Defaults(), s.Given)
	}
}
