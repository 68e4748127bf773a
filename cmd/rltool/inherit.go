package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/trainer"
)

func inherit[T any](f *pflag.FlagSet, flag string, option *T, trained T) {
	if !f.Changed(flag) {
		*option = trained
	}
}

// inheritAgent takes a run's model, agent and prompt, wherever no flag says otherwise.
func inheritAgent(f *pflag.FlagSet, o *trainer.Options, trained trainer.Options) {
	inherit(f, "model", &o.Model, trained.Model)
	inherit(f, "quant", &o.Quant, trained.Quant)
	inherit(f, "system", &o.System, trained.System)
	inherit(f, "max-tokens", &o.MaxTokens, trained.MaxTokens)
	inherit(f, "max-turns", &o.MaxTurns, trained.MaxTurns)
	inherit(f, "context-budget", &o.ContextBudget, trained.ContextBudget)
	inherit(f, "think", &o.Think, trained.Think)
	if toolless := func(name string) bool { return name == "direct" || program.Is(name) }; !f.Changed("tools") || !toolless(trained.Agent) {
		if inherit(f, "agent", &o.Agent, trained.Agent); !toolless(o.Agent) {
			inherit(f, "tools", &o.Tools, trained.Tools)
		}
	}
	inherit(f, "agent-timeout", &o.AgentTimeout, trained.AgentTimeout)
	inherit(f, "tool-timeout", &o.ToolTimeout, trained.ToolTimeout)
	inherit(f, "agents", &o.Agents, trained.Agents)
	inherit(f, "commands", &o.Commands, trained.Commands)
	inherit(f, "guards", &o.Guards, trained.Guards)
	inherit(f, "models", &o.Models, trained.Models)
	inherit(f, "pass-env", &o.PassEnv, trained.PassEnv)
	if !program.Is(o.Agent) {
		inherit(f, "shots", &o.Shots, trained.Shots)
	}
}

// disinheritForBenchmark leaves the agent to a benchmark on which the run was not trained, and the other way round.
func disinheritForBenchmark(f *pflag.FlagSet, o *trainer.Options, trained trainer.Options) {
	_, now := benchmarkOf(o.Data)
	if _, before := benchmarkOf(trained.Data); now != before {
		inherit(f, "agent", &o.Agent, "")
		inherit(f, "tools", &o.Tools, "")
		inherit(f, "system", &o.System, "")
		inherit(f, "shots", &o.Shots, 0)
		inherit(f, "guards", &o.Guards, nil)
		inherit(f, "max-tokens", &o.MaxTokens, 0)
	}
}

// inheritInit takes what --init was trained with, so that the first score is that run's last.
func inheritInit(f *pflag.FlagSet, o *trainer.Options) error {
	adapter, err := run.FindAdapter(o.Init)
	if err != nil {
		return fmt.Errorf("--init: %w", err)
	}
	if f.Changed("lora-rank") && o.LoRARank != adapter.Rank {
		return usage.Errorf("the adapter of --init has rank %d, which cannot change; leave --lora-rank out", adapter.Rank)
	}
	if f.Changed("lora-alpha") && o.LoRAAlpha != adapter.Alpha {
		return usage.Errorf("the adapter of --init has the alpha %v, which cannot change; leave --lora-alpha out", adapter.Alpha)
	}
	if adapter.Run == "" {
		inherit(f, "model", &o.Model, adapter.Base)
		return nil
	}
	stored, err := trainer.OpenRun(string(adapter.Run))
	if err != nil {
		return err
	}
	inheritAgent(f, o, stored.Options)
	if f.Changed("data") {
		disinheritForBenchmark(f, o, stored.Options)
	} else {
		inheritData(f, o, stored.Options)
	}
	return stored.CheckTrust(*o, f.Changed)
}

func inheritData(f *pflag.FlagSet, o *trainer.Options, trained trainer.Options) {
	o.Data = trained.Data
	inherit(f, "split", &o.Split, trained.Split)
	inherit(f, "eval-data", &o.EvalData, trained.EvalData)
	inherit(f, "eval-split", &o.EvalSplit, trained.EvalSplit)
	inherit(f, "eval-limit", &o.EvalLimit, trained.EvalLimit)
	inheritReading(f, o, trained)
}

func inheritReading(f *pflag.FlagSet, o *trainer.Options, trained trainer.Options) {
	inherit(f, "map", &o.Map, trained.Map)
	inherit(f, "prompt", &o.Prompt, trained.Prompt)
	inherit(f, "encoding", &o.Encoding, trained.Encoding)
	inherit(f, "decimal", &o.Decimal, trained.Decimal)
}

// overlay sets on stored the flags that were given. They are bound to o.
func overlay(f *pflag.FlagSet, o, stored *trainer.Options) (err error) {
	typed := *o
	given := map[pflag.Value]string{}
	f.Visit(func(flag *pflag.Flag) {
		if flag.Name != "pass-env" { // to set a list again would add to it
			given[flag.Value] = flag.Value.String()
		}
	})
	*o = *stored
	for value, text := range given {
		err = errors.Join(err, value.Set(text))
	}
	if f.Changed("pass-env") {
		o.PassEnv = typed.PassEnv
	}
	// A key was named for one server, and does not follow the run to another.
	if o.Server != stored.Server {
		o.KeyEnv = typed.KeyEnv
	}
	if o.JudgeServer != stored.JudgeServer {
		o.JudgeKeyEnv = typed.JudgeKeyEnv
	}
	*stored = *o
	return err
}

// findRuns opens the named runs, or else the newest.
func findRuns(names []string) (dirs []run.Dir, err error) {
	if len(names) == 0 {
		newest, found := run.Newest()
		if !found {
			return nil, usage.Errorf("no run under runs/ has finished a step; name one, or make one with: rltool train")
		}
		names = []string{string(newest)}
	}
	for _, name := range names {
		dir, err := run.Find(name)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}
