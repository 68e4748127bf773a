package main

import (
	"bufio"
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/usage"
	"github.com/rltool/rltool/rollout"
)

func askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask [QUESTION]",
		Short: "Run an agent once and print what it did, or chat with it",
		Long: `Run an agent once and print what it did, or without a question chat with it.

Without --run, --model or --server it asks the newest run, or else the default model.`,
		Example: `  rltool ask "What is 48213 * 977?" --tools calculator
  rltool ask "Name a prime above 90." --server http://localhost:8000
  rltool ask --run runs/mine`,
		Args: arguments(0, 1),
	}
	f := cmd.Flags()
	runName := f.String("run", "", "the run whose adapter answers")
	o := optionFlags(cmd, "ask")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("the question is empty")
		}
		s := newSession(cmd, o)
		if err := s.ChooseRun(*runName); err != nil {
			return err
		}
		if err := cmp.Or(checkModelFlags(cmd, s), checkExamplesFlag(cmd, &s.Options)); err != nil {
			return err
		}
		s.NoteUnused("is for several episodes at once, and ask runs one", "concurrency")
		typed := bufio.NewReader(cmd.InOrStdin())
		s.Setting.Ask = approver(typed, cmd.ErrOrStderr())
		s.Setting.Keeps = true
		return s.Use(cmd.Context(), func(ctx context.Context, runner rollout.Runner) error {
			runner.System = s.System()
			if len(args) == 0 {
				return chat(ctx, cmd, typed, runner, o.Seed, *asJSON)
			}
			episode := runner.Episode(ctx, dataset.Problem{Question: args[0]}, o.Seed)
			return printEpisode(ctx, cmd.OutOrStdout(), episode, nil, *asJSON)
		})
	}
	return cmd
}
