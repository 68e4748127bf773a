package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/agents/assembly"
	"github.com/rltool/rltool/internal/agents/program"
	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/reward"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/trainer"
)

// No flag is accepted and then ignored. The checks here name those that the other flags leave without an effect.

var (
	judgeFlagNames   = []string{"judge-server", "judge-key-env", "judge-model", "rubric"}
	readingFlagNames = []string{"map", "prompt", "encoding", "decimal"}
	loadingFlagNames = []string{"device", "precision", "quant", "memory", "trust-remote-code"}
	// These shape the episodes of a model that answers.
	episodeFlagNames = []string{
		"shots", "agents", "guards", "max-tokens", "think", "max-turns", "context-budget", "tool-timeout", "agent-timeout", "seed", "concurrency",
	}
)

// refuseUnused refuses any of these flags on the command line, since the user would take the result for another.
// A config file serves several commands, so of one that it sets, the user is only told.
func refuseUnused(cmd *cobra.Command, why string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) && cmd.Flags().Lookup(name).Annotations[fromConfig] == nil {
			return usage.Errorf("--%s %s; leave it out", name, why)
		}
	}
	noteUnused(cmd, why, names...)
	return nil
}

// noteUnused is for the flags that a script may well give to every run, and that cannot mislead about the result.
func noteUnused(cmd *cobra.Command, why string, names ...string) {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			display.New(cmd.ErrOrStderr()).Notice(fmt.Sprintf("--%s has no effect here: it %s.", name, why))
		}
	}
}

func checkRewardFlags(cmd *cobra.Command, o trainer.Options) error {
	noteUnusedRewardTimeout(cmd, o)
	if len(reward.Items(o.Reward, "judge")) > 0 {
		return nil
	}
	return refuseUnused(cmd, "is for the judge, which is asked only if --reward has judge", judgeFlagNames...)
}

// checkReadingFlags takes the names of the data.
func checkReadingFlags(cmd *cobra.Command, data ...string) error {
	for _, name := range data {
		if _, benchmark := benchmarkOf(name); benchmark == "" && !slices.Contains([]string{"", "gsm8k", "wordmath"}, name) {
			return nil
		}
	}
	return refuseUnused(cmd, "says how to read a file, and a built-in set or a benchmark is read in its own way", readingFlagNames...)
}

func checkKeyFlag(cmd *cobra.Command, o trainer.Options) error {
	if o.Server != "" && !fleet.IsEngine(o.Server) {
		return nil
	}
	return refuseUnused(cmd, "is for the URL of --server; a model of the config file has key_env", "key-env")
}

// checkModelFlags is for the commands that use a model and do not train it.
func (s *subject) checkModelFlags(cmd *cobra.Command) error {
	if err := checkKeyFlag(cmd, s.Options); err != nil {
		return err
	}
	if fleet.IsEngine(s.Server) {
		return refuseUnused(cmd, "does not reach "+s.Server+", which takes its own flags in --server-args", "quant")
	}
	if !s.overChat() {
		return nil
	}
	if model := s.Models[s.Model]; slices.Contains([]string{s.Server, model.Server, model.API}, "anthropic") {
		if err := refuseUnused(cmd, "does not reach Anthropic's API", "think"); err != nil {
			return err
		}
	}
	return refuseUnused(cmd, "is for a model that rltool loads, and this one is a server's", append(loadingFlagNames, "server-args")...)
}

// checkExamplesFlag is for the commands whose --data is only the source of --shots, or names a benchmark for its tools.
func (s *subject) checkExamplesFlag(cmd *cobra.Command) error {
	if _, benchmark := benchmarkOf(s.Data); s.Shots > 0 || benchmark != "" {
		return nil
	}
	return refuseUnused(cmd, "is the source of the examples of --shots", "data")
}

// checkTrainFlags needs no data.
func checkTrainFlags(cmd *cobra.Command, o trainer.Options) error {
	if err := checkRewardFlags(cmd, o); err != nil {
		return err
	}
	if err := checkKeyFlag(cmd, o); err != nil {
		return err
	}
	return checkReadingFlags(cmd, o.Data, o.EvalData)
}

// noteUnusedInJob covers the flags whose use depends on the data.
func noteUnusedInJob(cmd *cobra.Command, o trainer.Options, job *trainer.Job) {
	noteUnusedLimits(cmd, o, job.Runner.Agent.(*assembly.Agent).Tools, o.Init != "" || cmd.Flags().Changed("resume"))
	samples, demonstrates := job.Replies()
	if !samples {
		noteUnused(cmd, "is for sampled episodes, and this run learns from the data's own replies", "gen", "staleness")
	}
	if !demonstrates {
		noteUnused(cmd, "is for the data's own replies; --max-tokens bounds sampled ones", "max-length")
	}
	if job.HeldOut == nil {
		noteUnused(cmd, "is for held-out problems, and this run scores none", "eval-limit", "eval-data", "eval-split")
	}
	if job.Validation == nil {
		noteUnused(cmd, "is for validation, which is off or has fewer than 16 problems", "validate-every", "validate-limit")
	}
}

// noteUnusedLimits is for the options of an agent, with its tools as they have been opened.
func noteUnusedLimits(cmd *cobra.Command, o trainer.Options, tools []rollout.Tool, usesRun bool) {
	if tools == nil {
		noteUnused(cmd, "is for tools, and the agent has none", "tool-timeout")
	}
	if !program.Is(o.Agent) && o.Agents == nil && tools == nil {
		noteUnused(cmd, "is for an agent that is a program", "agent-timeout")
	}
	if !usesRun {
		noteUnused(cmd, "is for what a stored run names, and no run is used", "trust-run")
	}
}

func noteUnusedRewardTimeout(cmd *cobra.Command, o trainer.Options) {
	if len(reward.Items(o.Reward, "py", "cmd", "judge")) == 0 {
		noteUnused(cmd, "is for a reward that is a program or a judge", "reward-timeout")
	}
}
