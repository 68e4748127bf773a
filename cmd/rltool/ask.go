package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/reward"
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
	s := newSubject(f)
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("the question is empty")
		}
		if err := s.choose(*runName); err != nil {
			return err
		}
		return s.use(cmd.Context(), display.New(cmd.ErrOrStderr()), func(ctx context.Context, runner rollout.Runner) error {
			if runner.System = cmp.Or(runner.System, s.dataSystem); len(args) == 0 {
				return chat(ctx, cmd, runner, s.Seed, *asJSON)
			}
			return printEpisode(ctx, cmd.OutOrStdout(), runner.Episode(ctx, dataset.Problem{Question: args[0]}, s.Seed), 0, *asJSON)
		})
	}
	return cmd
}

// printEpisode leaves out the first messages of a trace, which the user has seen.
func printEpisode(ctx context.Context, out io.Writer, episode rollout.Episode, seen int, asJSON bool) error {
	if episode.Stop == rollout.StopFailed {
		return cmp.Or(context.Cause(ctx), errors.New(episode.Error))
	}
	messages := episode.Messages(len(episode.Turns) - 1)
	if asJSON {
		return printJSON(out, map[string]any{
			"models": eval.NewReport([]eval.Outcome{{Attempt: reward.Attempt{Episode: episode}}}).Models,
			"answer": episode.Output, "turns": len(episode.Turns), "tool_calls": len(episode.ToolCalls()), "stop": episode.Stop, "messages": messages,
		})
	}
	for _, message := range messages[min(seen, len(messages)):] {
		if message.Content != "" {
			printMessage(out, message.Role, message.Content)
		}
		for _, call := range message.ToolCalls {
			printMessage(out, "call", call.Name+" "+call.Arguments)
		}
	}
	switch episode.Stop {
	case rollout.StopCutOff:
		fmt.Fprintln(out, "No answer: the reply was cut off. Raise --max-tokens, or shorten the question.")
	case rollout.StopToolCall:
		fmt.Fprintln(out, "No answer: the model was still calling tools. Raise --max-turns.")
	}
	return nil
}

func printMessage(out io.Writer, role, text string) {
	fmt.Fprintf(out, "%-10s %s\n", display.Plain(role), strings.ReplaceAll(display.Plain(text), "\n", "\n           "))
}
