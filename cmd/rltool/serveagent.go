package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/chatapi"
	"github.com/rltool/rltool/rollout"
)

// flagsOfA2A are those that serve takes only with --a2a.
var flagsOfA2A = []string{
	"agent", "tools", "shots", "data", "max-turns", "context-budget", "tool-timeout", "agent-timeout", "seed",
	"agents", "commands", "guards", "pass-env",
}

func describeAgent(tools []rollout.Tool) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Spec().Name)
	}
	if names == nil {
		return "Answers a question."
	}
	return "Answers a question, with these tools: " + strings.Join(names, ", ") + "."
}

// answering runs an episode for each question, as many at a time as the runner allows.
func answering(runner rollout.Runner, seed uint64) chatapi.Answer {
	room := semaphore.NewWeighted(int64(max(1, runner.Concurrency)))
	return func(ctx context.Context, history []rollout.Message, question string) (string, []rollout.Message, error) {
		if err := room.Acquire(ctx, 1); err != nil {
			return "", nil, err
		}
		defer room.Release(1)
		problem := dataset.Problem{Context: history, Question: question}
		switch episode := runner.Episode(ctx, problem, seed); episode.Stop {
		case rollout.StopAnswer:
			return episode.Output, continued(problem.Prompt(runner.System), episode), nil
		case rollout.StopCutOff:
			return "", nil, errors.New("the agent ran out of tokens before it had an answer")
		case rollout.StopToolCall:
			return "", nil, errors.New("the agent ran out of turns before it had an answer")
		default:
			return "", nil, fmt.Errorf("the agent failed: %s", episode.Error)
		}
	}
}
