package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/job/export"
	"github.com/rltool/rltool/internal/run"
	"github.com/rltool/rltool/rollout/agent"
)

var flagChoices = map[string][]string{
	"algo":      {"grpo", "dapo", "dr-grpo", "gspo", "cispo", "rloo", "rft", "dpo", "sft", "sft,grpo"},
	"agent":     agent.Patterns(),
	"tools":     {"calculator", "delegate", "memory", "notes"},
	"device":    {"auto", "cpu", "cuda", "mps"},
	"precision": {"auto", "bf16", "fp32"},
	"quant":     {"none", "8bit", "4bit"},
	"decay":     {"none", "linear", "cosine"},
	"report":    {"tensorboard", "wandb"},
	"gguf-type": export.GGUFTypes,
}

// completeRuns offers the runs' names, and where none fits the shell offers paths.
func completeRuns(_ *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, dir := range run.Recent(run.InfoFile) {
		// The shell reads a name from each line, so one with a newline or a tab would become others.
		if strings.HasPrefix(dir.Name(), typed) && display.Line(dir.Name()) == dir.Name() {
			names = append(names, dir.Name())
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// addCompletions goes by names, since a flag has one meaning everywhere. Cobra refuses a flag that the command lacks.
func addCompletions(cmd *cobra.Command) {
	if strings.Contains(cmd.Use, "RUN") || cmd.Name() == "compare" {
		cmd.ValidArgsFunction = completeRuns
	}
	for _, flag := range []string{"resume", "init", "run", "from-run"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, completeRuns)
	}
	for flag, choices := range flagChoices {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	if cmd.Name() == "export" {
		_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(export.Formats, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}
