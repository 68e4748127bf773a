package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rltool/rltool/eval"
	"github.com/rltool/rltool/internal/base/display"
	"github.com/rltool/rltool/rollout"
)

// printEpisode prints an episode's trace and answer. It leaves out the messages that the user has seen,
// and the whole trace if a guardrail has held any of it back.
func printEpisode(
	ctx context.Context, out io.Writer, episode rollout.Episode, seen []rollout.Message, asJSON bool,
) error {
	if episode.Stop == rollout.StopFailed {
		return cmp.Or(context.Cause(ctx), errors.New(episode.Error))
	}
	var objections []rollout.Ruling
	withheld := false
	for _, ruling := range episode.Rulings {
		if ruling.Verdict == "allow" {
			continue
		}
		objections = append(objections, ruling)
		if ruling.On == "output" && !ruling.Approved {
			withheld = true
		}
	}
	messages := []rollout.Message{}
	var used eval.Usage
	for _, turn := range episode.Turns {
		used = used.With(turn)
		if !withheld {
			messages = append(messages, turn.Input...)
			messages = append(messages, turn.Reply.Message)
		}
	}
	if asJSON {
		return printJSON(out, map[string]any{
			"answer":     episode.Output,
			"turns":      len(episode.Turns),
			"tool_calls": len(episode.ToolCalls()),
			"stop":       episode.Stop,
			"messages":   messages,
			"models":     used,
			"guards":     episode.Rulings,
			"own_reward": episode.OwnReward,
		})
	}
	last := ""
	for i, message := range messages {
		if i < len(seen) && message.Content == seen[i].Content {
			continue
		}
		last = strings.TrimSpace(message.Content)
		if last != "" {
			printMessage(out, message.Role, message.Content)
		}
		for _, call := range message.ToolCalls {
			printMessage(out, "call", call.Name+" "+call.Arguments)
		}
	}
	for _, r := range objections {
		printMessage(out, "guard", fmt.Sprintf("%s, on the %s: %s, because %s", r.Guard, r.On, r.Verdict, r.Reason))
	}
	switch {
	case episode.Stop == rollout.StopCutOff:
		fmt.Fprintln(out, "No answer: the reply was cut off. Raise --max-tokens, or shorten the question.")
	case episode.Stop == rollout.StopToolCall:
		fmt.Fprintln(out, "No answer: the model was still calling tools. Raise --max-turns.")
	case strings.TrimSpace(episode.Output) != last:
		printMessage(out, "answer", episode.Output)
	}
	if episode.OwnReward != nil {
		printMessage(out, "reward", fmt.Sprint(*episode.OwnReward))
	}
	return nil
}

func printMessage(out io.Writer, role, text string) {
	fmt.Fprintf(out, "%-10s %s\n", display.Plain(role), strings.ReplaceAll(display.Plain(text), "\n", "\n           "))
}
