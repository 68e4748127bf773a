// Package modelserver offers a session's model through OpenAI's chat API, and its agent to other agents.
package modelserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/backend/chatapi"
	"github.com/rltool/rltool/internal/session"
	"github.com/rltool/rltool/internal/tools/a2a"
	"github.com/rltool/rltool/internal/tools/anp"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/wire"
)

// ModelName is the name under which a session's model is served.
func ModelName(s *session.Session) string {
	if s.Run != nil {
		return s.Run.Name()
	}
	return s.Options.Model
}

// Handler serves a session that is in use, with the runner that it was given.
// If key is not empty, every call must bear it.
func Handler(s *session.Session, runner rollout.Runner, key string, withA2A bool) http.Handler {
	runner.System = s.System()
	model := chatapi.Model{
		Name:      ModelName(s),
		System:    runner.System,
		MaxTokens: s.Options.MaxTokens,
		Think:     s.Options.Think,
		Policy:    s.Fleet.BuiltIn(),
	}
	if s.Run != nil && s.Run.Options.Env != "" {
		offerInterface(&model, s)
	}
	agent := chatapi.Agent{
		Name:        filepath.Base(model.Name), // anyone may read the name, and a model's can be a path
		Description: describeAgent(s.Agent.Tools),
		NeedsKey:    key != "",
		Answer:      answering(runner, s.Options.Seed),
	}
	routes := anp.Routes(agent)
	if withA2A {
		routes = append(routes, a2a.Routes(agent)...)
	}
	return chatapi.Handler(model, key, routes...)
}

// offerInterface has the model prompted as its environment did, and tells clients how.
func offerInterface(model *chatapi.Model, s *session.Session) {
	learned := s.Run.Interface()
	if !s.Given("system") {
		model.System = learned.System
	}
	model.Tools = learned.Tools
	model.Facts = map[string]any{
		"system":        model.System,
		"tools":         wire.Tools(learned.Tools),
		"first_message": learned.FirstMessage,
	}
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
		episode := runner.Episode(ctx, problem, seed)
		switch episode.Stop {
		case rollout.StopAnswer:
			return episode.Output, episode.Continued(problem.Prompt(runner.System)), nil
		case rollout.StopCutOff:
			return "", nil, errors.New("the agent ran out of tokens before it had an answer")
		case rollout.StopToolCall:
			return "", nil, errors.New("the agent ran out of turns before it had an answer")
		default:
			return "", nil, fmt.Errorf("the agent failed: %s", episode.Error)
		}
	}
}
