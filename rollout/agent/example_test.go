package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rltool/rltool/dataset"
	"github.com/rltool/rltool/rollout"
	"github.com/rltool/rltool/rollout/agent"
	"github.com/rltool/rltool/rollout/tool"
)

// multiplier stands in for a model, which server.Client.Chat would supply.
type multiplier struct{}

func (multiplier) Sample(_ context.Context, call rollout.Call) (rollout.Turn, error) {
	reply := rollout.Message{Role: rollout.RoleAssistant}
	if last := call.Messages[len(call.Messages)-1]; last.Role == rollout.RoleTool {
		reply.Content = "It is " + last.Content
	} else {
		reply.ToolCalls = []rollout.ToolCall{{Name: "calculator", Arguments: `{"expression": "48 * 77"}`}}
	}
	return rollout.Turn{Reply: rollout.Reply{Message: reply}}, nil
}

func ExampleNew() {
	tools, err := tool.Parse("calculator")
	if err != nil {
		log.Fatal(err)
	}
	solver, err := agent.New("tool", agent.Options{Tools: tools, MaxTurns: 3})
	if err != nil {
		log.Fatal(err)
	}
	runner := rollout.Runner{Agent: solver, Policy: multiplier{}}
	episode := runner.Episode(context.Background(), dataset.Problem{Question: "What is 48 times 77?"}, 0)
	fmt.Println(len(episode.Turns), "turns:", episode.Output)
	// Output: 2 turns: It is 3696
}
