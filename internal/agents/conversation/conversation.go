// Package conversation is the environment in which a simulated user answers each of the policy's replies.
package conversation

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rltool/rltool/dataset/problem"
	"github.com/rltool/rltool/rollout"
)

// The user's own instructions follow this.
const userPrompt = "You are a person who is talking to an assistant. Write only your next message to it, " +
	"briefly and in your own words. Never act as the assistant, and make up no facts. " +
	"When you have what you came for, or it cannot be had, write only DONE.\n\nWho you are and what you want:"

// greeting opens the user's view, since many chat templates refuse a conversation that the model itself begins.
const greeting = "Hello. How can I help you?"

var stopWord = regexp.MustCompile(`[\s*#<[(]*\bDONE\b\W*$`)

// An Env is a conversation that the problem's question opens.
type Env struct {
	User rollout.SimulatedUser
	// Inner, if set, is where the conversation takes place. Its tools, rewards and score all apply.
	Inner rollout.Env
	// MaxTurns is the policy's limit. The user leaves there, so that the last reply is graded.
	MaxTurns int
}

// Reset implements [rollout.Env].
func (e Env) Reset(ctx context.Context, p problem.Problem, seed uint64) (rollout.World, error) {
	if _, err := e.User.Instructions(p); err != nil {
		return nil, err
	}
	w := &world{World: emptyWorld{p}, env: e}
	w.userView = []rollout.Message{{Role: rollout.RoleSystem, Content: userPrompt}}
	if p.Question != "" {
		w.userView = append(w.userView,
			rollout.Message{Role: rollout.RoleUser, Content: greeting},
			rollout.Message{Role: rollout.RoleAssistant, Content: p.Question},
		)
	}
	if e.Inner == nil {
		return w, nil
	}
	inner, err := e.Inner.Reset(ctx, p, seed)
	if err != nil {
		return nil, err
	}
	w.World = inner
	if p, tells := inner.(payer); tells {
		return payingWorld{world: w, payer: p}, nil
	}
	return w, nil
}

// A payer is a world that can tell whether it gives any reward.
type payer interface{ Pays() bool }

type payingWorld struct {
	*world
	payer
}

// A world is the inner one, with a user in it.
type world struct {
	rollout.World
	env Env
	// userView is the conversation with the roles swapped. The user sees neither tools nor observations.
	userView []rollout.Message
	// innerAnswers is true once the inner world has answered a reply, and innerIsMute once it has shown that it
	// never does.
	innerAnswers, innerIsMute bool
	// userHasLeft is true once the user has said its last words, which the policy may still answer.
	userHasLeft bool
}

// Step lets the inner world judge the reply, and then has the user answer it. Either may end the episode.
func (w *world) Step(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	outcome, err := w.stepInner(ctx, reply)
	if err != nil || outcome.Done {
		return outcome, err
	}
	said, err := w.askUser(ctx, reply)
	outcome.Observation = strings.TrimSpace(outcome.Observation + "\n\n" + said)
	outcome.Done = said == ""
	return outcome, err
}

func (w *world) stepInner(ctx context.Context, reply rollout.Message) (rollout.Outcome, error) {
	if w.innerIsMute {
		return rollout.Outcome{}, nil
	}
	outcome, err := w.World.Step(ctx, reply)
	if !w.innerAnswers && err == nil && outcome == (rollout.Outcome{Done: true}) { // it has only tools
		w.innerIsMute = true
		return rollout.Outcome{}, nil
	}
	w.innerAnswers = true
	return outcome, err
}

// askUser returns the user's next message, or "" if the conversation is over.
func (w *world) askUser(ctx context.Context, reply rollout.Message) (string, error) {
	if w.userHasLeft || rollout.PolicyTurns(ctx) >= w.env.MaxTurns {
		return "", nil
	}
	heard := strings.TrimSpace(rollout.AfterThinking(reply.Content))
	w.userView = append(w.userView, rollout.Message{Role: rollout.RoleUser, Content: heard})
	answer, err := w.env.User.Chat(ctx, rollout.Request{Messages: slices.Clone(w.userView)})
	if errors.Is(err, rollout.ErrContextFull) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("%w: the simulated user: %w", rollout.ErrUnavailable, err)
	}
	w.userView = append(w.userView, rollout.Message{Role: rollout.RoleAssistant, Content: answer.Content})
	said := strings.TrimSpace(answer.Content)
	if at := stopWord.FindStringIndex(said); at != nil {
		w.userHasLeft = true
		said = said[:at[0]]
	}
	return said, nil
}

// Score implements [rollout.ScoredWorld].
func (w *world) Score(ctx context.Context) (float64, error) {
	if scored, ok := w.World.(rollout.ScoredWorld); ok {
		return scored.Score(ctx)
	}
	return 0, nil
}

// Address implements [rollout.InspectedWorld].
func (w *world) Address() string {
	if inspected, ok := w.World.(rollout.InspectedWorld); ok {
		return inspected.Address()
	}
	return ""
}

// An emptyWorld only puts the problem.
type emptyWorld struct{ problem problem.Problem }

func (w emptyWorld) Prompt() []rollout.Message { return w.problem.Prompt("") }

func (emptyWorld) Tools() []rollout.Tool { return nil }

func (emptyWorld) Step(context.Context, rollout.Message) (rollout.Outcome, error) {
	return rollout.Outcome{Done: true}, nil
}

func (emptyWorld) Close() error { return nil }
