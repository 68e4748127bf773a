package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/job/export"
	"github.com/rltool/rltool/internal/run"
)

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

// addCompletions sets up shell completion for a command and those below it. A flag has one meaning everywhere,
// so each is tried on every command, and Cobra's error for a flag that the command lacks is ignored.
func addCompletions(cmd *cobra.Command) {
	if strings.Contains(cmd.Use, "RUN") || cmd.Name() == "compare" {
		cmd.ValidArgsFunction = completeRuns
	}
	for _, flag := range []string{"resume", "init", "run", "from-run"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, completeRuns)
	}
	offer := func(flag string, choices []string) {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, option := range config.All {
		if option.Choices != nil {
			offer(option.Name, option.Choices)
		}
	}
	if cmd.Name() == "export" {
		offer("format", export.Formats)
		offer("gguf-type", export.GGUFTypes)
	}
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}
