package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/backend/fleet"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/internal/catalog"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/evaluate"
	"github.com/rltool/rltool/internal/session"
)

// No flag is accepted and then ignored. The checks here name those that the other flags leave without an effect.

// refuseUnused refuses any of these flags on the command line, since the user would think that it had applied.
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

func noteUnused(cmd *cobra.Command, why string, names ...string) {
	newSession(cmd, &config.Options{}).NoteUnused(why, names...)
}

func checkRewardFlags(cmd *cobra.Command, o *config.Options) error {
	if !o.Uses("py", "cmd", "judge") {
		noteUnused(cmd, "is for a reward that is a program or a judge", "reward-timeout")
	}
	if o.Uses("judge") {
		return nil
	}
	const why = "is for the judge, which is asked only if --reward or --metric has judge"
	return refuseUnused(cmd, why, config.Names(config.ForJudge)...)
}

// checkEvalFlags covers the options of a teacher, and those that a reward model has no use for.
func checkEvalFlags(cmd *cobra.Command, e *evaluate.Evaluation) error {
	if e.RatesPairs() {
		ofEpisodes := []string{"gen", "temperature", "reward", "metric", "teacher", "server", "quant", "model"}
		e.Options.Gen = 1
		const why = "is for a model that writes replies, and a reward model is scored on pairs"
		return refuseUnused(cmd, why, slices.Concat(ofEpisodes, config.Names(config.Identity|config.ForEpisodes))...)
	}
	if e.Options.Uses("teacher") {
		return nil
	}
	e.Options.Teacher = "" // or that of a config file would be loaded for nothing
	return refuseUnused(cmd, "is asked only by --metric teacher", "teacher")
}

// checkCompareFlags covers the options of a judge, who may be asked by --judge, and of rewards that are to be run.
func checkCompareFlags(cmd *cobra.Command, o *config.Options, judged bool) error {
	if !o.Uses("py", "cmd", "judge") {
		noteUnused(cmd, "is for a --reward or --metric that is a program or a judge", "reward-timeout", "pass-env")
	}
	if judged {
		return nil
	}
	unused := []string{"concurrency"}
	if !o.Uses("judge") {
		unused = append(config.Names(config.ForJudge), unused...)
	}
	return refuseUnused(cmd, "is for the judge, which is asked only with --judge", unused...)
}

// checkReadingFlags refuses the flags that say how to read a file, unless one of the data sources is read by them.
func checkReadingFlags(cmd *cobra.Command, data ...string) error {
	if slices.ContainsFunc(data, catalog.Standard().ReadsRows) {
		return nil
	}
	const why = "says how to read a file, and a built-in set or a benchmark is read in its own way"
	return refuseUnused(cmd, why, config.Names(config.ForReading)...)
}

func checkKeyFlag(cmd *cobra.Command, o *config.Options) error {
	if o.OtherServer() != "" && !fleet.IsEngine(o.Server) {
		return nil
	}
	return refuseUnused(cmd, "is for the URL of --server; a model of the config file has key_env", "key-env")
}

// checkModelFlags is for the commands that use a model and do not train it.
func checkModelFlags(cmd *cobra.Command, s *session.Session) error {
	o := &s.Options
	if err := checkKeyFlag(cmd, o); err != nil {
		return err
	}
	if fleet.IsEngine(o.Server) && o.Server != "vllm" {
		return refuseUnused(cmd, "does not reach "+o.Server+", which takes its own flags in --server-args", "quant")
	}
	if !s.OverChat() {
		return nil
	}
	if model := o.Models[o.Model]; slices.Contains([]string{o.Server, model.Server, model.API}, "anthropic") {
		if err := refuseUnused(cmd, "does not reach Anthropic's API", "think"); err != nil {
			return err
		}
	}
	const why = "is for a model that rltool loads, and this one is a server's"
	return refuseUnused(cmd, why, append(config.Names(config.ForLoading), "server-args")...)
}

// checkExamplesFlag is for the commands whose --data is only the source of --shots, or names a benchmark for its tools.
func checkExamplesFlag(cmd *cobra.Command, o *config.Options) error {
	if o.Shots > 0 || catalog.Standard().Benchmark(o.Data).Name != "" {
		return nil
	}
	return refuseUnused(cmd, "is the source of the examples of --shots", "data")
}

// checkTrainFlags makes the checks of train that can be made before any data is read.
func checkTrainFlags(cmd *cobra.Command, o *config.Options) error {
	if err := checkRewardFlags(cmd, o); err != nil {
		return err
	}
	if err := checkKeyFlag(cmd, o); err != nil {
		return err
	}
	return checkReadingFlags(cmd, o.Data, o.EvalData)
}
