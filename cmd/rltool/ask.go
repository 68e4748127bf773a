package main

import (
	"bufio"
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/base/display"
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
	s := newSubject(cmd)
	f.StringVar(&s.Data, "data", "", "the source of the examples of --shots (default: the run's, else gsm8k)")
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("the question is empty")
		}
		if err := s.choose(*runName); err != nil {
			return err
		}
		if err := cmp.Or(s.checkModelFlags(cmd), s.checkExamplesFlag(cmd)); err != nil {
			return err
		}
		noteUnused(cmd, "is for several episodes at once, and ask runs one", "concurrency")
		typed := bufio.NewReader(cmd.InOrStdin())
		s.setting.Ask, s.setting.Keeps = approver(typed, cmd.ErrOrStderr()), true
		return s.use(cmd.Context(), display.New(cmd.ErrOrStderr()), func(ctx context.Context, runner rollout.Runner) error {
			if runner.System = cmp.Or(runner.System, s.dataSystem); len(args) == 0 {
				return chat(ctx, cmd, typed, runner, s.Seed, *asJSON)
			}
			return printEpisode(ctx, cmd.OutOrStdout(), runner.Episode(ctx, dataset.Problem{Question: args[0]}, s.Seed), nil, *asJSON)
		})
	}
	return cmd
}
