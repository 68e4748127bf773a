package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/display"
	"github.com/rltool/rltool/internal/usage"
	"github.com/rltool/rltool/rollout"
)

func askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ask QUESTION",
		Short: "Run an agent once, and print what it did",
		Long:  "Run an agent once, and print what it did.\n\nWithout --run, --model or --server it asks the newest run, or else the default model.",
		Example: `  rltool ask "What is 48213 * 977?" --tools calculator
  rltool ask "Name a prime above 90." --server http://localhost:8000`,
		Args: arguments(1, 1),
	}
	f := cmd.Flags()
	runName := f.String("run", "", "the run whose adapter answers")
	s := newSubject(f)
	asJSON := jsonFlag(f)
	configFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(args[0]) == "" {
			return usage.Errorf("the question is empty")
		}
		if err := s.choose(*runName); err != nil {
			return err
		}
		var episode rollout.Episode
		err := s.use(cmd.Context(), display.New(cmd.ErrOrStderr()), func(ctx context.Context, runner rollout.Runner) error {
			episode = runner.Episode(ctx, dataset.Problem{Question: args[0]}, s.Seed)
			return context.Cause(ctx)
		})
		if err != nil {
			return err
		}
		if episode.Stop == rollout.StopFailed {
			return errors.New(episode.Error)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), map[string]any{
				"answer": episode.Output, "turns": len(episode.Turns), "tool_calls": len(episode.ToolCalls()),
				"stop": episode.Stop, "messages": episode.Messages(len(episode.Turns) - 1),
			})
		}
		printTrace(cmd.OutOrStdout(), episode)
		return nil
	}
	return cmd
}

func printTrace(out io.Writer, episode rollout.Episode) {
	for _, message := range episode.Messages(len(episode.Turns) - 1) {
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
}

func printMessage(out io.Writer, role, text string) {
	fmt.Fprintf(out, "%-10s %s\n", display.Plain(role), strings.ReplaceAll(display.Plain(text), "\n", "\n           "))
}
