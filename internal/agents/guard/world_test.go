package guard

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/internal/config"
	"github.com/rltool/rltool/internal/testkit"
	"github.com/rltool/rltool/internal/testkit/letters"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
)

// A listener is a world that keeps what it hears, and ends on the second reply.
type listener struct{ heard []string }

func (w *listener) Reset(context.Context, dataset.Problem, uint64) (rollout.World, error) {
	return w, nil
}

func (*listener) Prompt() []rollout.Message { return rollout.Opening(dataset.Problem{}, "Speak.") }
func (*listener) Tools() []rollout.Tool     { return nil }
func (*listener) Close() error              { return nil }

func (w *listener) Step(_ context.Context, reply rollout.Message) (rollout.Outcome, error) {
	w.heard = append(w.heard, reply.Content)
	return rollout.Outcome{Observation: "I am c@d.org", Done: len(w.heard) == 2}, nil
}

func TestGuardsStandBetweenTheModelAndItsWorld(t *testing.T) {
	replies := []string{"a secret", "hello", "write to a@b.org"}
	policy := letters.New(t, func(prompt string) string { return replies[strings.Count(prompt, "[assistant]")-1] })
	rules := config.Guards{{Kind: "rule", Pattern: "secret", On: []string{output}}, {Kind: "personal_data"}}
	guard := testkit.Must(New(rules, nil, nil, nil))
	world := &listener{}
	runner := rollout.Runner{
		Agent:    guard.Wrap(testkit.Must(agent.New("direct", agent.Options{MaxTurns: 3}))),
		Policy:   policy,
		Env:      world,
		Sampling: rollout.Sampling{MaxTokens: 99},
	}
	e := runner.Episode(t.Context(), dataset.Problem{}, 0)
	if !slices.Equal(world.heard, []string{"hello", "write to [EMAIL]"}) || e.Output != "write to [EMAIL]" {
		t.Fatalf("the world heard %q, in %+v", world.heard, e)
	}
	if !strings.Contains(e.Turns[1].Input[0].Content, "refused") || e.Turns[2].Input[0].Content != "I am [EMAIL]" {
		t.Errorf("the model read %+v", e.Turns)
	}
}
