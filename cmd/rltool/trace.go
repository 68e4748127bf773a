package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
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
	for _, turn := range episode.UserTurns {
		used = used.With(turn.Turn)
	}
	for _, turn := range episode.Turns {
		used = used.With(turn)
		if !withheld {
			messages = append(messages, turn.Input...)
			messages = append(messages, turn.Reply.Message)
		}
	}
	if asJSON {
		result := map[string]any{
			"answer":     episode.Output,
			"turns":      len(episode.Turns),
			"tool_calls": len(episode.ToolCalls()),
			"stop":       episode.Stop,
			"messages":   messages,
			"models":     used,
			"guards":     episode.Rulings,
			"own_reward": episode.OwnReward,
		}
		if rewardsTurns(episode) && !withheld {
			result["return"] = episode.Return()
			result["steps"] = stepsOf(episode)
		}
		if episode.UserTurns != nil && !withheld {
			result["user_turns"] = episode.UserTurns
		}
		return printJSON(out, result)
	}
	trace := tracePrinter{out: out}
	if !withheld {
		trace.printTurns(episode, seen)
	}
	for _, r := range objections {
		printMessage(out, "guard", fmt.Sprintf("%s, on the %s: %s, because %s", r.Guard, r.On, r.Verdict, r.Reason))
	}
	switch {
	case episode.Stop == rollout.StopCutOff:
		fmt.Fprintln(out, "No answer: the reply was cut off. Raise --max-tokens, or shorten the question.")
	case episode.Stop == rollout.StopToolCall && (episode.World != nil || episode.OwnReward != nil):
		fmt.Fprintln(out, "The episode ran out of turns, and keeps what it has earned. Raise --max-turns.")
	case episode.Stop == rollout.StopToolCall:
		fmt.Fprintln(out, "No answer: the model was still calling tools. Raise --max-turns.")
	case (episode.World == nil || withheld) && strings.TrimSpace(episode.Output) != trace.lastReply:
		printMessage(out, "answer", episode.Output)
	}
	if episode.World != nil && episode.World.Unjudged != "" {
		printMessage(out, "unjudged", episode.World.Unjudged)
	}
	if rewardsTurns(episode) {
		printMessage(out, "return", fmt.Sprintf("%.6g", episode.Return()))
	} else if episode.OwnReward != nil {
		printMessage(out, "reward", fmt.Sprint(*episode.OwnReward))
	}
	return nil
}

// rewardsTurns reports whether an environment or a program has judged the episode turn by turn.
func rewardsTurns(episode rollout.Episode) bool {
	hasEarned := func(turn rollout.Turn) bool { return turn.Reward != 0 }
	return episode.World != nil || slices.ContainsFunc(episode.Turns, hasEarned)
}

// A step is a turn as "ask --json" shows it.
type step struct {
	Action      rollout.Message   `json:"action"`
	Observation []rollout.Message `json:"observation"`
	Reward      float64           `json:"reward"`
}

func stepsOf(episode rollout.Episode) (steps []step) {
	for _, turn := range episode.Turns {
		steps = append(steps, step{Action: turn.Reply.Message, Observation: turn.Observation, Reward: turn.Reward})
	}
	return steps
}

// A tracePrinter prints an episode's messages in order.
type tracePrinter struct {
	out io.Writer
	// lastReply is the text of the last reply that it has printed.
	lastReply string
	// printed holds the texts that have followed that reply, which the next turn's input repeats.
	printed []string
}

// printTurns prints each action, what followed it, and what it earned. It skips the messages that the user has seen.
func (p *tracePrinter) printTurns(episode rollout.Episode, seen []rollout.Message) {
	p.printUserTurns(episode, 0)
	for i, turn := range episode.Turns {
		for j, message := range turn.Input {
			if isSeen := i == 0 && j < len(seen) && message.Content == seen[j].Content; !isSeen {
				p.printUnlessRepeated(message.Role, message)
			}
		}
		p.printed = nil
		p.lastReply = strings.TrimSpace(turn.Reply.Content)
		p.printUnlessRepeated(turn.Reply.Role, turn.Reply.Message)
		p.printUserTurns(episode, i+1)
		var observed []string
		for _, message := range turn.Observation {
			p.printUnlessRepeated(strings.Replace(message.Role, rollout.RoleUser, "env", 1), message)
			observed = append(observed, strings.TrimSpace(message.Content))
		}
		p.printed = append(p.printed, observed...)
		if turn.Reward != 0 {
			printMessage(p.out, "reward", fmt.Sprintf("%+.6g", turn.Reward))
		}
	}
}

func (p *tracePrinter) printUserTurns(episode rollout.Episode, after int) {
	for _, turn := range episode.UserTurns {
		if turn.After == after {
			printMessage(p.out, "sim. user", turn.Reply.Content)
			p.printed = append(p.printed, strings.TrimSpace(turn.Reply.Content))
		}
	}
}

func (p *tracePrinter) printUnlessRepeated(label string, message rollout.Message) {
	if text := strings.TrimSpace(message.Content); text != "" && !slices.Contains(p.printed, text) {
		printMessage(p.out, label, message.Content)
	}
	for _, call := range message.ToolCalls {
		printMessage(p.out, "call", call.Name+" "+call.Arguments)
	}
}

func printMessage(out io.Writer, role, text string) {
	fmt.Fprintf(out, "%-10s %s\n", display.Plain(role), strings.ReplaceAll(display.Plain(text), "\n", "\n           "))
}
