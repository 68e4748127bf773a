package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rltool/rltool/examples"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/internal/base/usage"
)

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "new DIR",
		Short:   "Write a small task that trains as it stands, for you to edit",
		Long:    "Write a small task into a new folder. It trains as it stands, and is yours to edit. The kinds are:\n",
		Example: "  rltool new my-task\n  rltool new my-world --kind environment",
		Args:    arguments(1, 1),
	}
	var kinds []string
	for _, starter := range examples.Starters {
		kinds = append(kinds, starter.Kind)
		cmd.Long += fmt.Sprintf("\n- %s: %s", starter.Kind, starter.About)
	}
	kind := cmd.Flags().String("kind", kinds[0], "one of "+strings.Join(kinds, ", "))
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(kinds, cobra.ShellCompDirectiveNoFileComp))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := filepath.Clean(args[0])
		i := slices.Index(kinds, *kind)
		if i < 0 {
			return usage.Unknown("kind", *kind, kinds...)
		}
		starter := examples.Starters[i]
		if entries, _ := os.ReadDir(dir); len(entries) > 0 { // any other fault shows in the copying
			return usage.Errorf("%s is not empty, and nothing is overwritten; name a new folder", dir)
		}
		if err := os.CopyFS(dir, starter.Files()); err != nil {
			return usage.Errorf("%w; name a new folder that you can write to", err)
		}
		names, _ := fs.Glob(starter.Files(), "*") // the pattern is valid
		out := cmd.OutOrStdout()
		fmt.Fprintf(out, "Wrote %s to %s. Train it with:\n\n", strings.Join(names, ", "), display.Line(dir))
		fmt.Fprintf(out, "  cd %s\n  rltool train --config run.yaml\n\n", display.Line(shellquote.Join(dir)))
		fmt.Fprintf(out, "To make it your own, %s.\n", starter.Edit)
		if !cmd.Flags().Changed("kind") {
			fmt.Fprintf(out, "--kind picks another sort of task: %s.\n", strings.Join(kinds[1:], ", "))
		}
		return nil
	}
	return cmd
}
