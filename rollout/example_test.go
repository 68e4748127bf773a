package rollout_test

import (
	"context"
	"fmt"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
)

// A checker is an agent that has the model look over its first reply.
type checker struct{}

func (checker) Solve(ctx context.Context, model rollout.Model, prompt []rollout.Message) (rollout.Reply, error) {
	draft, err := model.Chat(ctx, rollout.Request{Messages: prompt})
	if err != nil {
		return draft, err
	}
	again := append(prompt, draft.Message, rollout.Message{Role: rollout.RoleUser, Content: "Check that."})
	return model.Chat(ctx, rollout.Request{Messages: again})
}

// A counter stands in for a model.
type counter struct{}

func (counter) Sample(_ context.Context, call rollout.Call) (turn rollout.Turn, err error) {
	turn.Reply.Message = rollout.Message{Role: rollout.RoleAssistant, Content: fmt.Sprint("I saw ", len(call.Messages))}
	return turn, nil
}

func ExampleRunner_Episode() {
	runner := rollout.Runner{Agent: checker{}, Policy: counter{}}
	problem := dataset.Problem{Question: "How many messages?"}
	for _, turn := range runner.Episode(context.Background(), problem, 0).Turns {
		fmt.Printf("after turn %d: %s\n", turn.Parent, turn.Reply.Content)
	}
	// Output:
	// after turn -1: I saw 1
	// after turn 0: I saw 3
}
