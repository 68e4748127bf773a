package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/rltool/rltool/dataset/problem"
)

// An Env makes a World for each episode, so that no episode sees another's state. It must be safe for concurrent use.
type Env interface {
	// Reset makes the world of a problem. A problem always comes with the same seed, which must give the same world.
	// After an error the episode has failed, and nothing is closed.
	Reset(ctx context.Context, problem problem.Problem, seed uint64) (World, error)
}

// A World is one episode's surroundings. It gets one call at a time, and is closed however the episode ends.
//
// An error of its Step, its tools or its Score is taken to be the model's doing: the model reads it, and the episode
// is scored. An error that is not, such as a lost connection, must wrap [ErrUnavailable], and fails the episode.
type World interface {
	// Prompt returns the messages with which the episode begins, of which the last is the user's. See [Opening].
	Prompt() []Message
	// Tools are offered beside the agent's own. They stay the same throughout the episode.
	Tools() []Tool
	// Step answers a reply that calls no tool. A world that has nothing to say to one returns Outcome{Done: true}.
	// The runner bounds the time of a tool's call, but not that of Step or Score, which may return [ErrStuck].
	Step(ctx context.Context, reply Message) (Outcome, error)
	Close() error
}

// An Outcome is what came of an action.
type Outcome struct {
	// Observation is what the model reads next.
	Observation string
	Reward      float64
	// Done ends the episode.
	Done bool
}

// An ActingTool is a world's tool whose calls may earn reward or end the episode.
type ActingTool interface {
	Tool
	// Act is called in place of Call.
	Act(ctx context.Context, arguments json.RawMessage) (Outcome, error)
}

// A ScoredWorld has a score for the state in which an episode leaves it.
type ScoredWorld interface {
	World
	// Score is called once, also after an episode that was cut off or ran out of turns. Its last turn earns it.
	Score(ctx context.Context) (float64, error)
}

// An InspectedWorld is one that rewards look into. A [Pool] closes it only once its group has been scored.
type InspectedWorld interface {
	World
	// Address tells a reward's program how to reach it. It is empty if none will, and the world is then not kept.
	Address() string
}

// ErrStuck is a world's error for an action from which it has not come back in time.
// The episode ends there, and counts as [Visit.Unjudged].
var ErrStuck = errors.New("the environment gave no result")

// A Visit is the record of an episode's world. What each action earned is in its [Turn].
type Visit struct {
	Seed uint64 `json:"seed"`
	// Opening is the last message of the world's prompt.
	Opening string `json:"opening"`
	// Done is true if the world ended the episode.
	Done bool `json:"done,omitempty"`
	// Unjudged is the error that kept the world from judging how the episode ended: that of its last Step, of its
	// Score, or of an action that got it stuck. Such an episode is paid no more than any other of its group.
	Unjudged string `json:"unjudged,omitempty"`
	// Stuck is true if an action never came back, so that nothing is left of the world to look into.
	Stuck bool `json:"stuck,omitempty"`
	// Address is that of an [InspectedWorld], and holds only while the group is scored.
	Address string `json:"-"`
}

// Opening returns a problem's prompt with a world's first observation added to its last message.
// As in TRL, nothing stands between the two. A row that is the record of an episode may have it there already.
func Opening(p problem.Problem, observation string) []Message {
	if isRecorded := p.Work != nil && strings.HasSuffix(p.Question, strings.TrimSpace(observation)); !isRecorded {
		p.Question += observation
	}
	return p.Prompt("")
}
